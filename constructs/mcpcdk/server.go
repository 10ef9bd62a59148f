package mcpcdk

import (
	"cmp"
	"errors"
	"maps"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsapigatewayv2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatch"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsdynamodb"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslogs"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"
	"github.com/mcpfamily/mcpfamily/internal/apicheck"
	"github.com/mcpfamily/mcpfamily/internal/apimodel"
	"github.com/mcpfamily/mcpfamily/internal/deployenv"
	"github.com/mcpfamily/mcpfamily/mcproutes"
)

// Server is a whole MCP deployment: a [RouteFamily], the API and stage that it
// lives on, and what its function needs to know about them.
type Server struct {
	constructs.Construct

	host         host
	api          awsapigatewayv2.IHttpApi
	stage        awsapigatewayv2.IHttpStage
	domain       awsapigatewayv2.DomainName
	accessLogs   awslogs.LogGroup
	sessionTable awsdynamodb.Table
	broker       *Broker
	family       *RouteFamily
	urls         endpointURLs
	environment  variables
}

// NewServer deploys an MCP server around a Lambda function. It makes an HTTP API
// with a throttled, logged $default stage, or attaches to the one in the props.
// It panics on wrong props.
func NewServer(scope constructs.Construct, id *string, props *ServerProps) *Server {
	r := newRefuser(scope, id, props)
	stack := r.stackOf(scope)
	props.check(r)
	p := newPlan(r, stack, props.familyProps())
	props.checkRoleThrottles(r, p.table)
	origins := props.canonicalOrigins(r)
	domainName := props.Domain.check(r, stack)
	props.Sessions.check(r)

	s := &Server{}
	s.host = host{refuser: r, scope: s, stack: stack}
	constructs.NewConstruct_Override(s, scope, id)
	var facts *serverFacts
	if props.API == nil {
		facts = s.makeAPI(props, domainName)
	} else {
		facts = s.attach(props)
	}
	p.API = s.api
	// The CDK leaves "Default" out of logical IDs, so a RouteFamily can become a
	// Server of the same name without replacing a route.
	s.family = newRouteFamily(s, jsii.String("Default"), p, facts)
	s.throttleRoles(s.roleThrottles(props))
	s.urls = s.host.urls(facts.baseURL, p.table)

	told := familyVariables(s.family.familyText, p.table, facts.baseURL)
	if len(origins) > 0 {
		told[deployenv.AllowedOrigins] = jsii.String(strings.Join(origins, ","))
	}
	if props.Sessions != nil {
		var ofTable variables
		s.sessionTable, ofTable = s.host.makeSessionTable(props.Sessions, props.Handler)
		maps.Copy(told, ofTable)
	}
	if p.Family.Broker {
		maps.Copy(told, s.addBroker(cmp.Or(props.Broker, &BrokerOptions{}), props.Handler, facts))
	}
	s.environment = s.host.tellFunction(props.Handler, props.EnvironmentPrefix, told)
	s.urls.addOutputs()
	return s
}

func (s *Server) addBroker(options *BrokerOptions, function awslambda.IFunction, facts *serverFacts) (told variables) {
	callback, _ := s.family.table.Lookup(mcproutes.Selector{Role: mcproutes.RoleCallback}) // the family has a broker
	s.broker, told = s.host.makeBroker(options, function, *s.urls.baseURL()+callback.Path)
	s.family.brokerKeys = defaultChild[awscdk.CfnResource](s.broker.Keys)
	if options.UserPool != nil {
		facts.inspect = append(facts.inspect, func(*apimodel.API) { s.host.warnOfPoolWithoutDomain(options.UserPool) })
	}
	return told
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

// BaseURL returns the public address that every endpoint's URL starts with. It
// panics for an attached API whose address cannot be known.
func (s *Server) BaseURL() *string { return s.urls.baseURL() }

// URL returns the escaped URL of an endpoint of one of the contract's kinds.
// Identifiers may be CDK tokens, whose values must need no escaping. It panics
// if the endpoint is not valid or the family lacks its kind.
func (s *Server) URL(endpoint mcproutes.EndpointPath) *string { return s.urls.ofEndpoint(endpoint) }

// PatternURL is [Server.URL] for any of the family's patterns, such as
// "/t/{tenant}/mcp", with a value for each of its variables.
func (s *Server) PatternURL(pattern string, identifiers map[string]string) *string {
	return s.urls.ofPattern(pattern, identifiers)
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

// Broker returns what was made for the broker, or nil without [ServerProps.Broker].
func (s *Server) Broker() *Broker { return s.broker }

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
