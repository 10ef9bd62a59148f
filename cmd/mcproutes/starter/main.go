// This is the CDK app. It deploys the MCP server in ./function, and a pool for its users.
package main

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awscognito"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslogs"
	"github.com/aws/jsii-runtime-go"
	"github.com/mcpfamily/mcpfamily/constructs/mcpcdk"
	"github.com/mcpfamily/mcpfamily/mcproutes"
)

// firstTenant gets a group in the pool. A group's members may use that tenant's endpoints.
const firstTenant = "acme"

// keep retains users, logins and logs when the stack is deleted, but not when its first deployment fails.
const keep = awscdk.RemovalPolicy_RETAIN_ON_UPDATE_OR_DELETE

func main() {
	defer jsii.Close()
	app := awscdk.NewApp(nil)
	newStack(app, "build/function") // make builds the function there
	app.Synth(nil)
}

func newStack(app awscdk.App, codeDir string) awscdk.Stack {
	stack := awscdk.NewStack(app, jsii.String("McpServer"), nil)
	pool := newUserPool(stack)

	server := mcpcdk.NewServer(stack, jsii.String("Mcp"), &mcpcdk.ServerProps{
		Handler: newFunction(stack, codeDir),
		Broker:  &mcpcdk.BrokerOptions{UserPool: pool, RemovalPolicy: keep},
	})

	url := server.URL(mcproutes.EndpointPath{Kind: mcproutes.EndpointKindNamespace, ClientNamespace: firstTenant})
	awscdk.NewCfnOutput(stack, jsii.String("FirstUrl"), &awscdk.CfnOutputProps{Value: url})
	awscdk.NewCfnOutput(stack, jsii.String("UserPoolId"), &awscdk.CfnOutputProps{Value: pool.UserPoolId()})
	return stack
}

func newFunction(stack awscdk.Stack, codeDir string) awslambda.Function {
	logs := awslogs.NewLogGroup(stack, jsii.String("FunctionLogs"), &awslogs.LogGroupProps{
		Retention:     awslogs.RetentionDays_ONE_MONTH,
		RemovalPolicy: keep,
	})
	return awslambda.NewFunction(stack, jsii.String("Function"), &awslambda.FunctionProps{
		Runtime:      awslambda.Runtime_PROVIDED_AL2023(),
		Architecture: awslambda.Architecture_ARM_64(),
		Handler:      jsii.String("bootstrap"),
		Code:         awslambda.Code_FromAsset(&codeDir, nil),
		Timeout:      awscdk.Duration_Seconds(jsii.Number(29)), // API Gateway waits for 30
		MemorySize:   jsii.Number(256),
		LogGroup:     logs,
	})
}

// newUserPool makes a pool that only an administrator can add users to.
func newUserPool(stack awscdk.Stack) awscognito.UserPool {
	pool := awscognito.NewUserPool(stack, jsii.String("Users"), &awscognito.UserPoolProps{
		SignInAliases:       &awscognito.SignInAliases{Email: jsii.Bool(true)},
		SignInCaseSensitive: jsii.Bool(false),
		PasswordPolicy:      &awscognito.PasswordPolicy{MinLength: jsii.Number(12)},
		AccountRecovery:     awscognito.AccountRecovery_EMAIL_ONLY,
		RemovalPolicy:       keep,
	})
	// The login page needs a name that nobody else in the region has. The end of the stack's ID is one.
	unique := awscdk.Fn_Select(jsii.Number(2), awscdk.Fn_Split(jsii.String("/"), stack.StackId(), nil))
	pool.AddDomain(jsii.String("Login"), &awscognito.UserPoolDomainOptions{
		CognitoDomain: &awscognito.CognitoDomainOptions{DomainPrefix: jsii.String("mcp-" + *unique)},
	})
	pool.AddGroup(jsii.String(firstTenant), &awscognito.UserPoolGroupOptions{GroupName: jsii.String(firstTenant)})
	return pool
}
