package routealgebra

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/mcpfamily/mcpfamily/mcproutes"
)

func TestEachFunctionGivesItsOwnValue(t *testing.T) {
	const resource, server = "/.well-known/oauth-protected-resource", "/.well-known/oauth-authorization-server"
	const path, agent = "/a/partners/p/agents/b/mcp", "/{client_namespace}/agents/{agent_id}/mcp"
	messy := new(" /" + path + "/")
	e := AppTheoryMcpRouteAlgebra_ParseMcpPath(messy)
	endpoints := (*AppTheoryMcpRouteAlgebra_SupportedEndpointTemplates())[2]
	facade := (*AppTheoryMcpRouteAlgebra_SupportedOAuthFacadeTemplates())[2]
	discovery := (*AppTheoryMcpRouteAlgebra_SupportedOAuthDiscoveryTemplates())[2]
	for want, gots := range map[string][]*string{
		"m17.mcp-route-algebra/v1": {AppTheoryMcpRouteAlgebra_CONTRACT_VERSION()},
		"client_namespace":         {AppTheoryMcpRouteAlgebra_PARAM_CLIENT_NAMESPACE()},
		"partner_id":               {AppTheoryMcpRouteAlgebra_PARAM_PARTNER_ID()},
		"agent_id":                 {AppTheoryMcpRouteAlgebra_PARAM_AGENT_ID()},
		resource:                   {AppTheoryMcpRouteAlgebra_PROTECTED_RESOURCE_PREFIX()},
		server:                     {AppTheoryMcpRouteAlgebra_AUTHORIZATION_SERVER_PREFIX()},
		"namespace":                {AppTheoryMcpRouteAlgebra_ENDPOINT_KIND_NAMESPACE()},
		"partner_namespace":        {AppTheoryMcpRouteAlgebra_ENDPOINT_KIND_PARTNER_NAMESPACE()},
		"agent": {
			AppTheoryMcpRouteAlgebra_ENDPOINT_KIND_AGENT(), endpoints.Kind, facade.Kind, discovery.Kind,
		},
		"partner_agent": {AppTheoryMcpRouteAlgebra_ENDPOINT_KIND_PARTNER_AGENT(), e.Kind},

		"/{client_namespace}/mcp": {AppTheoryMcpRouteAlgebra_NAMESPACE_MCP_PATTERN()},
		"/{client_namespace}/partners/{partner_id}/mcp": {
			AppTheoryMcpRouteAlgebra_PARTNER_NAMESPACE_MCP_PATTERN(),
		},
		"/{client_namespace}/partners/{partner_id}/agents/{agent_id}/mcp": {
			AppTheoryMcpRouteAlgebra_PARTNER_AGENT_MCP_PATTERN(),
		},

		agent:                         {AppTheoryMcpRouteAlgebra_AGENT_MCP_PATTERN(), endpoints.McpPattern},
		resource + agent:              {endpoints.ProtectedResourcePath},
		server + agent:                {discovery.CanonicalPattern},
		agent + server:                {discovery.SuffixPattern},
		server + agent + "/authorize": {facade.AuthorizePattern},
		server + agent + "/token":     {facade.TokenPattern},

		path: {
			AppTheoryMcpRouteAlgebra_McpPath(e),
			AppTheoryMcpRouteAlgebra_ResourcePathFromProtectedResourcePath(new(resource + path)),
		},
		resource + path: {
			AppTheoryMcpRouteAlgebra_ProtectedResourcePath(e),
			AppTheoryMcpRouteAlgebra_ProtectedResourcePathForResourcePath(messy),
			AppTheoryMcpRouteAlgebra_ProtectedResourcePathFromMcpPath(messy),
		},
		server + path: {
			AppTheoryMcpRouteAlgebra_OauthAuthorizationServerPath(e),
			AppTheoryMcpRouteAlgebra_AuthorizationServerPathForResourcePath(messy),
		},
		path + server: {
			AppTheoryMcpRouteAlgebra_OauthAuthorizationServerSuffixPath(e),
			AppTheoryMcpRouteAlgebra_AuthorizationServerSuffixPathForResourcePath(messy),
		},
		server + path + "/authorize": {
			AppTheoryMcpRouteAlgebra_OauthAuthorizePath(e),
			AppTheoryMcpRouteAlgebra_AuthorizationAuthorizePathForResourcePath(messy),
		},
		server + path + "/token": {
			AppTheoryMcpRouteAlgebra_OauthTokenPath(e), AppTheoryMcpRouteAlgebra_AuthorizationTokenPathForResourcePath(messy),
		},
	} {
		for i, got := range gots {
			if *got != want {
				t.Errorf("value %d = %q, want %q", i, *got, want)
			}
		}
	}
	if e := AppTheoryMcpRouteAlgebra_ParseMcpPath(new("/a/mcp")); e.PartnerId != nil || e.AgentId != nil {
		t.Errorf("absent identifiers are not nil: %+v", e)
	}
}

func panicOf(f func()) (err error) {
	defer func() { err, _ = recover().(error) }()
	f()
	return nil
}

func TestErrorsPanic(t *testing.T) {
	if err := panicOf(func() { AppTheoryMcpRouteAlgebra_ParseMcpPath(new("/a")) }); !errors.Is(err,
		mcproutes.ErrNotMCPPath) {
		t.Errorf("bad path: %v", err)
	}
	noAgent := &AppTheoryMcpEndpointPath{Kind: new("agent"), ClientNamespace: new("a")}
	if err := panicOf(func() { AppTheoryMcpRouteAlgebra_ValidateEndpointPath(noAgent) }); !errors.Is(err,
		mcproutes.ErrInvalidIdentifier) {
		t.Errorf("missing agent: %v", err)
	}
	if err := panicOf(func() { AppTheoryMcpRouteAlgebra_McpPath(&AppTheoryMcpEndpointPath{}) }); !strings.Contains(fmt.Sprint(err), "endpoint.Kind is nil") {
		t.Errorf("nil kind: %v", err)
	}
}
