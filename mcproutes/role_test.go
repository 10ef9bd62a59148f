package mcproutes

import (
	"fmt"
	"slices"
	"testing"
)

func TestEveryRoleHasAWholePolicy(t *testing.T) {
	table, _ := Family{RootDiscovery: true, Preflight: true}.Table()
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
