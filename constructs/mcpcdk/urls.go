package mcpcdk

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsapigatewayv2"
	"github.com/aws/jsii-runtime-go"
	"github.com/mcpfamily/mcpfamily/internal/apimodel"
	"github.com/mcpfamily/mcpfamily/internal/routekey"
	"github.com/mcpfamily/mcpfamily/internal/weburl"
	"github.com/mcpfamily/mcpfamily/mcproutes"
)

var errURLUnknown = errors.New("is nil, and the API's address cannot be known: it is imported by ID alone, has no default stage, " +
	`or has its execute-api endpoint turned off; give the public address, such as "https://mcp.example.com"`)

// publicURL returns the given base URL in canonical form, or else the
// execute-api address of a stage, by default the API's default stage.
func publicURL(given *string, api awsapigatewayv2.IHttpApi, stage awsapigatewayv2.IHttpStage) (string, error) {
	if given != nil {
		if hasToken(*given) {
			return strings.TrimRight(*given, "/"), nil
		}
		base, err := weburl.CanonicalBase(*given)
		if err != nil {
			return "", fmt.Errorf("is %q: %w", *given, err)
		}
		return base, nil
	}
	if stage == nil {
		stage = api.DefaultStage()
	}
	endpoint := apiEndpoint(api)
	if _, defined := api.(awsapigatewayv2.HttpApi); endpoint == nil || (defined && stage == nil) {
		return "", errURLUnknown
	}
	if stage != nil {
		if name := stageName(stage); name != apimodel.DefaultStage {
			endpoint = jsii.String(strings.TrimRight(*endpoint, "/") + "/" + name)
		}
	}
	return publicURL(endpoint, api, stage)
}

// apiEndpoint returns nil where the CDK throws, having no way to be asked first.
func apiEndpoint(api awsapigatewayv2.IHttpApi) (endpoint *string) {
	defer func() { _ = recover() }()
	return api.ApiEndpoint()
}

// stageName prefers the resource's name, since the construct's can be a token
// even for $default.
func stageName(stage awsapigatewayv2.IHttpStage) string {
	if resource, ok := stage.Node().DefaultChild().(awsapigatewayv2.CfnStage); ok {
		if name, known := resource.Stack().Resolve(resource.StageName()).(string); known {
			return name
		}
	}
	return *stage.StageName()
}

// BaseURL returns the public address that every endpoint's URL starts with. It
// panics for an attached API whose address cannot be known.
func (s *Server) BaseURL() *string {
	if s.baseURL == "" {
		s.refuse("BaseURL", "%w", errURLUnknown)
	}
	return jsii.String(s.baseURL)
}

// URL returns the escaped URL of an endpoint of one of the contract's kinds.
// Identifiers may be CDK tokens, whose values must need no escaping. It panics
// if the endpoint is not valid or the family lacks its kind.
func (s *Server) URL(endpoint mcproutes.EndpointPath) *string {
	err := endpoint.Validate()
	var route mcproutes.Route
	if err == nil {
		route, err = s.family.table.Lookup(mcproutes.Selector{Kind: endpoint.Kind, Role: mcproutes.RoleMCP, Method: "POST"})
	}
	if err != nil {
		panic(fmt.Errorf("mcpcdk: %s: URL: %w", pathOf(s), err))
	}
	identifiers := map[string]string{
		mcproutes.ParamClientNamespace: endpoint.ClientNamespace,
		mcproutes.ParamPartnerID:       endpoint.PartnerID,
		mcproutes.ParamAgentID:         endpoint.AgentID,
	}
	maps.DeleteFunc(identifiers, func(_, value string) bool { return value == "" })
	return s.PatternURL(route.Pattern, identifiers)
}

// PatternURL is [Server.URL] for any of the family's patterns, such as
// "/t/{tenant}/mcp", with a value for each of its variables.
func (s *Server) PatternURL(pattern string, identifiers map[string]string) *string {
	fail := func(err error) { panic(fmt.Errorf("mcpcdk: %s: PatternURL(%q): %w", pathOf(s), pattern, err)) }
	if !slices.Contains(s.family.patterns(), pattern) {
		fail(fmt.Errorf("the family has no such pattern; use one of %q", s.family.patterns()))
	}
	unused := maps.Clone(identifiers)
	path := routekey.MustParse("POST " + pattern).Fill(func(variable routekey.Segment) string {
		if err := mcproutes.ValidateIdentifier(variable.Text, identifiers[variable.Text]); err != nil {
			fail(err)
		}
		delete(unused, variable.Text)
		return escapeSegment(identifiers[variable.Text])
	})
	if len(unused) > 0 {
		fail(fmt.Errorf("the pattern has no variable for %q; remove that", slices.Sorted(maps.Keys(unused))))
	}
	return jsii.String(*s.BaseURL() + path)
}

func (f *RouteFamily) patterns() (patterns []string) {
	for _, route := range f.table.Select(mcproutes.Selector{Role: mcproutes.RoleMCP, Method: "POST"}) {
		patterns = append(patterns, route.Pattern)
	}
	return patterns
}
