// Command saas is a CDK app for business customers: the broker with Cognito behind it, lists of
// each tenant's connections, keys for machines, quotas that can be billed, one URL for all, and tasks.
package main

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awscognito"
	"github.com/aws/jsii-runtime-go"
	"github.com/mcpfamily/mcpfamily/constructs/mcpcdk"
	"github.com/mcpfamily/mcpfamily/mcproutes"
)

func main() {
	defer jsii.Close()
	app := awscdk.NewApp(nil)
	stack := awscdk.NewStack(app, jsii.String("McpSaas"), nil)
	pool, fn := newUserPool(stack), newFunction(stack, "Function", 29)
	// A step may take up to 15 minutes. These are short, so a crashed one is soon known to be over.
	worker := newFunction(stack, "Worker", 30)

	server := mcpcdk.NewServer(stack, jsii.String("Mcp"), &mcpcdk.ServerProps{
		Handler:    fn,
		TaskWorker: worker,
		Family:     mcproutes.Family{SharedPath: "/mcp"},
		Broker:     &mcpcdk.BrokerOptions{UserPool: pool, Connections: true},
		Quotas:     true,
	})
	server.RouteFamily().SuppressNagFindings() // only if you run cdk-nag

	app.Synth(nil)
}

// newUserPool stands for the pool that you already have. Give it two groups for each tenant,
// such as acme and acme-admin.
func newUserPool(stack awscdk.Stack) awscognito.UserPool {
	yes := jsii.Bool(true)
	pool := awscognito.NewUserPool(stack, jsii.String("Users"), &awscognito.UserPoolProps{
		PasswordPolicy: &awscognito.PasswordPolicy{
			MinLength: jsii.Number(12), RequireUppercase: yes, RequireDigits: yes, RequireSymbols: yes,
		},
		Mfa:                          awscognito.Mfa_REQUIRED,
		MfaSecondFactor:              &awscognito.MfaSecondFactor{Otp: yes, Sms: jsii.Bool(false)},
		FeaturePlan:                  awscognito.FeaturePlan_PLUS,
		StandardThreatProtectionMode: awscognito.StandardThreatProtectionMode_FULL_FUNCTION,
	})
	pool.AddDomain(jsii.String("Login"), &awscognito.UserPoolDomainOptions{
		CognitoDomain: &awscognito.CognitoDomainOptions{DomainPrefix: jsii.String("saas-" + *stack.Account())},
	})
	return pool
}
