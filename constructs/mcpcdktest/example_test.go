package mcpcdktest_test

import (
	"fmt"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsapigatewayv2authorizers"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/jsii-runtime-go"
	"github.com/mcpfamily/mcpfamily/constructs/mcpcdk"
	"github.com/mcpfamily/mcpfamily/constructs/mcpcdktest"
	"github.com/mcpfamily/mcpfamily/mcproutes"
)

// A printer stands for a test's *testing.T, and prints its failures.
type printer struct{ testing.TB }

func (printer) Helper()                           {}
func (printer) Errorf(format string, args ...any) { fmt.Printf(format+"\n", args...) }

func ExampleRoutes() {
	t := printer{}
	stack := awscdk.NewStack(awscdk.NewApp(nil), jsii.String("Stack"), nil)
	mcpcdk.NewServer(stack, jsii.String("Mcp"), &mcpcdk.ServerProps{
		Handler:    awslambda.Function_FromFunctionName(stack, jsii.String("Function"), jsii.String("mcp")),
		Family:     mcproutes.Family{Patterns: []string{"/mcp"}},
		Authorizer: awsapigatewayv2authorizers.NewHttpIamAuthorizer(),
	})

	for _, route := range mcpcdktest.Routes(t, stack) {
		if route.Role == mcproutes.RoleMCP && route.Authorizer != "" {
			t.Errorf("%s is behind %s, which sends no challenge", route.Key, route.Authorizer)
		}
	}
	// Output:
	// POST /mcp is behind IAM, which sends no challenge
	// GET /mcp is behind IAM, which sends no challenge
	// DELETE /mcp is behind IAM, which sends no challenge
}

func ExampleMatchSnapshot() {
	var t *testing.T // your test's own
	stack := awscdk.NewStack(awscdk.NewApp(nil), jsii.String("Stack"), nil)

	mcpcdktest.MatchRoutesSnapshot(t, stack)
	mcpcdktest.MatchSnapshot(t, stack)
}
