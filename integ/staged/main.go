// Command staged is a CDK app whose server is in a stage, and gives a warning.
package main

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/jsii-runtime-go"
	"github.com/mcpfamily/mcpfamily/constructs/mcpcdk"
)

func main() {
	defer jsii.Close()
	app := awscdk.NewApp(nil)
	awscdk.NewStack(app, jsii.String("Top"), nil)
	stack := awscdk.NewStack(awscdk.NewStage(app, jsii.String("Prod"), nil), jsii.String("Stack"), nil)
	imported := awslambda.Function_FromFunctionName(stack, jsii.String("Function"), jsii.String("mcp"))
	mcpcdk.NewServer(stack, jsii.String("Mcp"), &mcpcdk.ServerProps{Handler: imported})
	app.Synth(nil)
}
