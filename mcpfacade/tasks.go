package mcpfacade

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/mcpfamily/mcpfamily/internal/request/mcpcall"
	"github.com/mcpfamily/mcpfamily/internal/request/oauth"
)

// Tasks is how the facade reaches package mcptasks without linking it. Programs have no
// need to call or implement these methods.
type Tasks interface {
	// Admit sees a request about a task before the MCP handler does, so that a refusal can have
	// an HTTP status. It returns the request to hand on.
	Admit(r *http.Request, body []byte) (*http.Request, error)
	// Work does what a message from the task queue asks. After an error it must be delivered again.
	Work(ctx context.Context, message string) error
}

// withoutPolls leaves out the requests about a task. They are no tool calls to a quota, and the
// rule that guards them is that of the task's own tool, which package mcptasks applies.
func (f *facade) withoutPolls(messages []mcpcall.Message) []mcpcall.Message {
	if f.Tasks == nil {
		return messages
	}
	return slices.DeleteFunc(slices.Clone(messages), mcpcall.Message.IsAboutTask)
}

func (f *facade) requireScopesOfTool(x *request, tool string) error {
	if x.Provider == nil || x.Provider.Rules == nil {
		return nil
	}
	return f.requireScopes(x, x.Provider.Rules.named(x.Provider.Rules.Tools, tool))
}

// resume makes the context of a task's step, as if its caller were calling now. Their token has
// long expired, and was never stored, so it asks everything else that a request would be asked.
func (f *facade) resume(ctx context.Context, caller oauth.Caller[Claims]) (*request, error) {
	x := &request{
		Context: ctx, Facade: &f.shared, Arrived: time.Now(), BaseURL: caller.BaseURL,
		Grant: caller.Grant, ConnectedAt: caller.ConnectedAt, IsResumed: true,
	}
	err := error(oauth.ErrNotFound)
	if f.readMCPPath(x, caller.Path) {
		err = f.lookUpProvider(x)
	}
	switch {
	case errors.Is(err, oauth.ErrNotFound):
		return nil, oauth.Gone("its endpoint no longer exists")
	case err != nil || f.Unauthenticated:
		return x, err
	case caller.Claims == nil:
		return nil, oauth.Gone("it was started without a login, which the server now requires")
	}
	x.Claims = caller.Claims
	return x, f.judgeAgain(x)
}

func (f *facade) judgeAgain(x *request) error {
	if f.Broker != nil {
		if x.Grant.ID == "" && x.Claims.Issuer != x.Endpoint.URL {
			return nil // a program's own wrapper accepted the token, and the broker has no connection for it
		}
		_, err := f.server.Verify(x, "")
		if errors.Is(err, ErrInvalidToken) {
			return oauth.Gone("the connection that started it has ended")
		}
		return err
	}
	if x.Claims.Issuer != x.Provider.Issuer {
		return oauth.Gone("its endpoint has another provider now")
	}
	if f.Permit == nil {
		return nil
	}
	permitted, err := f.Permit(x, x.Endpoint, x.Claims)
	if err == nil && !permitted {
		return oauth.Gone("its user may no longer use the endpoint")
	}
	return err
}
