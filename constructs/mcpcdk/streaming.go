package mcpcdk

import (
	"cmp"
	"slices"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsapigateway"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsapigatewayv2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatch"
	"github.com/aws/aws-cdk-go/awscdk/v2/awswafv2"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/mcpfamily/mcpfamily/internal/shared/frontdoor"
	"github.com/mcpfamily/mcpfamily/mcproutes"
)

// StreamingServer is [Server] behind a Regional REST API, whose replies stream and
// may take 15 minutes.
type StreamingServer struct {
	constructs.Construct
	deployment

	api      awsapigateway.SpecRestApi
	declared *declaration
	hasWAF   bool
}

// NewStreamingServer deploys an MCP server around a Lambda function, as [NewServer]
// does, for tools that report progress or outlast 30 seconds. It panics on wrong props.
func NewStreamingServer(scope constructs.Construct, id *string, props *StreamingServerProps) *StreamingServer {
	s := &StreamingServer{}
	h := newHost(s, scope, id, props)
	s.deployment = newDeployment(h, props.serverProps())
	props.check(h)
	constructs.NewConstruct_Override(s, scope, id)

	s.makeAPI(props.SetLoggingRole)
	stage := s.api.DeploymentStage()
	if !props.NoAccessLogs {
		s.logAccess()
	}
	if !props.SkipPermission {
		// No request may reach the function before it allows the call.
		stage.Node().AddDependency(allowInvoking(s, "Permission", h.stack, invokedARN(props.Handler), s.api.RestApiId()))
		if other := props.OAuthHandler; other != nil && *invokedARN(other) != *invokedARN(props.Handler) {
			stage.Node().AddDependency(allowInvoking(s, "OAuthPermission", h.stack, invokedARN(other), s.api.RestApiId()))
		}
	}
	// These IDs are a Server's too, so that a move between the two keeps the domain.
	s.domain = h.makeDomain(props.Domain, s.domainName)
	awsapigatewayv2.NewCfnApiMapping(constructs.NewConstruct(s, jsii.String("ApiMapping")), jsii.String(resourceID),
		&awsapigatewayv2.CfnApiMappingProps{ApiId: s.api.RestApiId(), DomainName: s.domain.Name(), Stage: stage.StageName()})
	if s.hasWAF = props.WebACLARN != nil; s.hasWAF {
		awswafv2.NewCfnWebACLAssociation(s, jsii.String("WebAcl"), &awswafv2.CfnWebACLAssociationProps{
			ResourceArn: stage.StageArn(), WebAclArn: props.WebACLARN,
		})
	}
	s.declared = declare(s, s.plan, s.api, s.api.RestApiId(), &serverFacts{baseURL: "https://" + s.domainName})
	s.equipFunction(s.declared, frontdoor.REST)
	s.addAlarms(s.api.RestApiId(), s.Metrics, frontdoor.REST.MaxTimeout)
	return s
}

// makeAPI leaves the deployment to the CDK, whose logical ID has a hash of the definition.
func (s *StreamingServer) makeAPI(setLoggingRole bool) {
	throttle := cmp.Or(s.props.Throttle, &defaultThrottle)
	apiProps := &awsapigateway.SpecRestApiProps{
		RestApiName:   s.apiName(),
		ApiDefinition: awsapigateway.ApiDefinition_FromInline(s.definition()),
		EndpointTypes: &[]awsapigateway.EndpointType{awsapigateway.EndpointType_REGIONAL},
		// A second address would be a second identity for every resource.
		DisableExecuteApiEndpoint: jsii.Bool(true),
		CloudWatchRole:            &setLoggingRole,
		DeployOptions: &awsapigateway.StageOptions{
			ThrottlingRateLimit:  jsii.Number(throttle.Rate),
			ThrottlingBurstLimit: jsii.Number(throttle.Burst),
			MethodOptions:        s.methodThrottles(),
		},
	}
	if setLoggingRole {
		// Other stacks' APIs come to depend on it.
		apiProps.CloudWatchRoleRemovalPolicy = awscdk.RemovalPolicy_RETAIN
	}
	s.api = awsapigateway.NewSpecRestApi(s, jsii.String("RestApi"), apiProps)
	s.api.Node().TryRemoveChild(jsii.String(endpointOutputID))
	awscdk.Aspects_Of(defaultChild[awscdk.CfnResource](s.api.LatestDeployment())).Add(&settleLogicalID{},
		&awscdk.AspectOptions{Priority: awscdk.AspectPriority_READONLY()})
}

func (s *StreamingServer) logAccess() {
	s.makeAccessLogs(s.api.RestApiId())
	defaultChild[awsapigateway.CfnStage](s.api.DeploymentStage()).SetAccessLogSetting(
		&awsapigateway.CfnStage_AccessLogSettingProperty{
			DestinationArn: s.accessLogs.LogGroupArn(), Format: jsii.String(restAccessLogFormat),
		})
}

// settleLogicalID has the CDK hash the definition once, after the user's overrides and
// Aspects. It would do so at each mention of the deployment, for a third of the synth.
type settleLogicalID struct{ isSettled bool }

// Visit implements awscdk.IAspect.
func (a *settleLogicalID) Visit(node constructs.IConstruct) {
	if resource, ok := node.(awscdk.CfnResource); ok && !a.isSettled {
		resource.OverrideLogicalId(jsii.String(logicalIDOf(resource)))
		a.isSettled = true
	}
}

func (s *StreamingServer) methodThrottles() *map[string]*awsapigateway.MethodDeploymentOptions {
	options, throttles := map[string]*awsapigateway.MethodDeploymentOptions{}, s.roleThrottles()
	for _, route := range s.plan.table {
		if t, ok := throttles[route.Role]; ok {
			options[route.Path+"/"+route.Method] = &awsapigateway.MethodDeploymentOptions{
				ThrottlingRateLimit: jsii.Number(t.Rate), ThrottlingBurstLimit: jsii.Number(t.Burst),
			}
		}
	}
	return &options
}

// API returns the REST API. Its routes are all in its OpenAPI definition.
func (s *StreamingServer) API() awsapigateway.SpecRestApi { return s.api }

// Stage returns the API's one stage.
func (s *StreamingServer) Stage() awsapigateway.Stage { return s.api.DeploymentStage() }

// Table returns a copy of the server's routes.
func (s *StreamingServer) Table() mcproutes.Table { return slices.Clone(s.plan.table) }

// Metrics returns the API's metrics. Options may be nil. A REST API has no
// DataProcessed, so that one is nil.
func (s *StreamingServer) Metrics(options *awscloudwatch.MetricOptions) Metrics {
	return Metrics{
		Requests:           s.api.MetricCount(options),
		ClientErrors:       s.api.MetricClientError(options),
		ServerErrors:       s.api.MetricServerError(options),
		Latency:            s.api.MetricLatency(options),
		IntegrationLatency: s.api.MetricIntegrationLatency(options),
	}
}
