package mcpcdk

import (
	"errors"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsapigatewayv2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatch"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/mcpfamily/mcpfamily/internal/shared/frontdoor"
	"github.com/mcpfamily/mcpfamily/internal/templates/apicheck"
	"github.com/mcpfamily/mcpfamily/internal/templates/apimodel"
)

// Server is a whole MCP deployment: a [RouteFamily], the API and stage that it
// lives on, and what its function needs to know about them.
type Server struct {
	constructs.Construct
	deployment

	api    awsapigatewayv2.IHttpApi
	stage  awsapigatewayv2.IHttpStage
	family *RouteFamily
}

// NewServer deploys an MCP server around a Lambda function. It makes an HTTP API
// with a throttled, logged $default stage, or attaches to the one in the props.
// It panics on wrong props.
func NewServer(scope constructs.Construct, id *string, props *ServerProps) *Server {
	s := &Server{}
	s.deployment = newDeployment(newHost(s, scope, id, props), props)
	constructs.NewConstruct_Override(s, scope, id)
	var facts *serverFacts
	if props.API == nil {
		facts = s.makeAPI()
	} else {
		facts = s.attach(props)
	}
	s.plan.API = s.api
	// The CDK leaves "Default" out of logical IDs, so a RouteFamily can become a
	// Server of the same name without replacing a route.
	s.family = newRouteFamily(s, jsii.String("Default"), s.plan, facts)
	s.throttleRoles()
	s.equipFunction(s.family.declared, frontdoor.HTTP)
	s.addAlarms(s.family.apiID, s.Metrics, frontdoor.HTTP.MaxTimeout)
	return s
}

func (s *Server) attach(props *ServerProps) *serverFacts {
	s.api, s.stage = props.API, props.Stage
	if s.stage == nil {
		s.stage = s.api.DefaultStage()
	} else if owner := s.stage.Api(); *owner.ApiId() != *s.api.ApiId() {
		s.host.refuse("Stage", "is a stage of %s; give a stage of API, %s", pathOf(owner), pathOf(s.api))
	}
	baseURL, err := publicURL(props.BaseURL, s.api, s.stage)
	facts := &serverFacts{baseURL: baseURL}
	switch {
	case errors.Is(err, errURLUnknown):
		warn(s, apicheck.BaseURL,
			"the function is not told its base URL, and mcpfacade will not start without one: BaseURL %v", err)
	case err != nil:
		s.host.refuse("BaseURL", "%w", err)
	case props.BaseURL == nil:
		facts.inspect = append(facts.inspect, s.warnOfDomain)
	}
	return facts
}

// warnOfDomain runs at synth time, because a domain may be mapped after the server is made.
func (s *Server) warnOfDomain(api *apimodel.API) {
	if len(api.Mappings) > 0 {
		warn(s, apicheck.BaseURL, "the API has a custom domain, but the function is told its execute-api address. "+
			"Clients that call the domain will refuse the metadata; set BaseURL to the domain's address")
	}
}

// API returns the HTTP API, own or attached.
func (s *Server) API() awsapigatewayv2.IHttpApi { return s.api }

// Stage returns the API's stage, or nil for an attached API whose stage is not known.
func (s *Server) Stage() awsapigatewayv2.IHttpStage { return s.stage }

// RouteFamily returns the server's routes.
func (s *Server) RouteFamily() *RouteFamily { return s.family }

// Metrics are an API's CloudWatch metrics. For an attached API they cover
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
