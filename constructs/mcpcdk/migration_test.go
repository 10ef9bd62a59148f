package mcpcdk_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsapigatewayv2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsapigatewayv2integrations"
	"github.com/aws/aws-cdk-go/awscdk/v2/awscertificatemanager"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsdynamodb"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsroute53"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"
	"github.com/mcpfamily/mcpfamily/constructs/mcpcdk"
	"github.com/mcpfamily/mcpfamily/constructs/mcpcdktest"
	"github.com/mcpfamily/mcpfamily/mcproutes"
)

// likeAppTheory has the construct IDs of an AppTheoryMcpServer with a domain.
func likeAppTheory() awscdk.Stack {
	stack := newStack()
	scope := constructs.NewConstruct(stack, new("Mcp"))
	api := awsapigatewayv2.NewHttpApi(scope, new("Api"), &awsapigatewayv2.HttpApiProps{CreateDefaultStage: new(false)})
	stage := awsapigatewayv2.NewHttpStage(scope, new("Stage"), &awsapigatewayv2.HttpStageProps{HttpApi: api})
	integration := awsapigatewayv2integrations.NewHttpLambdaIntegration(new("McpHandler"), newFunction(stack, "Fn"), nil)
	table, _ := mcproutes.Family{}.Table()
	for i, route := range table {
		awsapigatewayv2.NewHttpRoute(scope, new(fmt.Sprint("Route", i)), &awsapigatewayv2.HttpRouteProps{
			HttpApi: api, Integration: integration, RouteKey: awsapigatewayv2.HttpRouteKey_With(&route.Path,
				awsapigatewayv2.HttpMethod(route.Method)),
		})
	}
	awsdynamodb.NewTable(scope, new("SessionTable"), &awsdynamodb.TableProps{
		PartitionKey: &awsdynamodb.Attribute{Name: new("sessionId"), Type: awsdynamodb.AttributeType_STRING},
	})
	name := awsapigatewayv2.NewDomainName(scope, new("DomainName"), &awsapigatewayv2.DomainNameProps{
		DomainName:  new("mcp.example.com"),
		Certificate: awscertificatemanager.Certificate_FromCertificateArn(scope, new("ImportedCert"), new(certificateARN)),
	})
	awsapigatewayv2.NewApiMapping(scope, new("ApiMapping"), &awsapigatewayv2.ApiMappingProps{
		Api: api, DomainName: name, Stage: stage,
	})
	awsroute53.NewCnameRecord(scope, new("CnameRecord"), &awsroute53.CnameRecordProps{
		Zone: exampleZone(stack), RecordName: new("mcp"), DomainName: name.RegionalDomainName(),
	})
	return stack
}

// The steps are those of docs/migration.md.
func TestMovingFromAppTheoryReplacesNothingThatServes(t *testing.T) {
	before, deployedIDs := likeAppTheory(), map[string]string{}
	for _, route := range mcpcdktest.Routes(t, before) {
		deployedIDs[route.Key] = route.LogicalID
	}
	stack := newStack()
	fn, hostedZone, certificateARN := newFunction(stack, "Fn"), exampleZone(stack), new(certificateARN)

	server := mcpcdk.NewServer(stack, jsii.String("Mcp"), &mcpcdk.ServerProps{
		Handler:    fn,
		LogicalIDs: deployedIDs,
		Sessions:   &mcpcdk.SessionOptions{},
		Domain:     &mcpcdk.DomainOptions{Name: jsii.String("mcp.example.com"), CertificateARN: certificateARN},
	})
	server.SessionTable().GrantReadWriteData(fn)
	awsroute53.NewCnameRecord(server, jsii.String("CnameRecord"), &awsroute53.CnameRecordProps{
		Zone: hostedZone, RecordName: jsii.String("mcp"), DomainName: server.Domain().RegionalDomainName(),
	})

	for _, kind := range []string{
		"ApiGatewayV2::Api", "ApiGatewayV2::Stage", "ApiGatewayV2::Route", "ApiGatewayV2::DomainName",
		"ApiGatewayV2::ApiMapping", "DynamoDB::Table", "Route53::RecordSet",
	} {
		was, now := slices.Sorted(maps.Keys(resources(before, "AWS::"+kind))),
			slices.Sorted(maps.Keys(resources(stack, "AWS::"+kind)))
		if len(was) == 0 || !slices.Equal(was, now) {
			t.Errorf("%s: the logical IDs %q became %q", kind, was, now)
		}
	}
}
