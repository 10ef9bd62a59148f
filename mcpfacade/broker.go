package mcpfacade

import (
	"context"
	"net/http"

	"github.com/mcpfamily/mcpfamily/mcproutes"
)

// Broker is how the facade reaches package mcpbroker without linking it. Programs
// have no need to call or implement these methods.
type Broker interface {
	// Start is called once, by [New], with a config that has been checked.
	Start(Config) error
	// Handler returns the handler of a role, or nil. Its request's context has the
	// endpoint, if the role belongs to one.
	Handler(mcproutes.Role) http.Handler
	// Verify returns the claims of a live token that was issued for the endpoint.
	// Its error wraps [ErrInvalidToken] unless the token could not be judged. For a
	// task's step it gets no token, and says whether the caller's connection still lives.
	Verify(ctx context.Context, endpoint Endpoint, token string) (*Claims, error)
	// AskAgain is told that a call was refused, because its token lacks these scopes.
	AskAgain(ctx context.Context, claims *Claims, missing []string)
}

// brokerAdapter makes a [Broker] the facade's [oauth.Server]. The request passes through
// Broker's methods as their context, so a program can wrap a broker and lose nothing.
type brokerAdapter struct{ Broker }

func (brokerAdapter) Issuer(x *request) string { return x.Called().URL }

func (a brokerAdapter) Handler(role mcproutes.Role) handler {
	return ownOr(a.Broker.Handler(role), nil)
}

func (a brokerAdapter) Verify(x *request, token string) (*Claims, error) {
	return a.Broker.Verify(x, x.Endpoint, token)
}

func (a brokerAdapter) AskAgain(x *request, missing []string) {
	a.Broker.AskAgain(x, x.Claims, missing)
}
