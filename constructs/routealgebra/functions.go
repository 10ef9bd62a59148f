package routealgebra

import "github.com/mcpfamily/mcpfamily/mcproutes"

// AppTheoryMcpRouteAlgebra_ProtectedResourcePathForResourcePath is [mcproutes.ProtectedResourcePathForResourcePath].
func AppTheoryMcpRouteAlgebra_ProtectedResourcePathForResourcePath(resourcePath *string) *string {
	return new(mcproutes.ProtectedResourcePathForResourcePath(required("resourcePath", resourcePath)))
}

// AppTheoryMcpRouteAlgebra_AuthorizationServerPathForResourcePath is
// [mcproutes.AuthorizationServerPathForResourcePath].
func AppTheoryMcpRouteAlgebra_AuthorizationServerPathForResourcePath(resourcePath *string) *string {
	return new(mcproutes.AuthorizationServerPathForResourcePath(required("resourcePath", resourcePath)))
}

// AppTheoryMcpRouteAlgebra_AuthorizationAuthorizePathForResourcePath is
// [mcproutes.AuthorizationAuthorizePathForResourcePath].
func AppTheoryMcpRouteAlgebra_AuthorizationAuthorizePathForResourcePath(resourcePath *string) *string {
	return new(mcproutes.AuthorizationAuthorizePathForResourcePath(required("resourcePath", resourcePath)))
}

// AppTheoryMcpRouteAlgebra_AuthorizationTokenPathForResourcePath is [mcproutes.AuthorizationTokenPathForResourcePath].
func AppTheoryMcpRouteAlgebra_AuthorizationTokenPathForResourcePath(resourcePath *string) *string {
	return new(mcproutes.AuthorizationTokenPathForResourcePath(required("resourcePath", resourcePath)))
}

// AppTheoryMcpRouteAlgebra_AuthorizationServerSuffixPathForResourcePath is
// [mcproutes.AuthorizationServerSuffixPathForResourcePath].
func AppTheoryMcpRouteAlgebra_AuthorizationServerSuffixPathForResourcePath(resourcePath *string) *string {
	return new(mcproutes.AuthorizationServerSuffixPathForResourcePath(required("resourcePath", resourcePath)))
}

// AppTheoryMcpRouteAlgebra_ProtectedResourcePathFromMcpPath is [mcproutes.ProtectedResourcePathFromMCPPath].
func AppTheoryMcpRouteAlgebra_ProtectedResourcePathFromMcpPath(mcpPath *string) *string {
	return new(mcproutes.ProtectedResourcePathFromMCPPath(required("mcpPath", mcpPath)))
}

// AppTheoryMcpRouteAlgebra_ResourcePathFromProtectedResourcePath is [mcproutes.ResourcePathFromProtectedResourcePath].
func AppTheoryMcpRouteAlgebra_ResourcePathFromProtectedResourcePath(protectedResourcePath *string) *string {
	return must(mcproutes.ResourcePathFromProtectedResourcePath(required("protectedResourcePath", protectedResourcePath)))
}

// AppTheoryMcpRouteAlgebra_SupportedEndpointTemplates is [mcproutes.SupportedEndpointTemplates].
func AppTheoryMcpRouteAlgebra_SupportedEndpointTemplates() *[]*AppTheoryMcpEndpointTemplate {
	return convertAll(mcproutes.SupportedEndpointTemplates(),
		func(t mcproutes.EndpointTemplate) *AppTheoryMcpEndpointTemplate {
			return &AppTheoryMcpEndpointTemplate{new(string(t.Kind)), &t.MCPPattern, &t.ProtectedResourcePath}
		})
}

// AppTheoryMcpRouteAlgebra_SupportedOAuthFacadeTemplates is [mcproutes.SupportedOAuthFacadeTemplates].
func AppTheoryMcpRouteAlgebra_SupportedOAuthFacadeTemplates() *[]*AppTheoryMcpOAuthFacadeTemplate {
	return convertAll(mcproutes.SupportedOAuthFacadeTemplates(),
		func(t mcproutes.OAuthFacadeTemplate) *AppTheoryMcpOAuthFacadeTemplate {
			return &AppTheoryMcpOAuthFacadeTemplate{new(string(t.Kind)), &t.AuthorizePattern, &t.TokenPattern}
		})
}

// AppTheoryMcpRouteAlgebra_SupportedOAuthDiscoveryTemplates is [mcproutes.SupportedOAuthDiscoveryTemplates].
func AppTheoryMcpRouteAlgebra_SupportedOAuthDiscoveryTemplates() *[]*AppTheoryMcpOAuthDiscoveryTemplate {
	return convertAll(mcproutes.SupportedOAuthDiscoveryTemplates(),
		func(t mcproutes.OAuthDiscoveryTemplate) *AppTheoryMcpOAuthDiscoveryTemplate {
			return &AppTheoryMcpOAuthDiscoveryTemplate{new(string(t.Kind)), &t.CanonicalPattern, &t.SuffixPattern}
		})
}

// AppTheoryMcpRouteAlgebra_ParseMcpPath is [mcproutes.ParseMCPPath].
func AppTheoryMcpRouteAlgebra_ParseMcpPath(rawPath *string) *AppTheoryMcpEndpointPath {
	e := must(mcproutes.ParseMCPPath(required("rawPath", rawPath)))
	return &AppTheoryMcpEndpointPath{new(string(e.Kind)), &e.ClientNamespace, orNil(e.PartnerID), orNil(e.AgentID)}
}

// AppTheoryMcpRouteAlgebra_ValidateEndpointPath is [mcproutes.EndpointPath.Validate].
func AppTheoryMcpRouteAlgebra_ValidateEndpointPath(endpoint *AppTheoryMcpEndpointPath) {
	must(endpoint, endpointOf(endpoint).Validate())
}

// AppTheoryMcpRouteAlgebra_McpPath is [mcproutes.EndpointPath.MCPPath].
func AppTheoryMcpRouteAlgebra_McpPath(endpoint *AppTheoryMcpEndpointPath) *string {
	return must(endpointOf(endpoint).MCPPath())
}

// AppTheoryMcpRouteAlgebra_ProtectedResourcePath is [mcproutes.EndpointPath.ProtectedResourcePath].
func AppTheoryMcpRouteAlgebra_ProtectedResourcePath(endpoint *AppTheoryMcpEndpointPath) *string {
	return must(endpointOf(endpoint).ProtectedResourcePath())
}

// AppTheoryMcpRouteAlgebra_OauthAuthorizationServerPath is [mcproutes.EndpointPath.OAuthAuthorizationServerPath].
func AppTheoryMcpRouteAlgebra_OauthAuthorizationServerPath(endpoint *AppTheoryMcpEndpointPath) *string {
	return must(endpointOf(endpoint).OAuthAuthorizationServerPath())
}

// AppTheoryMcpRouteAlgebra_OauthAuthorizePath is [mcproutes.EndpointPath.OAuthAuthorizePath].
func AppTheoryMcpRouteAlgebra_OauthAuthorizePath(endpoint *AppTheoryMcpEndpointPath) *string {
	return must(endpointOf(endpoint).OAuthAuthorizePath())
}

// AppTheoryMcpRouteAlgebra_OauthTokenPath is [mcproutes.EndpointPath.OAuthTokenPath].
func AppTheoryMcpRouteAlgebra_OauthTokenPath(endpoint *AppTheoryMcpEndpointPath) *string {
	return must(endpointOf(endpoint).OAuthTokenPath())
}

// AppTheoryMcpRouteAlgebra_OauthAuthorizationServerSuffixPath is
// [mcproutes.EndpointPath.OAuthAuthorizationServerSuffixPath].
func AppTheoryMcpRouteAlgebra_OauthAuthorizationServerSuffixPath(endpoint *AppTheoryMcpEndpointPath) *string {
	return must(endpointOf(endpoint).OAuthAuthorizationServerSuffixPath())
}
