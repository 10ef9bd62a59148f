package mcpcdk_test

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsapigatewayv2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsapigatewayv2integrations"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/jsii-runtime-go"
	"github.com/mcpfamily/mcpfamily/constructs/mcpcdk"
	"github.com/mcpfamily/mcpfamily/constructs/mcpcdktest"
	"github.com/mcpfamily/mcpfamily/constructs/routealgebra"
	"github.com/mcpfamily/mcpfamily/mcproutes"
)

type familyProps = mcpcdk.RouteFamilyProps

// The snapshots also pin logical IDs, which must never change.
func TestFamilySnapshots(t *testing.T) {
	for name, props := range map[string]func(awscdk.Stack) familyProps{
		"default": func(awscdk.Stack) familyProps { return familyProps{} },
		"kinds": func(awscdk.Stack) familyProps {
			return familyProps{Family: mcproutes.Family{Kinds: []mcproutes.EndpointKind{"agent"}}}
		},
		"patterns": func(awscdk.Stack) familyProps {
			return familyProps{Family: mcproutes.Family{Patterns: []string{"/mcp", "/t/{tenant}/mcp"}}}
		},
		"protected-resource": func(awscdk.Stack) familyProps {
			return familyProps{Family: mcproutes.Family{OAuth: mcproutes.OAuthProtectedResource}}
		},
		"mcp-only": func(awscdk.Stack) familyProps {
			return familyProps{Family: mcproutes.Family{OAuth: mcproutes.OAuthNone}}
		},
		"root-discovery": func(awscdk.Stack) familyProps {
			return familyProps{Family: mcproutes.Family{Kinds: oneEndpoint.Kinds, RootDiscovery: true}}
		},
		"preflight": func(awscdk.Stack) familyProps {
			return familyProps{Family: mcproutes.Family{Kinds: oneEndpoint.Kinds, Preflight: true}}
		},
		"authorizer": func(awscdk.Stack) familyProps {
			return familyProps{Family: oneEndpoint, Authorizer: jwtAuthorizer("Jwt"), Scopes: []string{"mcp:use"}}
		},
		"two-targets": func(s awscdk.Stack) familyProps {
			return familyProps{Family: oneEndpoint, Integration: urlIntegration(), OAuthHandler: newFunction(s, "OAuth")}
		},
		"existing-api": func(s awscdk.Stack) familyProps {
			api := newAPI(s)
			api.AddRoutes(&awsapigatewayv2.AddRoutesOptions{Path: new("/health"), Integration: urlIntegration()})
			return familyProps{Family: oneEndpoint, API: api}
		},
	} {
		t.Run(name, func(t *testing.T) {
			stack := newStack()
			addFamily(stack, props(stack))
			mcpcdktest.MatchRoutesSnapshot(t, stack)
			mcpcdktest.MatchSnapshot(t, stack)
			if note := map[string]string{"authorizer": "gateway-authorizer",
				"two-targets": "unguarded-target"}[name]; note != "" {
				wantText(t, annotations(stack), "INFO", "mcpfamily:"+note)
			} else {
				wantNoAnnotations(t, stack)
			}
		})
	}
}

func TestLogicalIDsSurviveFamilyChanges(t *testing.T) {
	ids := func(family mcproutes.Family, integration awsapigatewayv2.HttpRouteIntegration) map[string]string {
		stack := newStack()
		addFamily(stack, familyProps{Family: family, Integration: integration})
		found := map[string]string{}
		for _, route := range mcpcdktest.Routes(t, stack) {
			found[strings.ReplaceAll(route.Key, "{tenant}", "{client_namespace}")] = route.LogicalID
		}
		for _, resourceType := range []string{integrationType, permissionType} {
			found[resourceType] = strings.Join(slices.Sorted(maps.Keys(resources(stack, resourceType))), " ")
		}
		return found
	}
	for _, integration := range []func() awsapigatewayv2.HttpRouteIntegration{func() awsapigatewayv2.HttpRouteIntegration { return nil }, urlIntegration} {
		all := ids(mcproutes.Family{RootDiscovery: true}, integration())
		for _, family := range []mcproutes.Family{
			{Kinds: []mcproutes.EndpointKind{"partner_agent", "agent"}},
			{Patterns: []string{"/{tenant}/mcp"}, OAuth: mcproutes.OAuthNone},
		} {
			for what, id := range ids(family, integration()) {
				if id != all[what] {
					t.Errorf("%+v: %s moved from %q to %q", family, what, all[what], id)
				}
			}
		}
	}
}

func TestPatternsThatLookAlikeGetTheirOwnIDs(t *testing.T) {
	stack := newStack()
	addFamily(stack, familyProps{
		Family: mcproutes.Family{Patterns: []string{"/a/b", "/a--b", "/ab"}, OAuth: mcproutes.OAuthNone},
	})
	if got := len(resources(stack, routeType)); got != 9 {
		t.Errorf("%d routes, want 9", got)
	}
}

func TestAdoptingRoutesKeepsTheirLogicalIDs(t *testing.T) {
	stack := newStack()
	addFamily(stack, familyProps{Family: oneEndpoint, LogicalIDs: map[string]string{"POST /{tenant}/mcp": "OldPost"}})
	wantText(t, resources(stack, routeType)["OldPost"], `"RouteKey":"POST /{client_namespace}/mcp"`)
}

func TestOnePermissionAFamily(t *testing.T) {
	stack := newStack()
	function := newFunction(stack, "Fn")
	for _, id := range []string{"A", "B", "C", "D", "E"} {
		api := awsapigatewayv2.NewHttpApi(stack, new("Api"+id), nil)
		mcpcdk.NewRouteFamily(stack, &id, &familyProps{
			API:          api,
			Handler:      function,
			OAuthHandler: function,
			Family:       oneEndpoint,
		})
	}
	if permissions, integrations := resources(stack, permissionType), resources(stack,
		integrationType); len(permissions) != 5 || len(integrations) != 5 {
		t.Errorf("%d permissions and %d integrations, want 5 of each", len(permissions), len(integrations))
	}
}

func TestPermissionForEachKindOfFunction(t *testing.T) {
	stack := newStack()
	addFamily(stack, familyProps{Family: oneEndpoint, Handler: newFunction(stack, "Fn").AddAlias(new("live"), nil)})
	wantText(t, onlyResource(t, stack, permissionType), `"FunctionName":{"Ref":"FnAliaslive`)

	stack = newStack()
	addFamily(stack, familyProps{Family: oneEndpoint, Handler: importedFunction(stack)})
	wantText(t, onlyResource(t, stack, permissionType), "function:mcp")

	stack = stackIn("111111111111", "eu-west-1")
	foreign := familyProps{API: newAPI(stack), Family: oneEndpoint, Handler: importedFunction(stack)}
	wantRefusal(t, func() { addFamily(stack, foreign) }, "Handler is in 222222222222/eu-west-1", "SkipPermission")
	foreign.SkipPermission = true
	addFamily(stack, foreign)
	if got := resources(stack, permissionType); len(got) != 0 {
		t.Errorf("SkipPermission left %v", got)
	}
}

func TestAUsersIntegrationKeepsItsOwnPermissions(t *testing.T) {
	for perRoute, want := range map[bool]int{true: 8, false: 1} {
		stack := newStack()
		addFamily(stack, familyProps{Family: oneEndpoint, Integration: awsapigatewayv2integrations.NewHttpLambdaIntegration(
			new("Own"), newFunction(stack, "Fn"), &awsapigatewayv2integrations.HttpLambdaIntegrationProps{
				ScopePermissionToRoute: &perRoute,
			})})
		if got := len(resources(stack, permissionType)); got != want {
			t.Errorf("ScopePermissionToRoute %v: %d permissions, want %d", perRoute, got, want)
		}
	}
}

func TestOnlyMCPRoutesAreGuarded(t *testing.T) {
	for name, tt := range map[string]struct {
		authorizer awsapigatewayv2.IHttpRouteAuthorizer
		want       string
		scopes     []string
		warns      bool
	}{
		"inherited": {nil, "JWT ApiDefaultJwt", []string{"api:all"}, true},
		"own":       {jwtAuthorizer("Own"), "JWT ApiOwn", nil, false},
		"opted out": {awsapigatewayv2.NewHttpNoneAuthorizer(), "", nil, false},
	} {
		stack := newStack()
		api := awsapigatewayv2.NewHttpApi(stack, new("Api"), &awsapigatewayv2.HttpApiProps{
			DefaultAuthorizer: jwtAuthorizer("DefaultJwt"), DefaultAuthorizationScopes: jsii.Strings("api:all"),
		})
		addFamily(stack, familyProps{
			API:        api,
			Authorizer: tt.authorizer,
			Family:     mcproutes.Family{Kinds: oneEndpoint.Kinds, RootDiscovery: true, Preflight: true},
		})
		raw := resources(stack, routeType)
		for _, route := range mcpcdktest.Routes(t, stack) {
			if route.Role == mcproutes.RoleMCP && tt.want != "" {
				if !strings.HasPrefix(route.Authorizer, tt.want) || !slices.Equal(route.Scopes, tt.scopes) {
					t.Errorf("%s: %+v", name, route)
				}
			} else if route.Authorizer != "" || strings.Contains(raw[route.LogicalID], "Scopes") {
				t.Errorf("%s: not public: %s", name, raw[route.LogicalID])
			}
		}
		if got := annotations(stack); strings.Contains(got, "hides the OAuth challenge") != tt.warns {
			t.Errorf("%s: annotations = %q", name, got)
		}
	}
}

func TestImportedAPI(t *testing.T) {
	stack := newStack()
	family := addFamily(stack, familyProps{API: importedAPI(stack, "Api", new("a1b2c3"))})
	if got := len(resources(stack, routeType)); got != 32 {
		t.Errorf("%d routes", got)
	}
	wantText(t, annotations(stack), "INFO", "Not checked: duplicates")
	wantRefusal(t, func() { family.Environment(nil) }, "imported by ID alone", "give the public address")
	wantText(t, asJSON(family.Environment(new("https://MCP.example.com/"))),
		`{"MCP_BASE_URL":"https://mcp.example.com","MCP_ENDPOINT":"https://mcp.example.com/{client_namespace}/mcp","MCP_FAMILY":"v1"}`)
}

func TestThreeStacksMakeNoCycle(t *testing.T) {
	stack := newStack()
	apiStack, functionStack := siblingStack(stack, "ApiStack"), siblingStack(stack, "FnStack")
	addFamily(stack, familyProps{
		API:        newAPI(apiStack),
		Handler:    newFunction(functionStack, "Fn"),
		Authorizer: jwtAuthorizer("Jwt"),
	})
	onlyResource(t, stack, permissionType)
	if got := [3]int{len(*stack.Dependencies()), len(*apiStack.Dependencies()),
		len(*functionStack.Dependencies())}; got != [3]int{2, 0, 0} {
		t.Errorf("dependencies of the three stacks = %v", got)
	}
}

func TestTypedLookup(t *testing.T) {
	stack := newStack()
	family := addFamily(stack, familyProps{})
	selector := mcproutes.Selector{Kind: mcproutes.EndpointKindAgent, Role: mcproutes.RoleToken}
	if route, err := family.Route(selector); err != nil || *route.RouteKey() != family.Table()[23].Key() {
		t.Errorf("lookup gave %v, %v", route, err)
	}
	if route, err := family.Route(mcproutes.Selector{Role: mcproutes.RolePreflight}); route != nil ||
		!errors.Is(err, mcproutes.ErrNoRoute) {
		t.Errorf("a missing route gave %v, %v", route, err)
	}
	topic := awscdk.NewCfnWaitConditionHandle(stack, new("Later"), nil)
	topic.Node().AddDependency(family)
	wantText(t, onlyResource(t, stack, "AWS::CloudFormation::WaitConditionHandle"), "McpTargetPermission")
}

func TestFamilyRefusals(t *testing.T) {
	stack := newStack()
	api, function := newAPI(stack), newFunction(stack, "Fn")
	type ownFunction struct{ awslambda.Function }
	for want, edit := range map[string]func(*familyProps){
		"API is nil":                        func(p *familyProps) { p.API = nil },
		"Handler is nil":                    func(p *familyProps) { p.Handler = nil },
		"Handler holds a nil":               func(p *familyProps) { p.Handler = (*ownFunction)(nil) },
		"Integration is set beside Handler": func(p *familyProps) { p.Integration = urlIntegration() },
		"OAuthIntegration is set beside": func(p *familyProps) {
			p.OAuthHandler, p.OAuthIntegration = function, urlIntegration()
		},
		"Family.OAuth is OAuthNone": func(p *familyProps) {
			p.OAuthHandler, p.Family.OAuth = function, mcproutes.OAuthNone
		},
		`refuses the segment "~mcp"`: func(p *familyProps) { p.Family.Patterns = []string{"/t/{id}/~mcp"} },
		`refuses the segment "v{n}"`: func(p *familyProps) { p.Family.Patterns = []string{"/v{n}/mcp"} },
		`Scopes has "a b"`:           func(p *familyProps) { p.Scopes = []string{"a b"} },
		"RouteQuota is -1":           func(p *familyProps) { p.RouteQuota = -1 },
		`has the key "POST /mcp"`:    func(p *familyProps) { p.LogicalIDs = map[string]string{"POST /mcp": "A"} },
		`the ID "a-b"`: func(p *familyProps) {
			p.LogicalIDs = map[string]string{"POST /{a}/mcp": "a-b"}
		},
		"repeats the route or the ID": func(p *familyProps) {
			p.LogicalIDs = map[string]string{"POST /{a}/mcp": "A", "GET /{a}/mcp": "A"}
		},
	} {
		props := &familyProps{API: api, Handler: function}
		edit(props)
		// One ID serves every case, because a refusal leaves nothing behind.
		wantRefusal(t, func() { mcpcdk.NewRouteFamily(stack, new("Mcp"), props) }, "Stack/Mcp: RouteFamilyProps.", want)
	}
	wantRefusal(t, func() { mcpcdk.NewRouteFamily(stack, new("Mcp"), nil) }, "RouteFamilyProps is nil")
	wantRefusal(t, func() { mcpcdk.NewRouteFamily(nil, nil, nil) }, "scope and id")
	wantRefusal(t, func() {
		addFamily(stack, familyProps{API: api, Handler: function, Scopes: []string{"a"}})
	}, "only a JWT authorizer checks scopes")
}

func TestTokenAsIdentifierBecomesAJoin(t *testing.T) {
	stack := newStack()
	path := routealgebra.AppTheoryMcpRouteAlgebra_OauthTokenPath(&routealgebra.AppTheoryMcpEndpointPath{
		Kind: new("namespace"), ClientNamespace: awscdk.NewCfnParameter(stack, new("Tenant"), nil).ValueAsString(),
	})
	wantText(t, asJSON(stack.Resolve(path)),
		`{"Fn::Join":["",["/.well-known/oauth-authorization-server/",{"Ref":"Tenant"},"/mcp/token"]]}`)
}

func TestNagSuppressions(t *testing.T) {
	stack := newStack()
	family := addFamily(stack, familyProps{
		Family:     mcproutes.Family{Kinds: oneEndpoint.Kinds, RootDiscovery: true, Preflight: true},
		Authorizer: jwtAuthorizer("Jwt"),
	})
	token, _ := family.Route(mcproutes.Selector{Role: mcproutes.RoleToken})
	token.AddMetadata(new("cdk_nag"), map[string]any{
		"rules_to_suppress": []any{map[string]any{"id": "Other", "reason": "the user's own"}},
	})
	family.SuppressNagFindings()
	family.SuppressNagFindings()
	raw := resources(stack, routeType)
	for _, route := range mcpcdktest.Routes(t, stack) {
		resource := raw[route.LogicalID]
		if (strings.Count(resource, "APIG4") == 1) != (route.Role != mcproutes.RoleMCP) ||
			strings.Contains(resource, `"reason":""`) ||
			strings.Contains(resource, "the user's own") != (route.Role == mcproutes.RoleToken) {
			t.Errorf("%s", resource)
		}
	}
	open := newStack()
	addFamily(open, familyProps{Family: mcproutes.Family{OAuth: mcproutes.OAuthNone}}).SuppressNagFindings()
	if got := asJSON(resources(open, routeType)); strings.Contains(got, "APIG4") {
		t.Error("a server without OAuth had its findings suppressed")
	}
}

func TestOAuthIntegrationTakesTheOAuthRoutesAlone(t *testing.T) {
	stack := newStack()
	family := oneEndpoint
	family.Preflight = true
	addFamily(stack, familyProps{Family: family, OAuthIntegration: urlIntegration()})
	routes := mcpcdktest.Routes(t, stack)
	for _, route := range routes {
		onMCPPath := strings.HasSuffix(route.Key, " "+mcproutes.NamespaceMCPPattern)
		if toFunction := strings.HasPrefix(route.Target, "lambda Fn"); toFunction != onMCPPath ||
			(!onMCPPath && route.Target != "https://backend.example.com") {
			t.Errorf("%s goes to %s", route.Key, route.Target)
		}
	}
	if len(routes) != 13 {
		t.Errorf("%d routes", len(routes))
	}
}

func TestTheLatestVersionIsInvokedByItsBareARN(t *testing.T) {
	stack := newStack()
	addServer(stack, serverProps{Handler: newFunction(stack, "Fn").LatestVersion(), Family: oneEndpoint})
	for _, kind := range []string{permissionType, integrationType} {
		if got := onlyResource(t, stack, kind); strings.Contains(got, "$LATEST") ||
			!strings.Contains(got, `:{"Fn::GetAtt":["Fn`) {
			t.Errorf("%s is %s", kind, got)
		}
	}
	wantText(t, onlyResource(t, stack, "AWS::Lambda::Function"), "MCP_FAMILY")
	wantNoAnnotations(t, stack)
}
