package pages

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/mcpfamily/mcpfamily/internal/request/oauth"
	"github.com/mcpfamily/mcpfamily/mcpbroker/internal/apps"
	"github.com/mcpfamily/mcpfamily/mcpbroker/internal/clients"
	"github.com/mcpfamily/mcpfamily/mcpbroker/internal/grants"
	"github.com/mcpfamily/mcpfamily/mcpbroker/internal/ledger"
	"github.com/mcpfamily/mcpfamily/mcpbroker/internal/provider"
	"github.com/mcpfamily/mcpfamily/mcpbroker/internal/seal"
	"github.com/mcpfamily/mcpfamily/mcpbroker/internal/store"
	"github.com/mcpfamily/mcpfamily/mcproutes"
)

var (
	errOtherProvider = oauth.Forbidden("the answer did not come from the provider that this login was sent to")
	// errLoginFinished is no fault, so it has no code.
	errLoginFinished = oauth.Refuse(http.StatusOK, "", "your app has had its answer")
)

const (
	codeLifetime = time.Minute
	// switchCookie has the state while a user is at Cognito's logout page, which does not carry one.
	switchCookie = "__Host-mcp-switch"
)

// A state is what the provider is given, and brings back to the callback.
type state struct {
	Grant string `json:"grant"`
}

// sendToProvider must be called only once the user has consented.
func (s *Server) sendToProvider(x *oauth.Request, l *grants.Request) error {
	p, err := provider.Of(x, s.HasTenants)
	if err != nil {
		Redirect(x, errorURL(l, x.ReportAndLog(err)))
		return nil
	}
	g, err := s.Begin(x, l, p.Issuer)
	if err != nil {
		return err
	}
	sealed, err := s.sealForm(x, seal.State, state{g.ID}, l)
	switch {
	case err != nil:
		return err
	case l.Account.CognitoLogout:
		WriteCookie(x, switchCookie, sealed, grants.LoginLifetime)
		Redirect(x, p.CognitoLogoutURL())
	default:
		Redirect(x, p.LoginURL(sealed, g.Login.Verifier, l.Account.Prompt))
	}
	return nil
}

// Callback takes the provider's answer (RFC 6749 section 4.1.2).
//
// One browser may deliver it several times, at once or in turn: after a double click, a reload or
// the back button. The first delivery of a code does the work, and writes the outcome in the grant.
// The others wait for that, and then all answer from what was written.
func (s *Server) Callback(x *oauth.Request) error {
	answer, err := parseLink(x)
	if err != nil {
		return err
	}
	if cookie, err := x.R.Cookie(switchCookie); err == nil && !answer.Has("state") && !answer.Has("code") {
		return s.afterLogout(x, cookie.Value)
	}
	var g *grants.Grant
	err = store.WhileBusy(x, func() error {
		if g, err = s.grantOfState(x, answer.Get("state"), answer.Get("code")); err != nil {
			return err
		}
		return s.finishLogin(x, g, answer)
	})
	switch {
	case err != nil:
		return err
	case g.State() == grants.Authorized:
		return s.sendCode(x, g)
	}
	return s.showFailure(x, g.Login)
}

// afterLogout goes on to the login that the user asked for with another account.
func (s *Server) afterLogout(x *oauth.Request, sealedState string) error {
	WriteCookie(x, switchCookie, "", -time.Second)
	g, err := s.grantOfState(x, sealedState, "")
	if err != nil {
		return err
	}
	l := &g.Login.Request
	l.Account.CognitoLogout = false
	return s.sendToProvider(x, l)
}

// grantOfState returns a pending, failed or authorized grant, for the browser that began it. It opens a
// state that has expired too, so that the page can say what became of its login.
func (s *Server) grantOfState(x *oauth.Request, text, code string) (*grants.Grant, error) {
	var sent state
	stateErr := s.open(x, seal.State, text, &sent)
	if sent.Grant == "" {
		return nil, stateErr
	}
	g, err := s.Find(x, sent.Grant)
	switch {
	case err != nil && !ledger.HasEnded(err):
		return nil, err
	case g.Version == 0:
		return nil, errLoginExpired
	case g.Login == nil:
		return nil, errLoginFinished
	}
	l := &g.Login.Request
	x.Endpoint, x.Shared, x.Record.Client = l.Endpoint, l.Shared, l.Client
	// Otherwise one user could consent, and pass the provider's link to another.
	wrongBrowser := s.checkBrowser(x, l)
	isReload := g.State() == grants.Failed && g.Login.HasJudged(code) && wrongBrowser == nil
	switch {
	case stateErr != nil && !isReload:
		return nil, stateErr
	case wrongBrowser != nil:
		return nil, wrongBrowser
	}
	return g, x.Facade.LookUpProvider(x)
}

// finishLogin leaves a grant authorized or failed. After an error it is as it was, so the user can
// reload the page.
func (s *Server) finishLogin(x *oauth.Request, g *grants.Grant, answer url.Values) error {
	code := answer.Get("code")
	switch {
	case !answer.Has("error") && code == "":
		return clients.ErrLinkCutOff
	case g.Login.HasJudged(code):
		return nil
	}
	p, err := provider.Of(x, s.HasTenants)
	if err != nil {
		// Nothing has been spent, so this failure is told to the client and not written.
		g.Login.Failure = grants.FailureOf(x.ReportAndLog(err))
		return nil
	}
	if p.Issuer != g.Login.Issuer || !p.Sent(answer) {
		// A misspelt Issuer is the usual cause, and only this shows it.
		return errOtherProvider.Because(fmt.Errorf("the issuer is %q, and iss is %.200q", p.Issuer, answer.Get("iss")))
	}
	if !answer.Has("error") {
		return s.Grants.Authorize(x, p, g, code)
	}
	e := x.ReportAndLog(provider.ExplainCallbackError(answer.Get("error"), answer.Get("error_description")))
	if e.Status == http.StatusInternalServerError && g.State() != grants.Pending {
		return nil // a provider may call the second click of a double click a bad request
	}
	return s.Fail(x, g, grants.FailureOf(e))
}

// sendCode gives each delivery a code of its own. The first to be redeemed wins, and the
// others are then refused without ending the grant, as a second use of one code would.
func (s *Server) sendCode(x *oauth.Request, g *grants.Grant) error {
	l := &g.Login.Request
	code := grants.Code{Grant: g.Ref(), RedirectURI: l.RedirectURI, Challenge: l.Challenge, ID: rand.Text()}
	sealed, err := s.sealer().Seal(x, seal.Code, code, s.Now().Add(codeLifetime))
	if err == nil && l.Remember {
		err = s.rememberConsent(x, l)
	}
	if err == nil && l.Workspace != "" {
		err = s.SetCookie(x, workspaceCookie, seal.Workspace, l.Workspace, consentLifetime)
	}
	if err != nil {
		return err
	}
	g.NoteIn(x)
	x.Record.TenantAccepted, x.Record.Code, x.Record.Reason = true, "", ""
	Redirect(x, answerURL(l, url.Values{"code": {sealed}}))
	return nil
}

// showFailure answers a callback whose login has failed. What only the user, an administrator or
// the operator can mend gets a page, since few clients show an error. The rest goes to the client.
func (s *Server) showFailure(x *oauth.Request, sent *grants.Login) error {
	l, e := &sent.Request, x.Report(sent.Failure.Err())
	switch {
	case sent.Failure.Account != "":
		return s.showRefusal(x, *l, sent.Failure)
	case !l.ShowsErrors && (errors.Is(e, provider.ErrSecretRefused) || errors.Is(e, apps.ErrNotAllowed)):
		return s.showError(x, e, l)
	case errors.Is(e, provider.ErrNotLoggedIn):
		if err := s.forgetConsent(x, l); err != nil {
			return err
		}
	}
	Redirect(x, errorURL(l, e))
	return nil
}

func (s *Server) showRefusal(x *oauth.Request, l grants.Request, failure *grants.Failure) error {
	workspace, other, err := s.offerOtherWorkspace(x, l)
	if err != nil {
		return err
	}
	l.Account, l.Refusal = failure.Switch, failure.Description
	form, err := s.sealForm(x, seal.ConsentForm, l, &l)
	if err != nil {
		return err
	}
	return WritePage(x, failure.Status, templates().Lookup("refused"), map[string]any{
		"Brand": s.BrandOf(x), "Account": failure.Account, "Endpoint": x.Endpoint.URL, "What": Sentence(failure.Description),
		"Action": x.Facade.URLOf(x.Called(), mcproutes.RoleConsent), "Request": form,
		"Workspace": workspace, "OtherWorkspace": other,
	})
}
