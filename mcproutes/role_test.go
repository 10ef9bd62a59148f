package mcproutes

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestEveryRoleHasAWholePolicy(t *testing.T) {
	table, _ := Family{RootDiscovery: true, Preflight: true, Broker: true}.Table()
	for _, route := range table {
		policy, known := route.Role.Policy()
		if !known || !slices.Contains(policy.Methods, route.Method) || policy.CORS == "" || policy.Reason == "" {
			t.Errorf("%s has the policy %+v", route.Key(), policy)
		}
		if policy.Public == (route.Role == RoleMCP) {
			t.Errorf("%s: Public is %v", route.Key(), policy.Public)
		}
		policy.Methods[0] = "a caller's edit, which must not reach the table"
	}
	if policy, known := Role("trial").Policy(); known || policy.Public {
		t.Errorf("an unknown role has the policy %+v", policy)
	}
}

func TestTwoRolesCanShareAPathUnderDifferentMethods(t *testing.T) {
	released := roles
	t.Cleanup(func() { roles = released })
	withTrialRole := func(method string) (Table, error) {
		roles = append(slices.Clone(released), roleRow{
			role: "trial", placement: onEachPattern, path: asToken, in: Family.hasFullOAuth,
			policy: RolePolicy{Methods: []string{method}, CORS: CORSAnyOrigin},
		})
		return Family{Patterns: []string{"/mcp"}, Preflight: true}.Table()
	}

	table, err := withTrialRole("PUT")
	var got []string
	for _, route := range table.Select(Selector{Path: asToken.of("/mcp")}) {
		got = append(got, route.Method+" "+string(route.Role))
	}
	if want := []string{"POST token", "PUT trial", "OPTIONS preflight"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("the token path has %q, %v", got, err)
	}
	if _, err := withTrialRole("POST"); err == nil {
		t.Error("two roles took one method of a path")
	}
}

func TestOAuthRoutesPrintsItsName(t *testing.T) {
	if got := fmt.Sprint(OAuthFull, OAuthProtectedResource, OAuthNone, OAuthRoutes(7)); got != "full resource none 7" {
		t.Error(got)
	}
}

func TestTheBrokersRoutes(t *testing.T) {
	const d = AuthorizationServerPrefix + NamespaceMCPPattern
	table, err := Family{Broker: true}.Table()
	plain, _ := Family{}.Table()
	var added []string
	for _, route := range table {
		if !slices.Contains(plain, route) && (route.Kind == EndpointKindNamespace || route.Kind == "") {
			added = append(added, string(route.Role)+" "+route.Key())
		}
	}
	if err != nil || len(table) != 45 || !slices.Equal(added, []string{
		"register POST " + d + "/register", "consent POST " + d + "/authorize", "revoke POST " + d + "/revoke",
		"callback GET /_oauth/mcp/callback",
	}) {
		t.Errorf("%d routes, %v; added %q", len(table), err, added)
	}
	path, _ := EndpointPath{Kind: EndpointKindNamespace, ClientNamespace: "acme"}.OAuthRegisterPath()
	if path != AuthorizationServerPrefix+"/acme/mcp/register" || path != AuthorizationRegisterPathForResourcePath("acme/mcp/") {
		t.Errorf("the register path is %s", path)
	}
}

// Deployed functions read this text. Never change it.
func TestTheBrokersTextForm(t *testing.T) {
	for text, family := range map[string]Family{
		"v1;broker":                         {Broker: true},
		"v1;preflight;broker;callback=/a/b": {Preflight: true, Broker: true, CallbackPath: "/a/b"},
	} {
		written, _ := family.MarshalText()
		var read Family
		if err := read.UnmarshalText([]byte(text)); err != nil || string(written) != text || !reflect.DeepEqual(read, family) {
			t.Errorf("%s: wrote %s, read %+v, %v", text, written, read, err)
		}
	}
}

func TestBrokerRefusals(t *testing.T) {
	for want, family := range map[string]Family{
		"needs every OAuth route": {Broker: true, OAuth: OAuthProtectedResource},
		"set Broker":              {CallbackPath: "/back"},
		"remove the variable":     {Broker: true, CallbackPath: "/{tenant}/back"},
		"start it with a slash":   {Broker: true, CallbackPath: "back"},
		"CallbackPath":            {Broker: true, RootDiscovery: true, CallbackPath: AuthorizationServerPrefix},
		"Patterns[0]":             {Broker: true, Patterns: []string{DefaultCallbackPath}},
	} {
		if _, err := family.Table(); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
