// Package mcpsdk puts a server of the official MCP Go SDK behind package mcpfacade. Use it if your tools
// are in Go: it has the SDK's settings for Lambda, and tells each tool who is calling.
//
//	config.Handler = mcpsdk.Handler(server, nil)
package mcpsdk

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/mcpfamily/mcpfamily/internal/shared/frontdoor"
)

// Options configures [Handler]. Nil is right for Lambda.
type Options struct {
	// Logger is told of panics. The default is [slog.Default].
	Logger *slog.Logger

	// ListsByCaller leaves out of a caller's lists what the scope rules would never let them use,
	// and marks the lists private. Only the broker knows which scopes a user could be granted.
	ListsByCaller bool
	// Hide leaves out more, such as what is not in a tenant's plan, and what it hides cannot be used
	// either. It runs for each item of a list, so keep it cheap. It turns ListsByCaller on.
	Hide func(context.Context, Caller, Item) (bool, error)
}

// Handler serves a server, behind either front door:
//
//   - It answers with an event stream, or in JSON behind an HTTP API, which buffers. There a
//     tool's progress and logs are dropped, and sending them is no error.
//   - It keeps no session, so none can pass from one endpoint or user to another.
//   - It offers no notifications between calls, whose stream would be billed while it is idle.
//   - A handler's panic is logged, and becomes a JSON-RPC error.
//   - A handler's context has the request's deadline, and ends with the request.
//
// It adds middleware to the server. Add your own first, so that its panics are caught too.
func Handler(server *mcp.Server, options *Options) http.Handler {
	options = cmp.Or(options, &Options{})
	if options.ListsByCaller || options.Hide != nil {
		server.AddReceivingMiddleware(listByCaller(options))
	}
	server.AddReceivingMiddleware(recoverPanics(options.Logger), endWithRequest, offerNoIdleStreams)
	server.AddSendingMiddleware(dropUndeliverable)
	answering := func(inJSON bool) http.Handler {
		return withTokenInfo(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server },
			&mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: inJSON, MaxRequestBodyBytes: frontdoor.MaxPayloadBytes}))
	}
	inJSON, withStream := answering(true), answering(false)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx := r.Context()
		r = r.WithContext(context.WithValue(ctx, requestKey{}, ctx))
		if frontdoor.Of(ctx).Buffers {
			inJSON.ServeHTTP(w, r)
		} else {
			withStream.ServeHTTP(w, r)
		}
	})
}

type requestKey struct{}

// requestContext finds the HTTP request's own context, from the one that the SDK gives a handler.
// There is none if the same server is also reached in another way, such as over standard input.
func requestContext(ctx context.Context) (context.Context, bool) {
	ofRequest, ok := ctx.Value(requestKey{}).(context.Context)
	return ofRequest, ok
}
