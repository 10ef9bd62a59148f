package pages

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/mcpfamily/mcpfamily/internal/request/oauth"
	"github.com/mcpfamily/mcpfamily/mcpbroker/internal/grants"
	"github.com/mcpfamily/mcpfamily/mcpbroker/internal/seal"
	"github.com/mcpfamily/mcpfamily/mcproutes"
)

// A login at the shared URL first asks for the user's workspace. The answer chooses an endpoint,
// and proves nothing: consent, the provider and Permit follow, as they would there.
const (
	workspaceCookie   = "__Host-mcp-workspace"
	maxWorkspaceRunes = 254 // an email address
)

// A workspaceForm is a login that has no endpoint yet.
type workspaceForm struct {
	Login grants.Request `json:"login"`
	Scope string         `json:"scope,omitempty"`
}

var errNoWorkspace = errors.New("no workspace matches")

// lastWorkspace is what the user typed for their last login that succeeded.
func (s *Server) lastWorkspace(x *oauth.Request) (typed string) {
	s.OpenCookie(x, workspaceCookie, seal.Workspace, &typed) // without one, the field is empty
	return typed
}

// askWorkspace fills the field in, but never skips the page: a crafted link must not put a
// user into a stranger's workspace unseen.
func (s *Server) askWorkspace(x *oauth.Request, l *grants.Request, isWrong bool) error {
	typed, status := fmt.Sprintf("%.*s", maxWorkspaceRunes, l.Workspace), http.StatusOK
	if isWrong {
		status = http.StatusBadRequest
	}
	form := workspaceForm{*l, l.Asked}
	form.Login.Workspace, form.Login.Asked = "", ""
	sealed, err := s.sealForm(x, seal.WorkspaceForm, form, l)
	if err != nil {
		return err
	}
	return WritePage(x, status, templates().Lookup("workspace"), map[string]any{
		"Brand": s.BrandOf(x), "Action": x.Facade.URLOf(x.Called(), mcproutes.RoleConsent), "Request": sealed,
		"Typed": typed, "NothingMatches": isWrong,
	})
}

// answerWorkspace takes that page's form.
func (s *Server) answerWorkspace(x *oauth.Request, posted url.Values) error {
	var form workspaceForm
	if err := s.sealer().OpenOr(x, seal.WorkspaceForm, posted.Get("request"), &form, errLoginExpired); err != nil {
		return err
	}
	l := &form.Login
	if !isAt(x, l) {
		return errLoginExpired
	}
	x.Record.Client = l.Client
	if err := s.checkBrowser(x, l); err != nil {
		return err
	}
	// One character more than is allowed stays, so that a name which is too long matches nothing.
	l.Workspace = fmt.Sprintf("%.*s", maxWorkspaceRunes+1, strings.TrimSpace(posted.Get("workspace")))
	l.Asked = form.Scope
	return s.act(x, page{Name: chosenPage, Login: l})
}

func (s *Server) chooseWorkspace(x *oauth.Request, l grants.Request) error {
	err := s.findWorkspace(x, l.Workspace)
	if errors.Is(err, errNoWorkspace) {
		x.Record.Code, x.Record.Reason = "not_found", errNoWorkspace.Error()
		return s.show(x, page{Name: workspacePage, Login: &l, IsWrong: true})
	}
	if err != nil {
		return err
	}
	// This could not be asked before there was an endpoint.
	l.Endpoint, l.Scopes = x.Endpoint, s.ScopesAskedFor(x.Provider, l.Asked)
	if err = s.Clients.CheckAllowed(x, s.Clients.Recall(l.Client, l.Described)); err == nil {
		err = s.checkTenantAllows(x, &l)
	}
	switch {
	case oauth.IsRefusal(err):
		return s.showError(x, x.ReportAndLog(err), &l)
	case err != nil:
		return err
	case s.remembersConsent(x, &l):
		return s.sendToProvider(x, &l)
	}
	return s.show(x, page{Name: consentPage, Login: &l})
}

func (s *Server) findWorkspace(x *oauth.Request, typed string) error {
	if typed == "" || len([]rune(typed)) > maxWorkspaceRunes {
		return errNoWorkspace
	}
	path, err := oauth.CallHook(x, "Workspace", func(ctx context.Context) (string, error) {
		return s.Workspace(ctx, typed)
	})
	if errors.Is(err, oauth.ErrNoEndpoint) {
		return errNoWorkspace
	}
	if err != nil {
		return err
	}
	return grants.Choose(x, []string{path}, errNoWorkspace)
}

// workspaceOf is how a page names the request's tenant.
func workspaceOf(x *oauth.Request) string { return cmp.Or(x.Endpoint.Tenant(), x.Endpoint.Path) }

// offerOtherWorkspace returns the chosen workspace's name, and the address of the page that asks for
// another. Both are empty unless the login began at the shared URL.
func (s *Server) offerOtherWorkspace(x *oauth.Request, l grants.Request) (name, address string, err error) {
	if l.Shared.URL == "" {
		return "", "", nil
	}
	l.Endpoint, l.Workspace, l.Refusal, l.Remember = l.Shared, "", "", false
	address, err = s.addressOf(x, page{Name: workspacePage, Login: &l})
	return workspaceOf(x), address, err
}
