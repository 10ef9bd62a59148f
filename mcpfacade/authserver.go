package mcpfacade

import "net/http"

// An authServer is the authorization server of the endpoint that a call is for.
type authServer interface {
	// issuer is what the endpoint's protected-resource metadata names. It calls nothing.
	issuer(*call) string
	// metadata is the endpoint's discovery document.
	metadata(*call) (serverMetadata, *failure)
	// nameRoutes makes a provider's document tell of the endpoint's own routes.
	nameRoutes(*serverMetadata, *call)
	authorize(http.ResponseWriter, *http.Request, *call) *failure
	token(http.ResponseWriter, *http.Request, *call) *failure
	// verify returns the claims of a live token that was issued for the endpoint.
	// Its error wraps ErrInvalidToken unless the token could not be judged.
	verify(c *call, token string) (*Claims, error)
}

// ownHandlers is an authServer with the user's handlers in the place of its own.
type ownHandlers struct {
	authServer
	authorizeHandler, tokenHandler http.Handler
}

func withOwnHandlers(server authServer, config *Config) authServer {
	if config.AuthorizeHandler == nil && config.TokenHandler == nil {
		return server
	}
	return ownHandlers{server, config.AuthorizeHandler, config.TokenHandler}
}

func (o ownHandlers) metadata(c *call) (serverMetadata, *failure) {
	document, failed := o.authServer.metadata(c)
	o.nameRoutes(&document, c)
	return document, failed
}

// nameRoutes also leaves out what is true only of the provider.
func (o ownHandlers) nameRoutes(document *serverMetadata, c *call) {
	o.authServer.nameRoutes(document, c)
	if o.tokenHandler != nil {
		document.JWKSURI = "" // the provider may not be who signs the tokens
	}
	// While either route is relayed, a client must still be one that the provider knows.
	if o.tokenHandler != nil && o.authorizeHandler != nil {
		document.RegistrationEndpoint, document.ClientIDDocuments = "", false
	}
}

func (o ownHandlers) authorize(w http.ResponseWriter, r *http.Request, c *call) *failure {
	if o.authorizeHandler == nil {
		return o.authServer.authorize(w, r, c)
	}
	o.authorizeHandler.ServeHTTP(w, r.WithContext(c))
	return nil
}

func (o ownHandlers) token(w http.ResponseWriter, r *http.Request, c *call) *failure {
	if o.tokenHandler == nil {
		return o.authServer.token(w, r, c)
	}
	o.tokenHandler.ServeHTTP(w, r.WithContext(c))
	return nil
}
