package mcpcdk_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/assertions"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsapigatewayv2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsapigatewayv2authorizers"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsapigatewayv2integrations"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"
	"github.com/mcpfamily/mcpfamily/constructs/mcpcdk"
	"github.com/mcpfamily/mcpfamily/constructs/mcpcdktest"
	"github.com/mcpfamily/mcpfamily/mcproutes"
)

func TestMain(m *testing.M) { mcpcdktest.Main(m) }

const (
	routeType       = "AWS::ApiGatewayV2::Route"
	integrationType = "AWS::ApiGatewayV2::Integration"
	permissionType  = "AWS::Lambda::Permission"
	certificateARN  = "arn:aws:acm:eu-west-1:111111111111:certificate/abc"
)

// oneEndpoint keeps tests that do not need 32 routes quick.
var oneEndpoint = mcproutes.Family{Kinds: []mcproutes.EndpointKind{mcproutes.EndpointKindNamespace}}

func newStack() awscdk.Stack { return awscdk.NewStack(awscdk.NewApp(nil), new("Stack"), nil) }

func siblingStack(of awscdk.Stack, id string) awscdk.Stack {
	return awscdk.NewStack(awscdk.Stage_Of(of), &id, nil)
}

func stackIn(account, region string) awscdk.Stack {
	return awscdk.NewStack(awscdk.NewApp(nil), new("Stack"), &awscdk.StackProps{
		Env: &awscdk.Environment{Account: &account, Region: &region},
	})
}

func newFunction(scope constructs.Construct, id string, edits ...func(*awslambda.FunctionProps)) awslambda.Function {
	props := &awslambda.FunctionProps{
		Runtime: awslambda.Runtime_PYTHON_3_13(),
		Handler: new("index.handler"),
		Code:    awslambda.Code_FromInline(new("pass")),
	}
	for _, edit := range edits {
		edit(props)
	}
	return awslambda.NewFunction(scope, &id, props)
}

func importedFunction(scope constructs.Construct) awslambda.IFunction {
	return awslambda.Function_FromFunctionArn(scope, new("Imported"),
		new("arn:aws:lambda:eu-west-1:222222222222:function:mcp"))
}

func newAPI(scope constructs.Construct) awsapigatewayv2.HttpApi {
	return awsapigatewayv2.NewHttpApi(scope, new("Api"), nil)
}

func importedAPI(scope constructs.Construct, id string, apiID *string) awsapigatewayv2.IHttpApi {
	return awsapigatewayv2.HttpApi_FromHttpApiAttributes(scope, &id, &awsapigatewayv2.HttpApiAttributes{HttpApiId: apiID})
}

func jwtAuthorizer(id string) awsapigatewayv2.IHttpRouteAuthorizer {
	return awsapigatewayv2authorizers.NewHttpJwtAuthorizer(&id, new("https://login.example.com"),
		&awsapigatewayv2authorizers.HttpJwtAuthorizerProps{JwtAudience: jsii.Strings("api")})
}

func urlIntegration() awsapigatewayv2.HttpRouteIntegration {
	return awsapigatewayv2integrations.NewHttpUrlIntegration(new("Backend"), new("https://backend.example.com"), nil)
}

// addFamily fills in the API and the handler where props lacks them.
func addFamily(stack awscdk.Stack, props mcpcdk.RouteFamilyProps) *mcpcdk.RouteFamily {
	if props.API == nil {
		props.API = newAPI(stack)
	}
	if props.Handler == nil && props.Integration == nil {
		props.Handler = newFunction(stack, "Fn")
	}
	return mcpcdk.NewRouteFamily(stack, new("Mcp"), &props)
}

// addServer fills in the handler where props lacks one.
func addServer(stack awscdk.Stack, props mcpcdk.ServerProps) *mcpcdk.Server {
	if props.Handler == nil {
		props.Handler = newFunction(stack, "Fn")
	}
	return mcpcdk.NewServer(stack, new("Mcp"), &props)
}

func addRawRoute(scope constructs.Construct, id string, apiID *string, key string) {
	awsapigatewayv2.NewCfnRoute(scope, &id, &awsapigatewayv2.CfnRouteProps{ApiId: apiID, RouteKey: &key})
}

func asJSON(v any) string {
	encoded, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(encoded)
}

// resources returns a stack's resources of one type, as JSON by logical ID.
func resources(stack awscdk.Stack, resourceType string) map[string]string {
	found := map[string]string{}
	for id, resource := range *assertions.Template_FromStack(stack, nil).FindResources(&resourceType, nil) {
		found[id] = asJSON(resource)
	}
	return found
}

func onlyResource(t *testing.T, stack awscdk.Stack, resourceType string) string {
	t.Helper()
	found := resources(stack, resourceType)
	if len(found) != 1 {
		t.Fatalf("%d resources of type %s, want 1: %v", len(found), resourceType, found)
	}
	for _, resource := range found {
		return resource
	}
	return ""
}

// annotations returns this library's warnings and notes, one a line.
func annotations(stack awscdk.Stack) string {
	var lines []string
	for _, message := range *awscdk.Stage_Of(stack).Synth(nil).GetStackArtifact(stack.ArtifactId()).Messages() {
		if line := fmt.Sprint(message.Level, " ", message.Entry.Data); strings.Contains(line, "mcpfamily:") {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines, "\n")
}

func wantNoAnnotations(t *testing.T, stack awscdk.Stack) {
	t.Helper()
	for line := range strings.Lines(annotations(stack)) {
		// Most functions here have Lambda's default timeout.
		if !strings.Contains(line, "mcpfamily:short-timeout") {
			t.Errorf("unexpected annotation: %s", line)
		}
	}
}

func panicOf(f func()) (message string) {
	defer func() {
		if cause := recover(); cause != nil {
			message = fmt.Sprint(cause)
		}
	}()
	f()
	return ""
}

func synthError(stack awscdk.Stack) string {
	return panicOf(func() { assertions.Template_FromStack(stack, nil) })
}

func wantText(t *testing.T, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("missing %s in:\n%s", want, got)
		}
	}
}

// wantRefusal checks that build panics in Go, with a one-line message.
func wantRefusal(t *testing.T, build func(), wants ...string) {
	t.Helper()
	message := panicOf(build)
	wantText(t, message, wants...)
	if !strings.HasPrefix(message, "mcpcdk: ") || strings.Contains(message, "\n") || strings.Contains(message, "%!") {
		t.Errorf("not a refusal of ours: %q", message)
	}
}
