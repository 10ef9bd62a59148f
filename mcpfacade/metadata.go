package mcpfacade

import (
	"cmp"
	"net/http"

	"github.com/mcpfamily/mcpfamily/mcproutes"
)

const metadataCacheControl = "public, max-age=300"

// resourceMetadata is RFC 9728's document.
type resourceMetadata struct {
	Resource             string   `json:"resource"`
	AuthorizationServers []string `json:"authorization_servers"`
	Scopes               []string `json:"scopes_supported,omitempty"`
	BearerMethods        []string `json:"bearer_methods_supported"`
}

// serverMetadata is RFC 8414's document.
type serverMetadata struct {
	Issuer                string   `json:"issuer"`
	AuthorizationEndpoint string   `json:"authorization_endpoint"`
	TokenEndpoint         string   `json:"token_endpoint"`
	RegistrationEndpoint  string   `json:"registration_endpoint,omitempty"`
	JWKSURI               string   `json:"jwks_uri,omitempty"`
	Scopes                []string `json:"scopes_supported,omitempty"`
	ResponseTypes         []string `json:"response_types_supported"`
	GrantTypes            []string `json:"grant_types_supported"`
	AuthMethods           []string `json:"token_endpoint_auth_methods_supported"`
	ChallengeMethods      []string `json:"code_challenge_methods_supported"`
	ClientIDDocuments     bool     `json:"client_id_metadata_document_supported,omitempty"`
}

// serveProtectedResource never calls the provider: after a 5xx here, clients
// start guessing at other paths.
func (f *facade) serveProtectedResource(w http.ResponseWriter, _ *http.Request, c *call) *failure {
	writeJSON(w, http.StatusOK, metadataCacheControl, resourceMetadata{
		Resource:             c.endpoint.URL,
		AuthorizationServers: []string{f.auth.issuer(c)},
		Scopes:               c.provider.resourceScopes(),
		BearerMethods:        []string{"header"},
	})
	return nil
}

func (f *facade) serveDiscovery(w http.ResponseWriter, _ *http.Request, c *call) *failure {
	document, failed := f.auth.metadata(c)
	if failed != nil {
		return failed
	}
	writeJSON(w, http.StatusOK, metadataCacheControl, document)
	return nil
}

func (c *Config) rootProvider() *Provider { return cmp.Or(c.RootProvider, c.Provider) }

// serveRootDiscovery has no tenant, and so no routes of ours to name, unless the
// family has just one endpoint.
func (f *facade) serveRootDiscovery(w http.ResponseWriter, _ *http.Request, c *call) *failure {
	if c.provider = f.rootProvider(); c.provider == nil {
		return notFound
	}
	document, failed := f.relay.describeProvider(c)
	if failed != nil {
		return failed
	}
	document.Issuer = c.baseURL
	tokenRoutes := f.table.Select(mcproutes.Selector{Role: mcproutes.RoleToken})
	if len(tokenRoutes) == 1 && !hasVariables(tokenRoutes[0]) {
		c.endpoint.Path = tokenRoutes[0].Pattern
		f.auth.nameRoutes(&document, c)
	}
	writeJSON(w, http.StatusOK, metadataCacheControl, document)
	return nil
}
