package mcpcdk

import (
	"cmp"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsapigatewayv2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslogs"
	"github.com/aws/jsii-runtime-go"
)

var defaultThrottle = Throttle{Rate: 100, Burst: 200}

// retentions are the periods that CloudWatch Logs offers.
var retentions = []awslogs.RetentionDays{
	awslogs.RetentionDays_ONE_DAY, awslogs.RetentionDays_THREE_DAYS, awslogs.RetentionDays_FIVE_DAYS,
	awslogs.RetentionDays_ONE_WEEK, awslogs.RetentionDays_TWO_WEEKS, awslogs.RetentionDays_ONE_MONTH,
	awslogs.RetentionDays_TWO_MONTHS, awslogs.RetentionDays_THREE_MONTHS, awslogs.RetentionDays_FOUR_MONTHS,
	awslogs.RetentionDays_FIVE_MONTHS, awslogs.RetentionDays_SIX_MONTHS, awslogs.RetentionDays_ONE_YEAR,
	awslogs.RetentionDays_THIRTEEN_MONTHS, awslogs.RetentionDays_EIGHTEEN_MONTHS, awslogs.RetentionDays_TWO_YEARS,
	awslogs.RetentionDays_THREE_YEARS, awslogs.RetentionDays_FIVE_YEARS, awslogs.RetentionDays_SIX_YEARS,
	awslogs.RetentionDays_SEVEN_YEARS, awslogs.RetentionDays_EIGHT_YEARS, awslogs.RetentionDays_NINE_YEARS,
	awslogs.RetentionDays_TEN_YEARS, awslogs.RetentionDays_INFINITE,
}

// accessLogFormat has nothing that a caller writes. Queries and headers carry
// codes and tokens, and a path could break out of its JSON string.
const accessLogFormat = `{"requestId":"$context.requestId","time":"$context.requestTime",` +
	`"ip":"$context.identity.sourceIp",` +
	`"routeKey":"$context.routeKey","status":"$context.status","bytes":"$context.responseLength",` +
	`"latencyMs":"$context.responseLatency","integrationLatencyMs":"$context.integrationLatency",` +
	`"integrationError":"$context.integrationErrorMessage","gatewayError":"$context.error.responseType"}`

// restAccessLogFormat has the same fields, from a REST API's variables.
var restAccessLogFormat = strings.NewReplacer(
	"$context.routeKey", "$context.httpMethod $context.resourcePath",
	"$context.integrationErrorMessage", "$context.integration.error",
).Replace(accessLogFormat)

// makeAPI uses the construct IDs of AppTheoryMcpServer, so that a team which
// moves from it keeps its API, stage and domain.
func (s *Server) makeAPI() *serverFacts {
	props := s.props
	apiProps := &awsapigatewayv2.HttpApiProps{
		ApiName:            s.apiName(),
		CreateDefaultStage: jsii.Bool(false),
	}
	if props.Domain != nil {
		// A second address would be a second identity for every resource.
		apiProps.DisableExecuteApiEndpoint = jsii.Bool(true)
	}
	s.api = awsapigatewayv2.NewHttpApi(s, jsii.String("Api"), apiProps)

	s.makeAccessLogs(s.api.ApiId())
	throttle := cmp.Or(props.Throttle, &defaultThrottle)
	s.stage = awsapigatewayv2.NewHttpStage(s, jsii.String("Stage"), &awsapigatewayv2.HttpStageProps{
		HttpApi:    s.api,
		AutoDeploy: jsii.Bool(true),
		Throttle: &awsapigatewayv2.ThrottleSettings{
			RateLimit:  jsii.Number(throttle.Rate),
			BurstLimit: jsii.Number(throttle.Burst),
		},
	})
	resource := defaultChild[awsapigatewayv2.CfnStage](s.stage)
	resource.SetAccessLogSettings(&awsapigatewayv2.CfnStage_AccessLogSettingsProperty{
		DestinationArn: s.accessLogs.LogGroupArn(),
		Format:         jsii.String(accessLogFormat),
	})

	if props.Domain == nil {
		return &serverFacts{baseURL: *s.api.ApiEndpoint()}
	}
	s.domain = s.host.makeDomain(props.Domain, s.domainName)
	awsapigatewayv2.NewApiMapping(s, jsii.String("ApiMapping"), &awsapigatewayv2.ApiMappingProps{
		Api: s.api, DomainName: s.domain, Stage: s.stage,
	})
	return &serverFacts{baseURL: "https://" + s.domainName}
}

// stageResource is nil for a stage that is imported or not known.
func (s *Server) stageResource() (stage awsapigatewayv2.CfnStage) {
	if s.stage != nil {
		stage, _ = s.stage.Node().DefaultChild().(awsapigatewayv2.CfnStage)
	}
	return stage
}

func (s *Server) throttleRoles() {
	stage, throttles := s.stageResource(), s.props.RoleThrottles
	// The broker's limits apply only where the stage can be given them.
	if s.plan.Family.Broker && stage != nil && pathOf(stage.Stack()) == pathOf(s.host.stack) {
		throttles = s.roleThrottles()
	}
	if len(throttles) == 0 {
		return
	}
	const fix = "create the server in the stage's stack, or set the stage's RouteSettings there in a later deployment, " +
		"once the routes exist"
	if stage == nil {
		s.host.refuse("RoleThrottles", "is set, but limits are settings of the stage, "+
			"and the attached API's is imported or not known; give it as Stage, %s", fix)
	}
	if stagePath := pathOf(stage.Stack()); stagePath != pathOf(s.host.stack) {
		s.host.refuse("RoleThrottles", "is set, but the stage is in the stack %s and would have to depend on routes in %s, "+
			"which already depends on it; %s", stagePath, pathOf(s.host.stack), fix)
	}
	for _, route := range s.family.table {
		throttle, ok := throttles[route.Role]
		if !ok {
			continue
		}
		// An override of one key keeps the stage's other route settings.
		stage.AddPropertyOverride(jsii.String("RouteSettings."+strings.ReplaceAll(route.Key(), ".", `\.`)),
			map[string]any{"ThrottlingRateLimit": throttle.Rate, "ThrottlingBurstLimit": throttle.Burst})
		// API Gateway refuses settings for a route that does not exist yet.
		stage.Node().AddDependency(s.family.routes[route])
	}
}
