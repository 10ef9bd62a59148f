// Package oauth has what the facade, the relay and the broker share: the value that
// stands for one request, the one error type, and the rules of OAuth's parameters.
package oauth

import (
	"context"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/mcpfamily/mcpfamily/internal/request/mcpcall"
	"github.com/mcpfamily/mcpfamily/internal/request/upstream"
	"github.com/mcpfamily/mcpfamily/mcproutes"
)

// Request is what is known about one HTTP request. It is also that request's context.
//
// E, P and C are always mcpfacade's Endpoint, Provider and Claims. That package imports
// this one, so this one cannot name them.
type Request[E ~endpoint, P, C any] struct {
	context.Context
	*Facade[E, P, C]
	W       http.ResponseWriter
	R       *http.Request
	Arrived time.Time

	// The rest is filled in as the request is served, in this order.

	BaseURL  string
	Endpoint E
	// Shared is set for a request to the family's shared URL. Endpoint is the same at first, and
	// then the one that was chosen.
	Shared E
	// Provider has been checked. It is nil until LookUpProvider has passed.
	Provider *P
	// Grant is the login that a broker's access token came from.
	Grant GrantRef
	// ConnectedAt is when the token's connection was made, if the broker keeps track of connections.
	ConnectedAt time.Time
	// Grantable has scopes that the caller could hold beside their token's. It is nil if that is not known.
	Grantable *[]string
	Claims    *C
	Record    Record

	// IsResumed marks the context of a task's step, which has a caller, but no W or R.
	IsResumed bool
}

// Called returns the endpoint as the client knows it: its issuer, its resource and its tokens' audience.
func (x *Request[E, P, C]) Called() E {
	if endpoint(x.Shared).URL != "" {
		return x.Shared
	}
	return x.Endpoint
}

// AwaitsEndpoint reports whether a request is at the shared URL, and no endpoint has been chosen for it.
func (x *Request[E, P, C]) AwaitsEndpoint() bool {
	shared := endpoint(x.Shared).URL
	return shared != "" && endpoint(x.Endpoint).URL == shared
}

type endpoint = struct {
	Kind                                mcproutes.EndpointKind
	ClientNamespace, PartnerID, AgentID string
	Pattern, Path, URL                  string
}

// Facade is what a request can use of the facade that received it.
type Facade[E ~endpoint, P, C any] struct {
	Logger  *slog.Logger
	Issuers *upstream.Issuers
	// LookUpProvider sets the provider of a request's endpoint. Every route uses this
	// one lookup, so all of them give the same answer about a provider.
	LookUpProvider func(*Request[E, P, C]) error
	// RequireScopes returns the challenge for a request whose token lacks some scope.
	RequireScopes func(*Request[E, P, C], []string) error
	// ReadEndpoint gives a request the endpoint at an MCP path, and reports whether there is one.
	ReadEndpoint func(x *Request[E, P, C], path string) bool
	// CouldUse reports whether the scope rules could ever let a request's caller use something.
	CouldUse func(*Request[E, P, C], mcpcall.Target) bool
	// RequireScopesOfTool and Resume are nil unless the facade has tasks. The first applies one
	// tool's rule. The second returns the context for a step, or a [Gone].
	RequireScopesOfTool func(x *Request[E, P, C], tool string) error
	Resume              func(context.Context, Caller[C]) (*Request[E, P, C], error)

	warned sync.Map
}

// WarnOnce logs a warning the first time that a process has cause for it.
func (f *Facade[E, P, C]) WarnOnce(message string, args ...any) {
	if _, already := f.warned.LoadOrStore(message, true); !already {
		f.Logger.Warn(message, args...)
	}
}

// GrantRef is how a code or a token names its grant. It has the key of the user's row
// too, so that one call to the store reads both rows.
type GrantRef struct {
	ID   string `json:"id"`
	User string `json:"user"`
	// Chosen is the path of the endpoint that was chosen at the shared URL.
	Chosen string `json:"chosen,omitempty"`
}

// Record has the parts of an mcpfacade.Record that are learned along the way.
type Record struct {
	Role                 mcproutes.Role
	Issuer, User, Client string
	Connection, App      string
	Method, Name         string
	Code, Reason         string
	// TenantAccepted means that the caller was found to belong to the endpoint.
	TenantAccepted bool
}

// Server is the authorization server of a facade's endpoints: the relay, or the broker.
// R is a [Request].
type Server[R, C any] interface {
	// Issuer is what an endpoint's protected-resource metadata names. It calls nothing.
	Issuer(*R) string
	// Handler returns nil for a role that the server does not serve.
	Handler(mcproutes.Role) func(*R) error
	// Verify returns the claims of a live token that was issued for the endpoint. Its
	// error wraps mcpfacade.ErrInvalidToken, unless the token could not be judged.
	Verify(request *R, token string) (*C, error)
	// AskAgain is told that a call was refused, because its token lacks these scopes.
	AskAgain(request *R, missing []string)
}

type requestKey struct{}

// Value lets [From] find the request, without the allocation of [context.WithValue].
func (x *Request[E, P, C]) Value(key any) any {
	if key == (requestKey{}) {
		return x
	}
	return x.Context.Value(key)
}

// From returns the [Request] that a context was derived from.
func From[R any](ctx context.Context) (*R, bool) {
	request, ok := ctx.Value(requestKey{}).(*R)
	return request, ok
}
