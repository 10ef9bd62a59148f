// Command app is a CDK app written by hand, without init. A test also builds it in a module of its own.
package main

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/jsii-runtime-go"
	"github.com/mcpfamily/mcpfamily/constructs/mcpcdk"
)

func newStack(app awscdk.App, codeDir string) awscdk.Stack {
	stack := awscdk.NewStack(app, jsii.String("Mcp"), nil)
	fn := awslambda.NewFunction(stack, jsii.String("Function"), &awslambda.FunctionProps{
		Runtime:      awslambda.Runtime_PROVIDED_AL2023(),
		Architecture: awslambda.Architecture_ARM_64(),
		Handler:      jsii.String("bootstrap"),
		Code:         awslambda.Code_FromAsset(&codeDir, nil),
		Timeout:      awscdk.Duration_Seconds(jsii.Number(29)),
		Environment:  &map[string]*string{"OAUTH_ISSUER": jsii.String("https://login.example.com")},
	})
	mcpcdk.NewServer(stack, jsii.String("Mcp"), &mcpcdk.ServerProps{Handler: fn})
	return stack
}

func main() {
	defer jsii.Close()
	app := awscdk.NewApp(nil)
	newStack(app, "build/function")
	app.Synth(nil)
}
