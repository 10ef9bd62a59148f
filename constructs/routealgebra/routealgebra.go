// Package routealgebra is the contract's static AppTheoryMcpRouteAlgebra surface, in the shape of its jsii
// Go binding. Use it only to move a CDK app off that binding, which takes changing an import.
//
// Every function delegates to [mcproutes], which new code should use instead.
// Nothing here starts a Node process. A CDK token is a valid identifier and
// comes through unchanged, so a path built from one resolves to an Fn::Join.
// As in the binding, a nil argument or an invalid value panics, with an error.
package routealgebra

import (
	"fmt"

	"github.com/mcpfamily/mcpfamily/mcproutes"
)

// AppTheoryMcpEndpointPath is [mcproutes.EndpointPath]. An identifier that the
// kind does not have is nil.
type AppTheoryMcpEndpointPath struct {
	Kind            *string
	ClientNamespace *string
	PartnerId       *string
	AgentId         *string
}

// AppTheoryMcpEndpointTemplate is [mcproutes.EndpointTemplate].
type AppTheoryMcpEndpointTemplate struct {
	Kind                  *string
	McpPattern            *string
	ProtectedResourcePath *string
}

// AppTheoryMcpOAuthFacadeTemplate is [mcproutes.OAuthFacadeTemplate].
type AppTheoryMcpOAuthFacadeTemplate struct {
	Kind             *string
	AuthorizePattern *string
	TokenPattern     *string
}

// AppTheoryMcpOAuthDiscoveryTemplate is [mcproutes.OAuthDiscoveryTemplate].
type AppTheoryMcpOAuthDiscoveryTemplate struct {
	Kind             *string
	CanonicalPattern *string
	SuffixPattern    *string
}

func endpointOf(endpoint *AppTheoryMcpEndpointPath) mcproutes.EndpointPath {
	e := required("endpoint", endpoint)
	return mcproutes.EndpointPath{
		Kind:            mcproutes.EndpointKind(required("endpoint.Kind", e.Kind)),
		ClientNamespace: required("endpoint.ClientNamespace", e.ClientNamespace),
		PartnerID:       orEmpty(e.PartnerId),
		AgentID:         orEmpty(e.AgentId),
	}
}

func required[T any](name string, value *T) T {
	if value == nil {
		panic(fmt.Errorf("routealgebra: %s is nil; give it a value", name))
	}
	return *value
}

func must[T any](value T, err error) *T {
	if err != nil {
		panic(err)
	}
	return &value
}

func orEmpty(s *string) string {
	if s == nil {
		return ""
	}
	return *s
}

func orNil(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}

func convertAll[From, To any](templates []From, convert func(From) *To) *[]*To {
	converted := make([]*To, len(templates))
	for i, template := range templates {
		converted[i] = convert(template)
	}
	return &converted
}
