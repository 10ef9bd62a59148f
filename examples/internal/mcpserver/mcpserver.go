// Package mcpserver is the MCP server of examples/function, for the other examples to
// share. That one has it all in one file, to be copied.
package mcpserver

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"runtime/debug"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/mcpfamily/mcpfamily/mcpfacade"
)

// New returns a server with the tool whoami.
func New() *mcp.Server {
	// A client that is offered notifications opens a stream for them. An HTTP API cannot
	// carry one, and behind a REST API it is billed while it is idle.
	server := mcp.NewServer(&mcp.Implementation{Name: "mcpfamily-example", Version: "1.0.0"},
		&mcp.ServerOptions{Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{ListChanged: false}}})
	mcp.AddTool(server, &mcp.Tool{
		Name:        "whoami",
		Description: "Says who is calling, and at which tenant's endpoint.",
	}, whoami)
	return server
}

// Handler serves a server behind the facade.
func Handler(server *mcp.Server, options *mcp.StreamableHTTPOptions) http.Handler {
	server.AddReceivingMiddleware(keepToRequest)
	var handler http.Handler = mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, options)
	handler = auth.RequireBearerToken(tokenInfo, &auth.RequireBearerTokenOptions{AllowMissingExpiration: true})(handler)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handler.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), requestKey{}, r.Context())))
	})
}

// requestKey finds the HTTP request's own context, from the one that the SDK gives a tool.
type requestKey struct{}

// keepToRequest ties a tool to its HTTP request. The SDK runs tools in goroutines of
// their own, where a panic would end the process and the deadline would not arrive.
func keepToRequest(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (result mcp.Result, err error) {
		defer func() {
			if cause := recover(); cause != nil {
				slog.Error("a handler panicked", "method", method, "panic", cause, "stack", string(debug.Stack()))
				result, err = nil, &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: "internal error"}
			}
		}()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		if ofRequest, ok := ctx.Value(requestKey{}).(context.Context); ok {
			defer context.AfterFunc(ofRequest, cancel)()
		}
		return next(ctx, method, request)
	}
}

// tokenInfo hands the facade's claims to the SDK, for tools that read its TokenInfo.
func tokenInfo(ctx context.Context, _ string, _ *http.Request) (*auth.TokenInfo, error) {
	claims, ok := mcpfacade.ClaimsFrom(ctx)
	if !ok {
		return nil, auth.ErrInvalidToken
	}
	return &auth.TokenInfo{
		UserID:     claims.Subject,
		Scopes:     claims.Scopes,
		Expiration: claims.Expiry,
		Extra:      claims.Raw,
	}, nil
}

type caller struct {
	User    string `json:"user"`
	Tenant  string `json:"tenant"`
	Partner string `json:"partner,omitempty"`
	Agent   string `json:"agent,omitempty"`
}

func whoami(ctx context.Context, _ *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, caller, error) {
	endpoint, _ := mcpfacade.EndpointFrom(ctx)
	claims, ok := mcpfacade.ClaimsFrom(ctx)
	if !ok {
		return nil, caller{}, errors.New("the request did not come through the facade")
	}
	return nil, caller{claims.Subject, endpoint.ClientNamespace, endpoint.PartnerID, endpoint.AgentID}, nil
}
