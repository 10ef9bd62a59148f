package mcpcdk

import (
	"cmp"
	"fmt"
	"maps"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsapigatewayv2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslogs"
	"github.com/aws/jsii-runtime-go"
	"github.com/mcpfamily/mcpfamily/mcproutes"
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

// makeAPI uses the construct IDs of AppTheoryMcpServer, so that a team which
// moves from it keeps its API, stage and domain.
func (s *Server) makeAPI(props *ServerProps, domainName string) *serverFacts {
	defaultName := fmt.Sprintf("%.128s", strings.ReplaceAll(s.host.path, "/", "-"))
	apiProps := &awsapigatewayv2.HttpApiProps{
		ApiName:            cmp.Or(props.APIName, &defaultName),
		CreateDefaultStage: jsii.Bool(false),
	}
	if props.Domain != nil {
		// A second address would be a second identity for every resource.
		apiProps.DisableExecuteApiEndpoint = jsii.Bool(true)
	}
	s.api = awsapigatewayv2.NewHttpApi(s, jsii.String("Api"), apiProps)

	// The API's ID in the name lets a stack be made again beside its retained logs.
	s.accessLogs = awslogs.NewLogGroup(s, jsii.String("AccessLogs"), &awslogs.LogGroupProps{
		LogGroupName: jsii.String("/aws/vendedlogs/apigateway/" + *s.api.ApiId()),
		Retention:    cmp.Or(props.AccessLogRetention, awslogs.RetentionDays_ONE_MONTH),
	})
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
	s.domain = s.host.makeDomain(props.Domain, domainName)
	awsapigatewayv2.NewApiMapping(s, jsii.String("ApiMapping"), &awsapigatewayv2.ApiMappingProps{
		Api: s.api, DomainName: s.domain, Stage: s.stage,
	})
	return &serverFacts{baseURL: "https://" + domainName}
}

// roleThrottles adds the broker's limits to the user's, where the stage can be given them.
func (s *Server) roleThrottles(props *ServerProps) map[mcproutes.Role]Throttle {
	if !s.family.family.Broker {
		return props.RoleThrottles
	}
	if stage := s.stageResource(); stage == nil || pathOf(stage.Stack()) != pathOf(s.host.stack) {
		return props.RoleThrottles
	}
	throttles := maps.Clone(loginThrottles)
	if limit := props.Throttle; limit != nil {
		for role, t := range throttles {
			throttles[role] = Throttle{min(t.Rate, limit.Rate), min(t.Burst, limit.Burst)}
		}
	}
	maps.Copy(throttles, props.RoleThrottles)
	return throttles
}

// stageResource is nil for a stage that is imported or not known.
func (s *Server) stageResource() (stage awsapigatewayv2.CfnStage) {
	if s.stage != nil {
		stage, _ = s.stage.Node().DefaultChild().(awsapigatewayv2.CfnStage)
	}
	return stage
}

func (s *Server) throttleRoles(throttles map[mcproutes.Role]Throttle) {
	if len(throttles) == 0 {
		return
	}
	const fix = "create the server in the stage's stack, or set the stage's RouteSettings there in a later deployment, " +
		"once the routes exist"
	stage := s.stageResource()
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
