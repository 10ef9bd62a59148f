package mcpfacade

import (
	"context"
	"net/http"

	"github.com/mcpfamily/mcpfamily/mcproutes"
)

// An authServer is the authorization server of the endpoint that a call is for.
type authServer interface {
	// issuer is what the endpoint's protected-resource metadata names. It calls nothing.
	issuer(*call) string
	// verify returns the claims of a live token that was issued for the endpoint.
	// Its error wraps ErrInvalidToken unless the token could not be judged.
	verify(c *call, token string) (*Claims, error)
	// handlerFor returns nil for a role that it does not serve.
	handlerFor(mcproutes.Role) handler
}

// relayed is the authServer of direct and relay mode.
type relayed struct {
	f *facade
	*relay
}

func (s relayed) handlerFor(role mcproutes.Role) handler {
	switch role {
	case mcproutes.RoleDiscovery, mcproutes.RoleSuffixDiscovery:
		return s.f.forTenant(s.f.serveDiscovery)
	case mcproutes.RoleRootDiscovery:
		return s.f.serveRootDiscovery
	case mcproutes.RoleAuthorize:
		return s.f.forTenant(ownOr(s.f.AuthorizeHandler, s.authorize))
	case mcproutes.RoleToken:
		return s.f.forTenant(ownOr(s.f.TokenHandler, s.token))
	}
	return nil
}

// ownOr returns the user's own handler, if there is one.
func ownOr(own http.Handler, otherwise handler) handler {
	if own == nil {
		return otherwise
	}
	return func(w http.ResponseWriter, r *http.Request, c *call) *failure {
		own.ServeHTTP(w, r.WithContext(c))
		return nil
	}
}

// Broker is how the facade reaches package mcpbroker without linking it. Programs
// have no need to call or implement these methods.
type Broker interface {
	// Start is called once, by [New], with a config that has been checked.
	Start(Config) error
	// Handler returns the handler of a role, or nil. Its request's context has the
	// endpoint, if the role belongs to one.
	Handler(mcproutes.Role) http.Handler
	// Verify returns the claims of a live token that was issued for the endpoint.
	// Its error wraps [ErrInvalidToken] unless the token could not be judged.
	Verify(ctx context.Context, endpoint Endpoint, token string) (*Claims, error)
	// AskAgain is told that a call was refused, because its token lacks these scopes.
	AskAgain(ctx context.Context, claims *Claims, missing []string)
}

// brokered is the authServer of broker mode.
type brokered struct{ f *facade }

func (brokered) issuer(c *call) string { return c.endpoint.URL }

func (s brokered) verify(c *call, token string) (*Claims, error) {
	return s.f.Broker.Verify(c, c.endpoint, token)
}

func (s brokered) handlerFor(role mcproutes.Role) handler {
	if role != mcproutes.RoleRootDiscovery {
		return ownOr(s.f.Broker.Handler(role), nil)
	}
	// The root can describe only a family with one endpoint.
	discovery := s.handlerFor(mcproutes.RoleDiscovery)
	return func(w http.ResponseWriter, r *http.Request, c *call) *failure {
		if !s.f.takeOnlyEndpoint(c) {
			return notFound
		}
		return discovery(w, r, c)
	}
}
