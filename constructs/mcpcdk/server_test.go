package mcpcdk_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsapigatewayv2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslogs"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsroute53"
	"github.com/mcpfamily/mcpfamily/constructs/mcpcdk"
	"github.com/mcpfamily/mcpfamily/constructs/mcpcdktest"
	"github.com/mcpfamily/mcpfamily/mcproutes"
)

type serverProps = mcpcdk.ServerProps

const (
	functionType = "AWS::Lambda::Function"
	stageType    = "AWS::ApiGatewayV2::Stage"
)

var tokenThrottle = map[mcproutes.Role]mcpcdk.Throttle{mcproutes.RoleToken: {Rate: 5, Burst: 10}}

func domain(name string) *mcpcdk.DomainOptions {
	return &mcpcdk.DomainOptions{Name: &name, CertificateARN: new(certificateARN)}
}

func exampleZone(stack awscdk.Stack) awsroute53.IHostedZone {
	return awsroute53.HostedZone_FromHostedZoneAttributes(stack, new("Zone"), &awsroute53.HostedZoneAttributes{
		HostedZoneId: new("Z123"), ZoneName: new("example.com"),
	})
}

func TestServerSnapshots(t *testing.T) {
	for name, props := range map[string]func(awscdk.Stack) serverProps{
		"owned": func(awscdk.Stack) serverProps { return serverProps{} },
		"attached": func(s awscdk.Stack) serverProps {
			return serverProps{Family: oneEndpoint, API: newAPI(s), RoleThrottles: tokenThrottle}
		},
		"imported": func(s awscdk.Stack) serverProps {
			return serverProps{
				Family:  oneEndpoint,
				API:     importedAPI(s, "Api", new("a1b2c3")),
				BaseURL: new("https://MCP.example.com/"),
			}
		},
		"domain": func(s awscdk.Stack) serverProps {
			apex := domain("Example.com.")
			apex.HostedZone = exampleZone(s)
			return serverProps{Family: oneEndpoint, Domain: apex, AllowedOrigins: []string{"https://App.example.com/"}}
		},
		"sessions": func(awscdk.Stack) serverProps {
			return serverProps{Family: oneEndpoint, Sessions: &mcpcdk.SessionOptions{}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			stack := newStack()
			addServer(stack, props(stack))
			mcpcdktest.MatchSnapshot(t, stack)
			if got := annotations(stack); strings.Contains(got, "WARNING") {
				t.Error(got)
			}
		})
	}
}

func TestServerDefaults(t *testing.T) {
	stack := newStack()
	server := addServer(stack, serverProps{})
	wantText(t, onlyResource(t, stack, stageType), `"StageName":"$default"`, `"AutoDeploy":true`,
		`{"ThrottlingBurstLimit":200,"ThrottlingRateLimit":100}`, "$context.routeKey", "$context.integrationErrorMessage")
	wantText(t, onlyResource(t, stack, "AWS::Logs::LogGroup"), `"RetentionInDays":30`, "/aws/vendedlogs/")
	wantText(t, onlyResource(t, stack, functionType), `"MCP_FAMILY":"v1"`, `"MCP_BASE_URL":{"Fn::GetAtt":["McpApi`,
		`"/{client_namespace}/mcp"`)
	if server.Domain() != nil || server.SessionTable() != nil || server.AccessLogs() == nil || server.Stage() == nil ||
		len(server.RouteFamily().Table()) != 32 {
		t.Error("the server exposes the wrong parts")
	}
	metrics := server.Metrics(nil)
	if got := *metrics.ClientErrors.MetricName() + *metrics.ServerErrors.MetricName() +
		*metrics.Requests.MetricName(); got != "4xx5xxCount" {
		t.Errorf("metrics = %s", got)
	}
}

func TestServerOptions(t *testing.T) {
	stack := newStack()
	addServer(stack, serverProps{
		Family: oneEndpoint, APIName: new("tools"), Throttle: &mcpcdk.Throttle{Rate: 0.5, Burst: 2},
		AccessLogRetention: awslogs.RetentionDays_ONE_WEEK,
		Sessions:           &mcpcdk.SessionOptions{TTL: 90 * time.Minute, RemovalPolicy: awscdk.RemovalPolicy_DESTROY},
	})
	wantText(t, onlyResource(t, stack, "AWS::ApiGatewayV2::Api"), `"Name":"tools"`)
	wantText(t, onlyResource(t, stack, stageType), `{"ThrottlingBurstLimit":2,"ThrottlingRateLimit":0.5}`)
	wantText(t, onlyResource(t, stack, "AWS::Logs::LogGroup"), `"RetentionInDays":7`)
	wantText(t, onlyResource(t, stack, "AWS::DynamoDB::Table"), `"DeletionPolicy":"Delete"`)
	wantText(t, onlyResource(t, stack, functionType), `"MCP_SESSION_TTL_MINUTES":"90"`)
}

func TestAFamilyBecomesAServerInPlace(t *testing.T) {
	bare, whole := newStack(), newStack()
	addFamily(bare, familyProps{Family: oneEndpoint})
	addServer(whole, serverProps{Family: oneEndpoint, API: newAPI(whole)})
	for _, resourceType := range []string{routeType, integrationType, permissionType} {
		if was, now := resources(bare, resourceType), resources(whole, resourceType); !maps.Equal(was, now) {
			t.Errorf("%s changed:\n%v\n%v", resourceType, was, now)
		}
	}
}

func TestThrottlingOneRole(t *testing.T) {
	stack := newStack()
	server := addServer(stack, serverProps{Family: oneEndpoint, RoleThrottles: tokenThrottle})
	token, _ := server.RouteFamily().Route(mcproutes.Selector{Role: mcproutes.RoleToken})
	wantText(t, onlyResource(t, stack, stageType), `"DependsOn":[`+asJSON(stack.Resolve(token.LogicalId()))+`]`,
		`"RouteSettings":{"`+*token.RouteKey()+`":{"ThrottlingBurstLimit":10,"ThrottlingRateLimit":5}}`)

	split := newStack()
	wantRefusal(t, func() {
		addServer(split, serverProps{API: newAPI(siblingStack(split, "ApiStack")), RoleThrottles: tokenThrottle})
	},
		"the stage is in the stack ApiStack", "create the server in the stage's stack")
}

func TestBaseURLOfAnAttachedAPI(t *testing.T) {
	stack := newStack()
	api := awsapigatewayv2.NewHttpApi(stack, new("Api"), &awsapigatewayv2.HttpApiProps{CreateDefaultStage: new(false)})
	server := addServer(stack, serverProps{
		Family: oneEndpoint,
		API:    api,
		Stage:  api.AddStage(new("Prod"), &awsapigatewayv2.HttpStageOptions{StageName: new("prod")}),
	})
	wantText(t, asJSON(stack.Resolve(server.BaseURL())), `"ApiEndpoint"]},"/prod"]`)
	wantText(t, annotations(stack), `served under "/prod"`, "map a custom domain")

	stack = newStack()
	addServer(stack, serverProps{
		Family:  oneEndpoint,
		API:     importedAPI(stack, "Api", new("a1b2c3")),
		BaseURL: new("https://example.com/v1"),
	})
	wantText(t, annotations(stack), `served under "/v1"`)

	stack = newStack()
	server = addServer(stack, serverProps{Family: oneEndpoint, API: importedAPI(stack, "Api", new("a1b2c3"))})
	wantText(t, annotations(stack), "not told its base URL")
	wantRefusal(t, func() {
		server.URL(mcproutes.EndpointPath{Kind: "namespace", ClientNamespace: "acme"})
	}, "ServerProps.BaseURL is nil", "give the public address")

	stack = newStack()
	api = newAPI(stack)
	awsapigatewayv2.NewCfnApiMapping(stack, new("Mapping"), &awsapigatewayv2.CfnApiMappingProps{
		ApiId:      api.ApiId(),
		DomainName: new("mcp.example.com"),
		Stage:      new("$default"),
	})
	addServer(stack, serverProps{Family: oneEndpoint, API: api})
	wantText(t, annotations(stack), "set BaseURL to the domain's address")
}

func TestURLs(t *testing.T) {
	stack := newStack()
	server := addServer(stack, serverProps{
		Domain: domain("mcp.example.com"),
		Family: mcproutes.Family{Kinds: []mcproutes.EndpointKind{"agent"}, Patterns: []string{"/t/{tenant}/mcp"}},
	})
	tenant := *awscdk.NewCfnParameter(stack, new("Tenant"), nil).ValueAsString()
	for want, got := range map[string]*string{
		`"https://mcp.example.com/a%3Fb/agents/c%20%252F/mcp"`: server.URL(mcproutes.EndpointPath{
			Kind: "agent", ClientNamespace: "a?b", AgentID: "c %2F",
		}),
		`{"Fn::Join":["",["https://mcp.example.com/t/%23",{"Ref":"Tenant"},"%20/mcp"]]}`: server.PatternURL("/t/{tenant}/mcp",
			map[string]string{"tenant": "#" + tenant + " "}),
	} {
		wantText(t, asJSON(stack.Resolve(got)), want)
	}
	wantRefusal(t, func() {
		server.URL(mcproutes.EndpointPath{Kind: "namespace", ClientNamespace: "a"})
	}, "check the family's kinds")
	wantRefusal(t, func() { server.PatternURL("/t/{tenant}/mcp", map[string]string{"tenant": ".."}) }, `tenant ".."`)
	wantRefusal(t, func() {
		server.PatternURL("/t/{tenant}/mcp", map[string]string{"tenant": "a", "org": "b"})
	}, `no variable for ["org"]`)
	wantRefusal(t, func() { server.PatternURL("/mcp", nil) }, "no such pattern")
}

func TestASecondServerNeverOverwritesTheFirst(t *testing.T) {
	stack := newStack()
	function := newFunction(stack, "Fn")
	alias := function.AddAlias(new("live"), nil)
	addServer(stack, serverProps{Handler: function, Family: oneEndpoint})
	mcpcdk.NewServer(stack, new("Partner"), &serverProps{
		Handler:           alias,
		Family:            mcproutes.Family{Patterns: []string{"/mcp"}},
		EnvironmentPrefix: "PARTNER_",
	})
	wantText(t, onlyResource(t, stack, functionType), `"MCP_FAMILY":"v1;kinds=namespace"`,
		`"PARTNER_MCP_FAMILY":"v1;patterns=/mcp"`, `"PARTNER_MCP_BASE_URL":{"Fn::GetAtt":["PartnerApi`)
	wantRefusal(t, func() { mcpcdk.NewServer(stack, new("Third"), &serverProps{Handler: alias}) },
		"the server Stack/Mcp already gives this function MCP_FAMILY")
}

func TestTheFunctionsOwnVariablesAreKept(t *testing.T) {
	build := func(name, value string) awscdk.Stack {
		stack := newStack()
		addServer(stack, serverProps{Family: oneEndpoint, Handler: newFunction(stack, "Fn", func(p *awslambda.FunctionProps) {
			p.Environment = &map[string]*string{name: &value}
		})})
		return stack
	}
	wantText(t, onlyResource(t, build("OWN", "kept"), functionType), `"OWN":"kept"`, "MCP_FAMILY")
	wantText(t, synthError(build("MCP_ENDPOINT", "mine")), "already sets MCP_ENDPOINT to mine")
	wantText(t, synthError(build("BIG", strings.Repeat("x", 4050))), "Lambda allows 4096")
}

func TestANewFamilyPublishesANewVersion(t *testing.T) {
	versionID := func(family mcproutes.Family) []string {
		stack := newStack()
		addServer(stack, serverProps{Family: family, Handler: newFunction(stack, "Fn").AddAlias(new("live"), nil)})
		wantNoAnnotations(t, stack)
		return slices.Collect(maps.Keys(resources(stack, "AWS::Lambda::Version")))
	}
	if a, b := versionID(oneEndpoint), versionID(mcproutes.Family{Patterns: []string{"/mcp"}}); slices.Equal(a, b) {
		t.Errorf("the alias would keep serving the old family from %v", a)
	}
}

func apartFromFunction(props serverProps) awscdk.Stack {
	stack := newStack()
	props.Family, props.Handler = oneEndpoint, newFunction(siblingStack(stack, "FnStack"), "Fn")
	addServer(stack, props)
	return stack
}

func TestFunctionInAnotherStack(t *testing.T) {
	wantRefusal(t, func() { apartFromFunction(serverProps{}) }, "Handler is in the stack FnStack", "dependency cycle",
		"Domain", "move the function into Stack")
	wantRefusal(t, func() {
		apartFromFunction(serverProps{Domain: domain("mcp.example.com"), Sessions: &mcpcdk.SessionOptions{}})
	}, "Sessions.TableName")
	fixed := apartFromFunction(serverProps{
		Domain:   domain("mcp.example.com"),
		Sessions: &mcpcdk.SessionOptions{TableName: new("sessions")},
	})
	if message := synthError(fixed); message != "" {
		t.Errorf("the fixes do not work: %s", message)
	}
}

func TestWarningsAboutTheFunction(t *testing.T) {
	timeout := func(seconds float64) func(awscdk.Stack) awslambda.IFunction {
		return func(s awscdk.Stack) awslambda.IFunction {
			return newFunction(s, "Fn", func(p *awslambda.FunctionProps) { p.Timeout = awscdk.Duration_Seconds(&seconds) })
		}
	}
	for want, handler := range map[string]func(awscdk.Stack) awslambda.IFunction{
		"":                      timeout(30),
		"timeout is 31 seconds": timeout(31),
		"set MCP_BASE_URL, MCP_ENDPOINT, MCP_FAMILY where it is defined": func(s awscdk.Stack) awslambda.IFunction { return importedFunction(s) },
		"not published again": func(s awscdk.Stack) awslambda.IFunction {
			return awslambda.NewVersion(s, new("Fixed"), &awslambda.VersionProps{Lambda: newFunction(s, "Fn")})
		},
	} {
		stack := newStack()
		server := addServer(stack, serverProps{Family: oneEndpoint, Handler: handler(stack)})
		if want == "" {
			wantNoAnnotations(t, stack)
		}
		wantText(t, annotations(stack), want)
		wantText(t, asJSON(server.Environment()), `"MCP_FAMILY":"v1;kinds=namespace"`)
	}
}

func TestServerRefusals(t *testing.T) {
	stack := stackIn("111111111111", "us-east-1")
	api, function := newAPI(stack), newFunction(stack, "Fn")
	elsewhere := &mcpcdk.DomainOptions{
		Name:           new("mcp.notexample.com"),
		CertificateARN: awscdk.Fn_ImportValue(new("Cert")),
		HostedZone:     exampleZone(stack),
	}
	for want, props := range map[string]serverProps{
		"Domain is set beside API":             {API: api, Domain: domain("a.example.com")},
		"APIName is set beside API":            {API: api, APIName: new("x")},
		"Throttle is set beside API":           {API: api, Throttle: &mcpcdk.Throttle{Rate: 1, Burst: 1}},
		"AccessLogRetention is set beside API": {API: api, AccessLogRetention: awslogs.RetentionDays_ONE_DAY},
		"BaseURL is set without API":           {BaseURL: new("https://a.example.com")},
		"Stage is set without API":             {Stage: api.DefaultStage()},
		"Throttle is {Rate:5 Burst:0}":         {Throttle: &mcpcdk.Throttle{Rate: 5}},
		"RoleThrottles[token] is set, but": {
			Family:        mcproutes.Family{OAuth: mcproutes.OAuthNone},
			RoleThrottles: tokenThrottle,
		},
		`AllowedOrigins has "*"`:             {AllowedOrigins: []string{"*"}},
		`EnvironmentPrefix is "a.b"`:         {EnvironmentPrefix: "a.b"},
		`Sessions.RemovalPolicy is "delete"`: {Sessions: &mcpcdk.SessionOptions{RemovalPolicy: "delete"}},
		`Sessions.TableName is "a b"`:        {Sessions: &mcpcdk.SessionOptions{TableName: new("a b")}},
		`AccessLogRetention is "30"`:         {AccessLogRetention: "30"},
		"Sessions.TTL is 60ns":               {Sessions: &mcpcdk.SessionOptions{TTL: 60}},
		`Domain.Name is "https://a.example"`: {Domain: domain("https://a.example")},
		"set exactly one":                    {Domain: &mcpcdk.DomainOptions{Name: new("a.example.com")}},
		"CertificateARN is in eu-west-1":     {Domain: domain("a.example.com")},
		`does not contain "mcp.notexample`:   {Domain: elsewhere},
		`BaseURL is "http://a.example.com"`:  {API: api, BaseURL: new("http://a.example.com")},
		"Stage is a stage of Stack/Api": {
			API:   importedAPI(stack, "Imported", new("a1b2c3")),
			Stage: api.DefaultStage(),
		},
	} {
		props.Handler = function
		wantRefusal(t, func() {
			mcpcdk.NewServer(stack, new(strings.ReplaceAll(want, "/", "")), &props)
		}, "ServerProps.", want)
	}
	wantRefusal(t, func() { mcpcdk.NewServer(stack, new("Mcp"), &serverProps{}) }, "ServerProps.Handler is nil")
	wantRefusal(t, func() {
		mcpcdk.NewServer(awscdk.NewApp(nil), new("Mcp"), &serverProps{Handler: function})
	}, "in no stack")
	wantRefusal(t, func() { mcpcdk.NewServer(stack, new("Mcp"), nil) }, "ServerProps is nil")
}
