// Package mcpsdk puts a server of the official MCP Go SDK behind package mcpfacade. Use it if your tools
// are in Go: it has the SDK's settings for Lambda, and tells each tool who is calling.
//
//	config.Handler = mcpsdk.Handler(server, nil)
package mcpsdk

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	_ "github.com/mcpfamily/mcpfamily/internal/request/coldstart" // its comment says why
	"github.com/mcpfamily/mcpfamily/internal/request/mcpcall"
	"github.com/mcpfamily/mcpfamily/internal/request/oauth"
	"github.com/mcpfamily/mcpfamily/internal/request/sdkserver"
	"github.com/mcpfamily/mcpfamily/internal/shared/frontdoor"
)

// Options configures [Handler]. Nil is right for Lambda.
type Options struct {
	// Logger is told of panics. The default is [slog.Default].
	Logger *slog.Logger

	// ListsByCaller leaves out of a caller's lists the tools and prompts that the scope rules would never
	// let them use, and marks the lists private. Only the broker knows which scopes a user could be granted.
	// Resources are always listed by caller.
	ListsByCaller bool
	// Hide leaves out more, such as what is not in a tenant's plan. What it hides seems not to exist: it
	// cannot be used, its tasks stop, and links to it are left out of results. It runs for each item of a
	// list, so keep it cheap. It turns ListsByCaller on.
	//
	// A URI that only a template serves is also judged decoded, tidied and in lower case. It is
	// hidden if any of those is.
	Hide func(context.Context, Caller, Item) (bool, error)

	// MaxJSONValues limits the objects, lists, names and other values in a request. The SDK can need a
	// kilobyte for each. The default is 100,000, which suits a function of 256 MB.
	MaxJSONValues int
}

// Handler serves a server, behind either front door:
//
//   - It answers with an event stream, or in JSON behind an HTTP API, which buffers. There a
//     tool's progress and logs are dropped, and sending them is no error.
//   - It keeps no session, so none can pass from one endpoint or user to another.
//   - It offers no notifications between calls, whose stream would be billed while it is idle.
//   - What a logged-in caller reads or lists of its resources is marked private.
//   - It lists each tool with its scopes, and writes inferred schemas in shapes that every client takes.
//   - It gives the links of package mcplinks to each client in the best form that it takes.
//   - A handler's panic is logged, and becomes a JSON-RPC error.
//   - A handler's context has the request's deadline, and ends with the request.
//
// It adds middleware to the server. Add your own first, so that its panics are caught too.
func Handler(server *mcp.Server, options *Options) http.Handler {
	h := &handler{Options: *cmp.Or(options, &Options{}), server: server, notes: sdkserver.For(server)}
	h.MaxJSONValues = cmp.Or(h.MaxJSONValues, 100_000)
	server.AddReceivingMiddleware(
		recoverPanics(h.Logger), endWithRequest, offerNoIdleStreams, h.answerByCaller, deliverLinks,
	)
	server.AddSendingMiddleware(dropUndeliverable)
	if h.Hide != nil {
		h.notes.SetHides(h.hidesFrom)
	}
	answering := func(inJSON bool) http.Handler {
		return withTokenInfo(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server },
			&mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: inJSON, MaxRequestBodyBytes: frontdoor.MaxPayloadBytes}))
	}
	h.inJSON, h.withStream = answering(true), answering(false)
	return h
}

type handler struct {
	Options
	server             *mcp.Server
	notes              *sdkserver.Notes
	inJSON, withStream http.Handler
	// inner is the server with the user's own middleware, and none of ours.
	inner      mcp.MethodHandler
	presenting sync.Once

	once         sync.Once
	spareSession *mcp.ServerSession
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx := r.Context()
	if x, ok := oauth.From(ctx); ok {
		if err := h.admit(x); err != nil {
			x.Report(err).Write(w)
			return
		}
	}
	// This one comes outside all other middleware, which would not know the type of its result.
	h.presenting.Do(func() { h.server.AddReceivingMiddleware(h.presentTools) })
	r = r.WithContext(context.WithValue(ctx, requestKey{}, arrival{ctx, h}))
	if frontdoor.Of(ctx).Buffers {
		h.inJSON.ServeHTTP(w, r)
	} else {
		h.withStream.ServeHTTP(w, r)
	}
}

func (h *handler) admit(x *oauth.Request) error {
	if mcpcall.HasMoreValuesThan(x.Body, h.MaxJSONValues) {
		const invalidRequestCode = -32600
		refused := oauth.Refuse(http.StatusRequestEntityTooLarge, "invalid_request",
			fmt.Sprintf("the request has over %d JSON values; send less at a time", h.MaxJSONValues))
		refused.RPCCode = invalidRequestCode
		return refused
	}
	return x.Facade.CheckRulesNameSomething(x, h.Names)
}

type requestKey struct{}

// An arrival is an HTTP request's context, and the handler that it came to. A server may have several.
type arrival struct {
	ctx context.Context
	at  *handler
}

// requestContext finds the HTTP request's own context, from the one that the SDK gives a handler.
// There is none if the same server is also reached in another way, such as over standard input.
func requestContext(ctx context.Context) (context.Context, bool) {
	came, ok := ctx.Value(requestKey{}).(arrival)
	return came.ctx, ok
}
