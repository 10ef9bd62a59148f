package mcpsdk

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/mcpfamily/mcpfamily/internal/request/mcpcall"
	"github.com/mcpfamily/mcpfamily/internal/request/oauth"
)

// A view is the server as one caller sees it, during one call.
type view struct {
	*handler
	// request is nil at the start, when there is no caller.
	request *oauth.Request
	// session and extra go into the view's own requests for lists.
	session *mcp.ServerSession
	extra   *mcp.RequestExtra
	// resources is nil until it is needed.
	resources *resourceIndex
}

// answerByCaller refuses what is hidden from a caller, and takes out of each result what they may not see.
func (h *handler) answerByCaller(next mcp.MethodHandler) mcp.MethodHandler {
	h.inner = next
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		x, ok := oauth.From(ctx)
		if !ok {
			return next(ctx, method, request) // it came another way, and has no caller
		}
		v := &view{handler: h, request: x, extra: request.GetExtra()}
		v.session, _ = request.GetSession().(*mcp.ServerSession)
		if err := v.refuseHidden(ctx, request); err != nil {
			return nil, err
		}
		result, err := next(ctx, method, request)
		if err == nil {
			result, err = v.filterList(ctx, result)
		}
		if err == nil && v.Hide != nil {
			result, err = v.filterContent(ctx, request, result)
		}
		if err != nil {
			return nil, err
		}
		return result, nil
	}
}

// viewOutsideACall is for the questions of the facade and of tasks, which come with no session.
func (h *handler) viewOutsideACall(ctx context.Context) *view {
	h.once.Do(func() {
		// The SDK needs a session only to find its server, so a closed one will do.
		state := &mcp.ServerSessionState{InitializeParams: &mcp.InitializeParams{
			ClientInfo: &mcp.Implementation{Name: "mcpsdk"}, Capabilities: &mcp.ClientCapabilities{},
		}}
		h.spareSession, _ = h.server.Connect(context.Background(), noClient{}, &mcp.ServerSessionOptions{State: state})
		_ = h.spareSession.Close() // with no client, neither can fail
	})
	v := &view{handler: h, session: h.spareSession, extra: &mcp.RequestExtra{Header: http.Header{}}}
	if v.request, _ = oauth.From(ctx); v.request != nil && v.request.Claims != nil {
		v.extra.TokenInfo, _ = tokenInfo(ctx, "", nil)
	}
	return v
}

// list asks the server, past our own middleware. The user's may panic at a request that no client made.
func (v *view) list(ctx context.Context, method string, request mcp.Request) (result mcp.Result, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			result, err = nil, fmt.Errorf("%s panicked: %v", method, cause)
		}
	}()
	return v.inner(ctx, method, request)
}

// Names implements [oauth.Catalog].
func (h *handler) Names(ctx context.Context, kind mcpcall.Kind) ([]string, error) {
	v := h.viewOutsideACall(ctx)
	switch kind {
	case mcpcall.Tool:
		return tools.names(ctx, v)
	case mcpcall.Prompt:
		return prompts.names(ctx, v)
	}
	uris, err := resources.names(ctx, v)
	patterns, templatesErr := templates.names(ctx, v)
	return append(uris, patterns...), errors.Join(err, templatesErr)
}

// Everything is for package mcpfacadetest. It returns the four lists by their names in MCP, whoever is calling.
func (h *handler) Everything(ctx context.Context) (map[string]any, error) {
	v := h.viewOutsideACall(ctx)
	allTools, toolsErr := tools.all(ctx, v)
	for i, tool := range allTools {
		allTools[i] = withPortableSchemas(tool)
	}
	allPrompts, promptsErr := prompts.all(ctx, v)
	allResources, resourcesErr := resources.all(ctx, v)
	allTemplates, templatesErr := templates.all(ctx, v)
	lists := map[string]any{
		"tools": allTools, "prompts": allPrompts, "resources": allResources, "resourceTemplates": allTemplates,
	}
	return lists, errors.Join(toolsErr, promptsErr, resourcesErr, templatesErr)
}

// Hides implements [oauth.Catalog].
func (h *handler) Hides(x *oauth.Request, target mcpcall.Target) (bool, error) {
	return h.hidesFrom(x, target)
}

func (h *handler) hidesFrom(ctx context.Context, target mcpcall.Target) (bool, error) {
	if h.Hide == nil {
		return false, nil
	}
	return h.viewOutsideACall(ctx).hides(ctx, target)
}

var _ oauth.Catalog = (*handler)(nil)
