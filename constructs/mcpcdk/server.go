package mcpcdk

import (
	"errors"
	"maps"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsapigatewayv2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatch"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsdynamodb"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslogs"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"
	"github.com/mcpfamily/mcpfamily/internal/apimodel"
	"github.com/mcpfamily/mcpfamily/internal/deployenv"
	"github.com/mcpfamily/mcpfamily/internal/routekey"
	"github.com/mcpfamily/mcpfamily/internal/weburl"
	"github.com/mcpfamily/mcpfamily/mcproutes"
)

// Server is a whole MCP deployment: a [RouteFamily], the API and stage that it
// lives on, and what its function needs to know about them.
type Server struct {
	constructs.Construct
	refuser

	stack        awscdk.Stack
	api          awsapigatewayv2.IHttpApi
	stage        awsapigatewayv2.IHttpStage
	domain       awsapigatewayv2.DomainName
	accessLogs   awslogs.LogGroup
	sessionTable awsdynamodb.Table
	family       *RouteFamily
	baseURL      string // empty when it cannot be known
	environment  map[string]*string
}

// NewServer deploys an MCP server around a Lambda function. It makes an HTTP API
// with a throttled, logged $default stage, or attaches to the one in the props.
// It panics on wrong props.
func NewServer(scope constructs.Construct, id *string, props *ServerProps) *Server {
	s := &Server{refuser: newRefuser(scope, id, props)}
	s.stack = awscdk.Stack_Of(scope)
	props.check(s.refuser)
	p := newPlan(s.refuser, s.stack, props.familyProps())
	props.checkRoleThrottles(s.refuser, p.table)
	origins := props.canonicalOrigins(s.refuser)
	domainName := props.Domain.check(s.refuser, s.stack)
	props.Sessions.check(s.refuser)

	constructs.NewConstruct_Override(s, scope, id)
	var adjust adjustment
	if props.API == nil {
		s.makeAPI(props, domainName)
	} else {
		adjust = s.attach(props)
	}
	p.API = s.api
	// The CDK leaves "Default" out of logical IDs, so a RouteFamily can become a
	// Server of the same name without replacing a route.
	s.family = newRouteFamily(s, jsii.String("Default"), p, adjust)
	s.throttleRoles(props.RoleThrottles)

	variables := s.family.environment(s.baseURL)
	if len(origins) > 0 {
		variables[deployenv.AllowedOrigins] = jsii.String(strings.Join(origins, ","))
	}
	if props.Sessions != nil {
		maps.Copy(variables, s.makeSessionTable(props.Sessions, props.Handler))
	}
	s.tellFunction(props, variables)
	s.addOutputs()
	return s
}

func (s *Server) attach(props *ServerProps) adjustment {
	s.api, s.stage = props.API, props.Stage
	if s.stage == nil {
		s.stage = s.api.DefaultStage()
	} else if owner := s.stage.Api(); *owner.ApiId() != *s.api.ApiId() {
		s.refuse("Stage", "is a stage of %s; give a stage of API, %s", pathOf(owner), pathOf(s.api))
	}
	var err error
	if s.baseURL, err = publicURL(props.BaseURL, s.api, s.stage); errors.Is(err, errURLUnknown) {
		warn(s, "base-url", "the function is not told its base URL, and mcpfacade will not start without one: BaseURL %v", err)
	} else if err != nil {
		s.refuse("BaseURL", "%w", err)
	}
	given := props.BaseURL != nil
	return func(api *apimodel.API) {
		if !given && s.baseURL != "" && len(api.Mappings) > 0 {
			warn(s, "base-url", "the API has a custom domain, but the function is told its execute-api address. "+
				"Clients that call the domain will refuse the metadata; set BaseURL to the domain's address")
		}
		// The address that clients are given decides, whatever stands behind it.
		if _, path := weburl.Split(s.baseURL); given && !hasToken(s.baseURL) {
			api.Mappings = []apimodel.Mapping{{BasePath: strings.TrimPrefix(path, "/")}}
		}
	}
}

func (s *Server) addOutputs() {
	if s.baseURL == "" {
		return
	}
	for _, route := range s.family.table.Select(mcproutes.Selector{Role: mcproutes.RoleMCP, Method: "POST"}) {
		id := constructID("Endpoint " + routekey.MustParse(route.Key()).PathShape())
		awscdk.NewCfnOutput(s, id, &awscdk.CfnOutputProps{
			Value:       jsii.String(s.baseURL + route.Pattern),
			Description: jsii.String("MCP endpoint pattern (" + string(route.Kind) + ")"),
		})
	}
}

// API returns the HTTP API, own or attached.
func (s *Server) API() awsapigatewayv2.IHttpApi { return s.api }

// Stage returns the API's stage, or nil for an attached API whose stage is not known.
func (s *Server) Stage() awsapigatewayv2.IHttpStage { return s.stage }

// Domain returns the custom domain, or nil without [ServerProps.Domain].
func (s *Server) Domain() awsapigatewayv2.DomainName { return s.domain }

// AccessLogs returns the access log group, or nil for an attached API.
func (s *Server) AccessLogs() awslogs.LogGroup { return s.accessLogs }

// SessionTable returns the session table, or nil without [ServerProps.Sessions].
func (s *Server) SessionTable() awsdynamodb.Table { return s.sessionTable }

// RouteFamily returns the server's routes.
func (s *Server) RouteFamily() *RouteFamily { return s.family }

// Environment returns a copy of the variables that describe this server, prefix
// included. The server sets them itself, except on an imported function.
func (s *Server) Environment() map[string]*string { return maps.Clone(s.environment) }

// Metrics are an HTTP API's CloudWatch metrics. For an attached API they cover
// its other routes too.
type Metrics struct {
	Requests           awscloudwatch.Metric
	ClientErrors       awscloudwatch.Metric // 4xx, the 401 that starts each login included
	ServerErrors       awscloudwatch.Metric // 5xx
	Latency            awscloudwatch.Metric
	IntegrationLatency awscloudwatch.Metric
	DataProcessed      awscloudwatch.Metric
}

// Metrics returns the API's metrics. Options may be nil.
func (s *Server) Metrics(options *awscloudwatch.MetricOptions) Metrics {
	return Metrics{
		Requests:           s.api.MetricCount(options),
		ClientErrors:       s.api.MetricClientError(options),
		ServerErrors:       s.api.MetricServerError(options),
		Latency:            s.api.MetricLatency(options),
		IntegrationLatency: s.api.MetricIntegrationLatency(options),
		DataProcessed:      s.api.MetricDataProcessed(options),
	}
}
