package mcpcdk_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsapigateway"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssns"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/mcpfamily/mcpfamily/constructs/mcpcdk"
	"github.com/mcpfamily/mcpfamily/constructs/mcpcdktest"
	"github.com/mcpfamily/mcpfamily/mcproutes"
)

type streamingProps = mcpcdk.StreamingServerProps

const (
	restAPIType = "AWS::ApiGateway::RestApi"
	accountType = "AWS::ApiGateway::Account"
)

func exampleDomain() *mcpcdk.DomainOptions {
	return &mcpcdk.DomainOptions{Name: new("mcp.example.com"), CertificateARN: new(certificateARN)}
}

// addStreamingServer fills in the domain, and the handler where props lacks one.
func addStreamingServer(stack awscdk.Stack, props streamingProps) *mcpcdk.StreamingServer {
	if props.Handler == nil {
		props.Handler = newFunction(stack, "Fn")
	}
	props.Domain = exampleDomain()
	return mcpcdk.NewStreamingServer(stack, new("Mcp"), &props)
}

func TestStreamingServerSnapshot(t *testing.T) {
	stack := newStack()
	server := addStreamingServer(stack, streamingProps{
		Handler:        newFunction(stack, "Fn", withTimeout(600)).AddAlias(new("live"), nil),
		Family:         oneEndpoint,
		AllowedOrigins: []string{"https://app.example.com"},
		Broker:         &mcpcdk.BrokerOptions{},
		Sessions:       &mcpcdk.SessionOptions{},
		WebACLARN:      new("arn:aws:wafv2:eu-west-1:111111111111:regional/webacl/ours/1"),
	})
	mcpcdktest.MatchSnapshot(t, stack)
	mcpcdktest.MatchRoutesSnapshot(t, stack)
	if got := *server.PatternURL("/{client_namespace}/mcp", map[string]string{"client_namespace": "a b"}); got !=
		"https://mcp.example.com/a%20b/mcp" {
		t.Error(got)
	}
	if got := mcpcdktest.RESTRoutes(t, stack); len(got) != len(server.Table()) || !got[0].Streams ||
		len(mcpcdktest.Routes(t, stack)) > 0 {
		t.Errorf("the REST routes are %+v", got)
	}
}

func TestTheIntegrationIsWhatTheCDKWrites(t *testing.T) {
	ours, theirs := newStack(), newStack()
	addStreamingServer(ours, streamingProps{Handler: newFunction(ours, "Fn", withTimeout(600)), Family: oneEndpoint})
	awsapigateway.NewRestApi(theirs, new("Api"), nil).Root().AddMethod(new("POST"),
		awsapigateway.NewLambdaIntegration(newFunction(theirs, "Fn"), &awsapigateway.LambdaIntegrationOptions{
			ResponseTransferMode: awsapigateway.ResponseTransferMode_STREAM, Timeout: awscdk.Duration_Minutes(new(10.0)),
		}), nil)

	var api struct {
		Properties struct {
			Body struct {
				Paths map[string]map[string]json.RawMessage
			}
		}
	}
	var method struct {
		Properties struct{ Integration map[string]any }
	}
	var operation struct {
		Integration map[string]any `json:"x-amazon-apigateway-integration"`
	}
	_ = json.Unmarshal([]byte(onlyResource(t, ours, restAPIType)), &api)
	_ = json.Unmarshal(api.Properties.Body.Paths[mcproutes.NamespaceMCPPattern]["post"], &operation)
	_ = json.Unmarshal([]byte(onlyResource(t, theirs, "AWS::ApiGateway::Method")), &method)
	got := operation.Integration
	inTheirSpelling := map[string]any{
		"Type": strings.ToUpper(fmt.Sprint(got["type"])), "IntegrationHttpMethod": got["httpMethod"], "Uri": got["uri"],
		"ResponseTransferMode": got["responseTransferMode"], "TimeoutInMillis": got["timeoutInMillis"],
	}
	if want := method.Properties.Integration; len(got) != len(want) || !reflect.DeepEqual(inTheirSpelling, want) {
		t.Errorf("ours is %s\nthe CDK's %s", asJSON(got), asJSON(want))
	}
}

func TestTheTimeoutFollowsTheFunctions(t *testing.T) {
	for want, handler := range map[string]func(awscdk.Stack) awslambda.IFunction{
		"3000,": func(s awscdk.Stack) awslambda.IFunction { return newFunction(s, "Fn") },
		"120000,": func(s awscdk.Stack) awslambda.IFunction {
			return newFunction(s, "Fn", withTimeout(120)).CurrentVersion()
		},
		"900000,": func(s awscdk.Stack) awslambda.IFunction { return importedFunction(s) },
	} {
		stack := newStack()
		addStreamingServer(stack, streamingProps{Handler: handler(stack), Family: oneEndpoint})
		wantText(t, onlyResource(t, stack, restAPIType), `"timeoutInMillis":`+want)
	}
}

type describeAPI struct{ _ int }

func (*describeAPI) Visit(node constructs.IConstruct) {
	if api, ok := node.(awsapigateway.CfnRestApi); ok {
		api.AddPropertyOverride(new("Body.info.description"), "edited")
	}
}

func TestEveryChangeOfTheDefinitionIsDeployed(t *testing.T) {
	seen := map[string]int{}
	for _, props := range []streamingProps{
		{Family: mcproutes.Family{Patterns: []string{"/t/{tenant}/mcp"}}},
		{Family: mcproutes.Family{Patterns: []string{"/t/{tenant}/mcp"}}, Throttle: &mcpcdk.Throttle{Rate: 1, Burst: 1}},
		{Family: mcproutes.Family{Patterns: []string{"/t/{customer}/mcp"}}},
		{Family: mcproutes.Family{Patterns: []string{"/t/{tenant}/mcp"}, RootDiscovery: true}},
	} {
		stack := newStack()
		addStreamingServer(stack, props)
		for id := range resources(stack, "AWS::ApiGateway::Deployment") {
			seen[id]++
		}
	}
	// So is one that an Aspect makes, and a move of the function to another stack.
	stack := newStack()
	addStreamingServer(stack, streamingProps{Family: mcproutes.Family{Patterns: []string{"/t/{tenant}/mcp"}}})
	awscdk.Aspects_Of(stack).Add(&describeAPI{}, nil)
	apart := newStack()
	addStreamingServer(apart, streamingProps{
		Handler: newFunction(siblingStack(apart, "Other"), "Moved"), Family: mcproutes.Family{Patterns: []string{"/t/{tenant}/mcp"}},
	})
	for _, changed := range []awscdk.Stack{stack, apart} {
		for id := range resources(changed, "AWS::ApiGateway::Deployment") {
			seen[id]++
		}
	}
	if counts := slices.Sorted(maps.Values(seen)); !slices.Equal(counts, []int{1, 1, 1, 1, 2}) {
		t.Errorf("the deployments are %v", seen)
	}
}

func TestTheAccountsLoggingRoleIsSetOnlyWhenAsked(t *testing.T) {
	stack := newStack()
	addStreamingServer(stack, streamingProps{Family: oneEndpoint})
	if found := resources(stack, accountType); len(found) > 0 {
		t.Errorf("it was set: %v", found)
	}
	wantText(t, annotations(stack), "INFO", "SetLoggingRole")

	first := newStack()
	second := siblingStack(first, "Second")
	addStreamingServer(first, streamingProps{Family: oneEndpoint, SetLoggingRole: true}).SuppressNagFindings()
	addStreamingServer(second, streamingProps{Family: oneEndpoint})
	wantText(t, onlyResource(t, first, accountType), `"DeletionPolicy":"Retain"`)
	wantText(t, asJSON(resources(first, "AWS::IAM::Role")), "AwsSolutions-IAM4")
	wantNoAnnotations(t, second)

	first = newStack()
	addStreamingServer(first, streamingProps{Family: oneEndpoint, SetLoggingRole: true})
	addStreamingServer(siblingStack(first, "Second"), streamingProps{Family: oneEndpoint, SetLoggingRole: true})
	wantText(t, annotations(first), "WARNING", "overwrites it; keep one")
}

func TestAMoveBetweenDoorsKeepsTheDomainAndTheBrokersState(t *testing.T) {
	before, after := newStack(), newStack()
	addServer(before, serverProps{Family: oneEndpoint, Domain: exampleDomain(), Broker: &mcpcdk.BrokerOptions{}})
	addStreamingServer(after, streamingProps{Family: oneEndpoint, Broker: &mcpcdk.BrokerOptions{}})
	for _, kind := range []string{
		"AWS::ApiGatewayV2::DomainName", "AWS::DynamoDB::Table", "AWS::SecretsManager::Secret", "AWS::Lambda::Function",
	} {
		was, now := resources(before, kind), resources(after, kind)
		isSame := func(was, now string) bool { return strings.Replace(was, `"MCP_BUFFERED":"true",`, "", 1) == now }
		if len(was) != 1 || !maps.EqualFunc(was, now, isSame) {
			t.Errorf("%v\nbecame %v", was, now)
		}
	}
	const mapping = "AWS::ApiGatewayV2::ApiMapping"
	if was, now := slices.Collect(maps.Keys(resources(before, mapping))), resources(after, mapping); now[was[0]] == "" {
		t.Errorf("%v became %v", was, now)
	}
}

func TestWrongStreamingProps(t *testing.T) {
	stack := newStack()
	wantRefusal(t, func() { mcpcdk.NewStreamingServer(stack, new("A"), nil) }, "StreamingServerProps is nil")
	wantRefusal(t, func() { mcpcdk.NewStreamingServer(stack, new("A"), &streamingProps{}) }, "StreamingServerProps.Handler")
	wantRefusal(t, func() { mcpcdk.NewStreamingServer(stack, new("A"), &streamingProps{Handler: newFunction(stack, "F")}) },
		"StreamingServerProps.Domain is nil", "stage in the path")
	wantRefusal(t, func() {
		addStreamingServer(stack, streamingProps{WebACLARN: new("arn:aws:wafv2:us-east-1:111111111111:global/webacl/a/1")})
	}, "WebACLARN", "REGIONAL")

	stack = newStack()
	addStreamingServer(stack, streamingProps{Family: mcproutes.Family{Patterns: []string{"/{a}/mcp", "/{b}/v2/mcp"}}})
	wantText(t, synthError(stack), "one variable child", "Stack/Mcp/RestApi")
}

func TestWithoutAccessLogsNoLoggingRoleIsNeededOrSet(t *testing.T) {
	stack := newStack()
	server := addStreamingServer(stack, streamingProps{
		Handler: newFunction(stack, "Fn", withTimeout(600)), Family: oneEndpoint, NoAccessLogs: true,
		Alarms: &mcpcdk.AlarmOptions{Topic: awssns.NewTopic(stack, new("Topic"), nil)},
	})
	for _, resourceType := range []string{"AWS::ApiGateway::Account", "AWS::Logs::MetricFilter"} {
		if found := resources(stack, resourceType); len(found) > 0 {
			t.Errorf("it has %v", found)
		}
	}
	if stage := onlyResource(t, stack, "AWS::ApiGateway::Stage"); strings.Contains(stage, "Log") || server.AccessLogs() != nil {
		t.Errorf("the stage logs: %s", stage)
	}
	wantNoAnnotations(t, stack)
	wantRefusal(t, func() { addStreamingServer(newStack(), streamingProps{NoAccessLogs: true, SetLoggingRole: true}) }, "NoAccessLogs")
}

func TestOnlyAnHTTPAPITellsItsFunctionThatNothingStreams(t *testing.T) {
	stack := newStack()
	function := newFunction(stack, "Fn")
	addServer(stack, serverProps{Family: oneEndpoint, Handler: function})
	mcpcdk.NewStreamingServer(stack, new("Long"), &mcpcdk.StreamingServerProps{
		Family: oneEndpoint, Handler: function, Domain: exampleDomain(), EnvironmentPrefix: "LONG_",
	})
	told := onlyResource(t, stack, functionType)
	wantText(t, told, `"MCP_BUFFERED":"true"`, `"LONG_MCP_FAMILY"`)
	if strings.Contains(told, "LONG_MCP_BUFFERED") {
		t.Errorf("the streaming server said that it buffers: %s", told)
	}
}
