package mcpcdk_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsapigatewayv2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsapigatewayv2integrations"
	"github.com/aws/jsii-runtime-go"
	"github.com/mcpfamily/mcpfamily/constructs/mcpcdk"
	"github.com/mcpfamily/mcpfamily/mcproutes"
)

func TestDuplicatesFailTheSynth(t *testing.T) {
	const taken = "POST /{tenant}/mcp"
	for name, tt := range map[string]struct {
		build func(awscdk.Stack, awsapigatewayv2.HttpApi, func())
		where string
	}{
		"added before": {func(_ awscdk.Stack, api awsapigatewayv2.HttpApi, family func()) {
			api.AddRoutes(&awsapigatewayv2.AddRoutesOptions{
				Path:        new("/{tenant}/mcp"),
				Methods:     &[]awsapigatewayv2.HttpMethod{"POST"},
				Integration: urlIntegration(),
			})
			family()
		}, "Stack/Api/POST--{tenant}--mcp"},
		"raw, added after": {func(s awscdk.Stack, api awsapigatewayv2.HttpApi, family func()) {
			family()
			addRawRoute(s, "Raw", api.ApiId(), taken)
		}, "Stack/Raw"},
		"in another stack, by attribute": {func(s awscdk.Stack, api awsapigatewayv2.HttpApi, family func()) {
			family()
			definition, _ := api.Node().DefaultChild().(awsapigatewayv2.CfnApi)
			addRawRoute(siblingStack(s, "Other"), "Raw", definition.AttrApiId(), taken)
		}, "Other/Raw"},
	} {
		t.Run(name, func(t *testing.T) {
			stack := newStack()
			api := newAPI(stack)
			tt.build(stack, api, func() { addFamily(stack, familyProps{API: api, Family: oneEndpoint}) })
			wantText(t, synthError(stack), `"`+taken+`" (`+tt.where+")",
				`"POST /{client_namespace}/mcp" (Stack/Mcp/POST,{},mcp)`, "409")
		})
	}
}

func TestAFamilyAddedTwiceFailsOnce(t *testing.T) {
	for name, apiID := range map[string]func() *string{
		"literal":  func() *string { return new("a1b2c3") },
		"imported": func() *string { return awscdk.Fn_ImportValue(new("SharedApi")) },
	} {
		stack := newStack()
		for _, id := range []string{"One", "Two"} {
			mcpcdk.NewRouteFamily(stack, &id, &familyProps{
				API:         importedAPI(stack, id+"Api", apiID()),
				Integration: urlIntegration(),
				Family:      oneEndpoint,
			})
		}
		message := synthError(stack)
		wantText(t, message, "Stack/One/POST", "Stack/Two/POST")
		// Each family walking the app would report each pair again.
		if got := strings.Count(message, "409"); got != 8 {
			t.Errorf("%s: %d duplicates reported, want 8", name, got)
		}
	}
}

func TestEditsToALookedUpRouteAreChecked(t *testing.T) {
	stack := newStack()
	route, _ := addFamily(stack, familyProps{Family: oneEndpoint}).Route(mcproutes.Selector{Role: mcproutes.RoleToken})
	route.SetRouteKey(new("POST /{tenant}/mcp"))
	wantText(t, synthError(stack), "409")
}

func TestOtherAPIsAreNotCompared(t *testing.T) {
	app := awscdk.NewApp(nil)
	add := func(stack awscdk.Stack) awscdk.Stack {
		addFamily(stack, familyProps{
			API:         importedAPI(stack, "Api", new("a1b2c3")),
			Integration: urlIntegration(),
			Family:      oneEndpoint,
		})
		return stack
	}
	add(awscdk.NewStack(awscdk.NewStage(app, new("Prod"), nil), new("Stack"), nil))
	add(awscdk.NewStack(app, new("West"), &awscdk.StackProps{Env: &awscdk.Environment{Region: new("us-west-2")}}))
	stack := add(awscdk.NewStack(app, new("Stack"), nil))
	addRawRoute(stack, "Raw", awsapigatewayv2.NewHttpApi(stack, new("Other"), nil).ApiId(), "POST /{tenant}/mcp")
	if message := synthError(stack); message != "" {
		t.Error(message)
	}
}

func TestLimitsAndBadKeysAreReportedTogether(t *testing.T) {
	build := func(quota int) awscdk.Stack {
		stack := newStack()
		api := newAPI(stack)
		addFamily(stack, familyProps{
			API:        api,
			RouteQuota: quota,
			Authorizer: jwtAuthorizer("Jwt"),
			Scopes:     strings.Fields("a b c d e f g h i j k"),
		})
		for i := range 268 {
			addRawRoute(stack, fmt.Sprint("Raw", i), api.ApiId(), fmt.Sprintf("GET /r%d", i))
		}
		addRawRoute(stack, "Bad", api.ApiId(), "GET /~me")
		return stack
	}
	wantText(t, synthError(build(0)), "301 routes, and the quota is 300", "11 scopes",
		`(Stack/Bad): API Gateway refuses the segment "~me"`)
	if message := synthError(build(301)); strings.Contains(message, "quota") {
		t.Errorf("a raised quota was ignored: %s", message)
	}
}

func TestOverlapShowsARequest(t *testing.T) {
	stack := newStack()
	api := newAPI(stack)
	addFamily(stack, familyProps{
		API:    api,
		Family: mcproutes.Family{Kinds: oneEndpoint.Kinds, Patterns: []string{"/rpc/v1/{org}"}, OAuth: mcproutes.OAuthNone},
	})
	addRawRoute(stack, "Health", api.ApiId(), "GET /health/{check}")
	addRawRoute(stack, "Status", api.ApiId(), "GET /rpc/v1/status")
	addRawRoute(stack, "Late", api.ApiId(), "GET /"+*awscdk.NewCfnParameter(stack, new("Path"), nil).ValueAsString())
	wantText(t, annotations(stack), "WARNING", "both match GET /health/mcp", "both match GET /rpc/v1/status",
		"[ack: mcpfamily:overlap]", "(Stack/Late) was not fully checked")
}

func TestWarningsAboutLogin(t *testing.T) {
	cors := func(exposed ...string) *awsapigatewayv2.CorsPreflightOptions {
		return &awsapigatewayv2.CorsPreflightOptions{
			AllowOrigins:  jsii.Strings("https://app.example.com"),
			ExposeHeaders: jsii.Strings(exposed...),
		}
	}
	for name, tt := range map[string]struct {
		api      awsapigatewayv2.HttpApiProps
		stage    string
		basePath *string
		want     string
	}{
		"guarded $default": {
			api:  awsapigatewayv2.HttpApiProps{DefaultIntegration: urlIntegration(), DefaultAuthorizer: jwtAuthorizer("Jwt")},
			want: "They will get 401, not 404",
		},
		"public $default":   {api: awsapigatewayv2.HttpApiProps{DefaultIntegration: urlIntegration()}},
		"named stage":       {stage: "prod", want: `served under "/prod"`},
		"base path":         {basePath: new("v1"), want: `served under "/v1"`},
		"stage on a domain": {stage: "prod", basePath: new("")},
		"CORS hides": {
			api:  awsapigatewayv2.HttpApiProps{CorsPreflight: cors("ETag")},
			want: "leaves out WWW-Authenticate",
		},
		"CORS exposes": {api: awsapigatewayv2.HttpApiProps{CorsPreflight: cors("www-authenticate")}},
	} {
		t.Run(name, func(t *testing.T) {
			stack := newStack()
			tt.api.CreateDefaultStage = new(tt.stage == "")
			api := awsapigatewayv2.NewHttpApi(stack, new("Api"), &tt.api)
			if tt.stage != "" {
				api.AddStage(new("Named"), &awsapigatewayv2.HttpStageOptions{StageName: &tt.stage})
			}
			if tt.basePath != nil {
				awsapigatewayv2.NewCfnApiMapping(stack, new("Mapping"), &awsapigatewayv2.CfnApiMappingProps{
					ApiId: api.ApiId(), DomainName: new("mcp.example.com"), Stage: new("prod"), ApiMappingKey: tt.basePath,
				})
			}
			addFamily(stack, familyProps{API: api, Family: oneEndpoint, Authorizer: awsapigatewayv2.NewHttpNoneAuthorizer()})
			if tt.want == "" {
				wantNoAnnotations(t, stack)
			}
			wantText(t, annotations(stack), tt.want)
		})
	}
}

func TestAPermissionARouteOverfillsThePolicy(t *testing.T) {
	stack := newStack()
	addFamily(stack, familyProps{
		Family:      mcproutes.Family{Preflight: true},
		Integration: awsapigatewayv2integrations.NewHttpLambdaIntegration(new("Own"), newFunction(stack, "Fn"), nil),
	})
	wantText(t, annotations(stack), "Stack/Fn/Resource: the function's 52 invoke permissions", "mcpfamily:policy-size")
}

// The line is that of docs/checks.md.
func TestAWarningCanBeAcknowledged(t *testing.T) {
	build := func() awscdk.Stack {
		stack := newStack()
		addRawRoute(stack, "Health", addServer(stack, serverProps{Family: oneEndpoint}).API().ApiId(), "GET /health/{check}")
		return stack
	}
	wantText(t, annotations(build()), "mcpfamily:overlap")
	stack := build()
	awscdk.Annotations_Of(stack).AcknowledgeWarning(jsii.String("mcpfamily:overlap"),
		jsii.String("no tenant is called health"))
	wantNoAnnotations(t, stack)
}
