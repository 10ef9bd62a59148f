// Package mcpfunction defines the Lambda functions that the examples deploy.
package mcpfunction

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslogs"
	"github.com/aws/jsii-runtime-go"
)

// New adds the function in examples/function, as "make function" builds it.
func New(stack awscdk.Stack) awslambda.Function {
	return add(stack, "build/function", 29, withIssuer())
}

// NewWithBroker adds the function in examples/broker/function.
func NewWithBroker(stack awscdk.Stack) awslambda.Function {
	return add(stack, "build/broker-function", 29, map[string]*string{})
}

// NewStreaming adds the function in examples/streaming/function, which may run for 15 minutes.
func NewStreaming(stack awscdk.Stack) awslambda.Function {
	return add(stack, "build/streaming-function", 15*60, withIssuer())
}

// NewForTenants adds the function in examples/tenants/function.
func NewForTenants(stack awscdk.Stack) awslambda.Function {
	return add(stack, "build/tenants-function", 29, withIssuer())
}

// NewProxy adds the function in examples/proxy/function.
func NewProxy(stack awscdk.Stack) awslambda.Function {
	return add(stack, "build/proxy-function", 29, withIssuer())
}

func withIssuer() map[string]*string {
	return map[string]*string{"OAUTH_ISSUER": jsii.String("https://login.example.com")}
}

func add(stack awscdk.Stack, codeDir string, seconds float64, environment map[string]*string) awslambda.Function {
	// The CDK's default role may write to every log group in the account.
	role := awsiam.NewRole(stack, jsii.String("FunctionRole"), &awsiam.RoleProps{
		AssumedBy: awsiam.NewServicePrincipal(jsii.String("lambda.amazonaws.com"), nil),
	})
	logs := awslogs.NewLogGroup(stack, jsii.String("FunctionLogs"), &awslogs.LogGroupProps{
		Retention: awslogs.RetentionDays_ONE_MONTH,
	})
	logs.GrantWrite(role)

	return awslambda.NewFunction(stack, jsii.String("Function"), &awslambda.FunctionProps{
		Runtime:      awslambda.Runtime_PROVIDED_AL2023(),
		Architecture: awslambda.Architecture_ARM_64(),
		Handler:      jsii.String("bootstrap"),
		Code:         awslambda.Code_FromAsset(&codeDir, nil),
		Timeout:      awscdk.Duration_Seconds(&seconds),
		MemorySize:   jsii.Number(256),
		Environment:  &environment,
		Role:         role,
		LogGroup:     logs,
	})
}
