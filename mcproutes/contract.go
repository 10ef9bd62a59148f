package mcproutes

// ContractVersion names the route algebra that this package implements.
const ContractVersion = "m17.mcp-route-algebra/v1"

// The names of the variables in the MCP patterns.
const (
	ParamClientNamespace = "client_namespace"
	ParamPartnerID       = "partner_id"
	ParamAgentID         = "agent_id"
)

// The well-known prefixes of protected-resource metadata (RFC 9728) and of
// authorization-server metadata (RFC 8414).
const (
	ProtectedResourcePrefix   = "/.well-known/oauth-protected-resource"
	AuthorizationServerPrefix = "/.well-known/oauth-authorization-server"
)

// DefaultCallbackPath is the broker's redirect path, which is registered at providers.
// It is from the contract's second version, which changes nothing in the first.
const DefaultCallbackPath = "/_oauth/mcp/callback"

// OpenIDConfigurationPath is where an OpenID provider has its metadata, under its
// issuer. It is not part of the contract and no family serves it, but clients try it.
const OpenIDConfigurationPath = "/.well-known/openid-configuration"

// EndpointKind names the pattern that an MCP endpoint follows.
type EndpointKind string

// The contract's four kinds, in contract order.
const (
	EndpointKindNamespace        EndpointKind = "namespace"
	EndpointKindPartnerNamespace EndpointKind = "partner_namespace"
	EndpointKindAgent            EndpointKind = "agent"
	EndpointKindPartnerAgent     EndpointKind = "partner_agent"
)

// EndpointKindCustom marks the routes of a pattern from [Family.Patterns]. It
// is not part of the contract, and an [EndpointPath] cannot have it.
const EndpointKindCustom EndpointKind = "custom"

const (
	partnersInfix = "/partners/"
	agentsInfix   = "/agents/"
	mcpSuffix     = "/mcp"

	namespacePart = "/{" + ParamClientNamespace + "}"
	partnerPart   = partnersInfix + "{" + ParamPartnerID + "}"
	agentPart     = agentsInfix + "{" + ParamAgentID + "}"
)

// The MCP pattern of each kind:
//
//	/{client_namespace}/mcp
//	/{client_namespace}/partners/{partner_id}/mcp
//	/{client_namespace}/agents/{agent_id}/mcp
//	/{client_namespace}/partners/{partner_id}/agents/{agent_id}/mcp
const (
	NamespaceMCPPattern        = namespacePart + mcpSuffix
	PartnerNamespaceMCPPattern = namespacePart + partnerPart + mcpSuffix
	AgentMCPPattern            = namespacePart + agentPart + mcpSuffix
	PartnerAgentMCPPattern     = namespacePart + partnerPart + agentPart + mcpSuffix
)

type kindPattern struct {
	kind    EndpointKind
	pattern string
}

var contractPatterns = [...]kindPattern{
	{EndpointKindNamespace, NamespaceMCPPattern},
	{EndpointKindPartnerNamespace, PartnerNamespaceMCPPattern},
	{EndpointKindAgent, AgentMCPPattern},
	{EndpointKindPartnerAgent, PartnerAgentMCPPattern},
}

// EndpointTemplate is a kind's MCP pattern with its protected-resource pattern.
type EndpointTemplate struct {
	Kind                  EndpointKind
	MCPPattern            string
	ProtectedResourcePath string
}

// OAuthFacadeTemplate is a kind's authorize and token patterns.
type OAuthFacadeTemplate struct {
	Kind             EndpointKind
	AuthorizePattern string
	TokenPattern     string
}

// OAuthDiscoveryTemplate is a kind's two authorization-server metadata patterns.
type OAuthDiscoveryTemplate struct {
	Kind             EndpointKind
	CanonicalPattern string
	SuffixPattern    string
}

// SupportedEndpointTemplates returns a fresh slice with each kind's MCP and
// protected-resource patterns, in contract order.
func SupportedEndpointTemplates() []EndpointTemplate {
	return forEachKind(func(kind EndpointKind, pattern string) EndpointTemplate {
		return EndpointTemplate{kind, pattern, ProtectedResourcePathForResourcePath(pattern)}
	})
}

// SupportedOAuthFacadeTemplates returns a fresh slice with each kind's
// authorize and token patterns, in contract order.
func SupportedOAuthFacadeTemplates() []OAuthFacadeTemplate {
	return forEachKind(func(kind EndpointKind, pattern string) OAuthFacadeTemplate {
		return OAuthFacadeTemplate{
			kind,
			AuthorizationAuthorizePathForResourcePath(pattern),
			AuthorizationTokenPathForResourcePath(pattern),
		}
	})
}

// SupportedOAuthDiscoveryTemplates returns a fresh slice with each kind's
// discovery patterns, in contract order.
func SupportedOAuthDiscoveryTemplates() []OAuthDiscoveryTemplate {
	return forEachKind(func(kind EndpointKind, pattern string) OAuthDiscoveryTemplate {
		return OAuthDiscoveryTemplate{
			kind,
			AuthorizationServerPathForResourcePath(pattern),
			AuthorizationServerSuffixPathForResourcePath(pattern),
		}
	})
}

func forEachKind[T any](build func(EndpointKind, string) T) []T {
	templates := make([]T, len(contractPatterns))
	for i, p := range contractPatterns {
		templates[i] = build(p.kind, p.pattern)
	}
	return templates
}
