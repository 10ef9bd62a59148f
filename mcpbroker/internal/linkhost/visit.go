package linkhost

import (
	"cmp"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/mcpfamily/mcpfamily/internal/request/links"
	"github.com/mcpfamily/mcpfamily/internal/request/oauth"
	"github.com/mcpfamily/mcpfamily/mcpbroker/internal/access"
	"github.com/mcpfamily/mcpfamily/mcpbroker/internal/pages"
	"github.com/mcpfamily/mcpfamily/mcpbroker/internal/provider"
	"github.com/mcpfamily/mcpfamily/mcproutes"
)

//go:embed page.html
var pageSource string

var templates = pages.Templates(pageSource)

// IsFor reports whether a request to one of the browser's routes is about a link, and not about a login.
func IsFor(x *oauth.Request, role mcproutes.Role) bool {
	query := x.R.URL.Query()
	if role != mcproutes.RoleCallback {
		return query.Has(linkParam) && !query.Has("client_id")
	}
	_, err := x.R.Cookie(logoutCookie)
	isFromLogout := err == nil && !query.Has("state") && !query.Has("code")
	return isFromLogout || query.Has(provider.ServiceParam) || strings.HasPrefix(query.Get("state"), statePrefix)
}

// Serve answers such a request.
func (h *Host) Serve(x *oauth.Request, role mcproutes.Role) error {
	x.Record.Method = "(link)"
	query, err := oauth.ParseParams(x.R.URL.RawQuery)
	switch {
	case err != nil:
		err = links.ErrGone
	case role == mcproutes.RoleCallback:
		err = h.callback(x, query)
	default:
		err = h.visit(x, query)
	}
	if err != nil {
		return h.showError(x, err)
	}
	return nil
}

// isFromScript is true for a machine, and for our upload page's own request.
func isFromScript(x *oauth.Request) bool {
	return x.R.Header.Get("Authorization") != "" || x.R.Header.Get("Accept") == "application/json"
}

// visit changes nothing for a GET by a stranger, such as a chat's preview.
func (h *Host) visit(x *oauth.Request, query url.Values) error {
	r, _, err := h.live(x.Aside(x), query.Get(linkParam))
	if err != nil {
		return err
	}
	if err := x.Facade.LookUpProvider(x); err != nil {
		return err
	}
	v := &links.Visit{Context: x, Host: h, Link: &r.Link, Tenant: r.Connection.Tenant, Query: query}
	if x.R.Method == http.MethodPost {
		if v.Form, err = x.ReadForm(); err != nil {
			return err
		}
	}
	who := h.viewerOf(x, r)
	switch {
	case r.URL != addressOf(x, x.Called(), r.ID):
		return links.ErrGone
	case r.Opener == "":
		v.IsMachine, err = true, h.checkMachine(x, r)
	case v.Form != nil && (!pages.IsFromOwnPage(x) || who == nil || v.Form.Get("token") != who.formToken(r)):
		return errOldForm
	case who == nil || (who.IsRefused && query.Has(otherAccountParam)):
		return h.sendToProvider(x, r, who)
	case who.IsRefused:
		return h.showRefusal(x, r, who)
	default:
		v.Account = who.Account
	}
	if err != nil {
		return err
	}
	r.noteIn(x)
	return h.serveKind(x, r, v, who)
}

func (r *row) noteIn(x *oauth.Request) {
	seen := &x.Record
	seen.Issuer, seen.User, seen.Connection, seen.App = r.Issuer, r.Subject, r.Connection.ID, r.Connection.CallingApp()
	seen.Name, seen.TenantAccepted = r.Kind, true
	x.Notes.AddFact(linkParam, r.ID)
}

var (
	errOldForm   = oauth.Forbidden("that form was too old, or came from another site, so nothing was done")
	errNotItsOwn = oauth.Refuse(http.StatusUnauthorized, "invalid_token", "this link needs its own machine's token")
)

// checkMachine takes the token of the machine that made a link.
func (h *Host) checkMachine(x *oauth.Request, r *row) error {
	authorization := cmp.Or(x.R.Header.Get("Authorization"), x.R.Header.Get("X-Api-Key"))
	claims, err := h.Access.Verify(x, authorization[strings.LastIndex(authorization, " ")+1:])
	if errors.Is(err, oauth.ErrInvalidToken) {
		return errNotItsOwn
	}
	if err != nil {
		return err
	}
	if _, caller := access.CallerOf(x); !r.isOf(&row{Connection: caller.Connection, Subject: claims.Subject}) {
		return errNotItsOwn
	}
	return nil
}

func (h *Host) serveKind(x *oauth.Request, r *row, v *links.Visit, who *viewer) (err error) {
	var page links.Page
	switch kind := h.Uses.Kinds[r.Kind]; {
	case r.Kind == accountKind:
		page, err = h.serveAccount(x, r, v)
	case kind == nil:
		err = oauth.Misconfigured(fmt.Errorf("this program has nothing that serves a link of the kind %q", r.Kind))
	default:
		page, err = kind.Serve(v)
	}
	if action := v.Form.Get("action"); action != "" {
		x.Notes.AddFact("action", action)
	}
	switch {
	case err != nil:
		return err
	case page.JSON != nil:
		oauth.WriteJSON(x.W, http.StatusOK, oauth.NoStore, page.JSON)
	case page.Redirect != "" || v.Form != nil:
		pages.Redirect(x, cmp.Or(page.Redirect, r.URL))
	default:
		page.Facts = append(page.Facts, [2]string{"Logged in as", who.Account})
		if v.Tenant != "" {
			page.Facts = append(page.Facts, [2]string{"Workspace", v.Tenant})
		}
		return h.show(x, http.StatusOK, shown{Page: page, Action: r.URL, Token: who.formToken(r)})
	}
	return nil
}

// shown is what the template is given.
type shown struct {
	links.Page
	Brand         pages.Brand
	Action, Token string
	// Next is a link to follow, and Nonce lets the upload's script run.
	Next  struct{ URL, Label string }
	Nonce string
}

func (h *Host) show(x *oauth.Request, status int, s shown) error {
	var directives []string
	if s.Brand, s.Nonce = h.Pages.BrandOf(x), rand.Text(); s.MaxUpload > 0 {
		directives = []string{"script-src 'nonce-" + s.Nonce + "'", "connect-src 'self'"}
	}
	return pages.WritePage(x, status, templates().Lookup("link"), s, directives...)
}

var errGone = oauth.Refuse(http.StatusNotFound, "not_found",
	"this link has expired, its connection has ended, or it was not copied whole")

func (h *Host) showError(x *oauth.Request, err error) error {
	if errors.Is(err, links.ErrGone) {
		err = errGone
	}
	e, isOurs := errors.AsType[*oauth.Error](err)
	if !isOurs {
		e = oauth.Unavailable("links are not working just now", err)
	}
	e = x.ReportAndLog(e)
	if isFromScript(x) {
		e.Write(x.W)
		return nil
	}
	var s shown
	s.Heading, s.Lines = "That did not work", []string{pages.Sentence(e.Description)}
	if errors.Is(e, errGone) {
		s.Heading, s.Lines = "This link does not work", append(s.Lines, "Ask your assistant for a new one.")
	} else if id := x.Notes.Facts()[linkParam]; x.Endpoint.URL != "" {
		s.Next.URL, s.Next.Label = addressOf(x, x.Called(), cmp.Or(id, x.R.URL.Query().Get(linkParam))), "Start again"
	}
	return h.show(x, e.Status, s)
}
