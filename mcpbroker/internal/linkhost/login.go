package linkhost

import (
	"cmp"
	"crypto/rand"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"github.com/mcpfamily/mcpfamily/internal/request/oauth"
	"github.com/mcpfamily/mcpfamily/internal/shared/weburl"
	"github.com/mcpfamily/mcpfamily/mcpbroker/internal/grants"
	"github.com/mcpfamily/mcpfamily/mcpbroker/internal/pages"
	"github.com/mcpfamily/mcpfamily/mcpbroker/internal/provider"
	"github.com/mcpfamily/mcpfamily/mcpbroker/internal/seal"
	"github.com/mcpfamily/mcpfamily/mcpbroker/internal/store"
)

// Whoever opens a link logs in at its endpoint's provider. That gives them no grant and no token, only a cookie
// that says who they are. Nothing is stored until the provider has sent them back.

const (
	viewerCookie = "__Host-mcp-viewer"
	// logoutCookie has a link's ID while its user is at Cognito's logout page, which carries no state.
	logoutCookie = "__Host-mcp-link-logout"
	// statePrefix is followed by the link's ID, a dot, and a digest of the PKCE verifier.
	statePrefix       = "link."
	otherAccountParam = "other"
)

// A viewer has logged in for the links of one connection.
type viewer struct {
	Holder  string `json:"holder"`
	Account string `json:"account"`
	Nonce   string `json:"nonce"`
	// IsRefused means that they are someone else, or that a hook has refused them.
	IsRefused bool                  `json:"refused,omitempty"`
	Switch    provider.AccountAsked `json:"switch,omitzero"`
}

// formToken ties a form to one browser, and to one round of one link.
func (v *viewer) formToken(r *row) string { return seal.Digest(v.Nonce, r.Round) }

// viewerOf returns nil for a browser that has not logged in for a link.
func (h *Host) viewerOf(x *oauth.Request, r *row) *viewer {
	if v := new(viewer); h.Pages.OpenCookie(x, viewerCookie, seal.LinkViewer, v) && v.Holder == r.viewerName() {
		return v
	}
	return nil
}

func (r *row) viewerName() string { return seal.Digest(r.holder(), r.Opener) }

// A trip is a browser's way to the provider or to a service, and back. It is in a cookie of its link's own.
type trip struct {
	Verifier string `json:"verifier"`
	Round    string `json:"round"`
	// Service is empty on the way to the provider.
	Service string `json:"service,omitempty"`
}

func tripCookie(r *row) string { return "__Host-mcp-link-" + r.ID }

func (t trip) state(r *row) string {
	return statePrefix + r.ID + "." + seal.Digest("state", t.Verifier)
}

// beginTrip returns the address of an authorization request.
func (h *Host) beginTrip(x *oauth.Request, r *row, p *provider.Client, service, prompt string) (string, error) {
	t := trip{Verifier: oauth2.GenerateVerifier(), Round: r.Round, Service: service}
	err := h.Pages.SetCookie(x, tripCookie(r), seal.LinkLogin, t, grants.LoginLifetime)
	return p.LoginURL(t.state(r), t.Verifier, prompt), err
}

func (h *Host) providerOf(x *oauth.Request) (*provider.Client, error) {
	p, err := provider.Of(x, h.Access.HasTenants)
	if err == nil {
		p.AskOnlyWho()
	}
	return p, err
}

// sendToProvider asks for another account than that of a viewer who was refused.
func (h *Host) sendToProvider(x *oauth.Request, r *row, refused *viewer) error {
	p, err := h.providerOf(x)
	if err != nil {
		return err
	}
	asked := cmp.Or(refused, &viewer{}).Switch
	if asked.CognitoLogout {
		pages.WriteCookie(x, viewerCookie, "", -time.Second)
		pages.WriteCookie(x, logoutCookie, r.ID, time.Minute)
		pages.Redirect(x, p.CognitoLogoutURL())
		return nil
	}
	address, err := h.beginTrip(x, r, p, "", asked.Prompt)
	if err == nil {
		pages.Redirect(x, address)
	}
	return err
}

var (
	errOtherBrowser = oauth.Forbidden("this began in another browser or over ten minutes ago, or this browser blocks " +
		"cookies, so nothing was done")
	errOtherSender = oauth.Forbidden("the answer did not come from where you were sent, so nothing was done")
	errNotLetIn    = oauth.Forbidden("you did not log in there, or did not allow it, so nothing was done")
	errOtherUser   = oauth.Forbidden("the link is another user's")
)

// callback ends a trip. It always leads back to the link, whose page says how things stand.
func (h *Host) callback(x *oauth.Request, answer url.Values) error {
	id, _, _ := strings.Cut(strings.TrimPrefix(answer.Get("state"), statePrefix), ".")
	cookie, noLogout := x.R.Cookie(logoutCookie)
	isFromLogout := noLogout == nil && id == ""
	if isFromLogout {
		id = cookie.Value
		pages.WriteCookie(x, logoutCookie, "", -time.Second)
	}
	r, connection, err := h.live(x, id)
	if err != nil {
		return err
	}
	x.Notes.AddFact(linkParam, r.ID)

	var t trip
	hasTrip := h.Pages.OpenCookie(x, tripCookie(r), seal.LinkLogin, &t)
	switch {
	case !hasTrip && !isFromLogout && h.viewerOf(x, r) == nil:
		return errOtherBrowser
	case !hasTrip || t.state(r) != answer.Get("state") || t.Round != r.Round:
		// It is a reload, or another tab's.
	case t.Service != answer.Get(provider.ServiceParam):
		return errOtherSender
	case t.Service != "":
		err = h.linkAccount(x, r, connection, t, answer)
	default:
		err = h.logIn(x, r, t, answer)
	}
	if err == nil {
		pages.Redirect(x, r.URL)
	}
	return err
}

// redeem returns nil if another request has sent the same code. A provider may take a second use for theft.
func (h *Host) redeem(
	x *oauth.Request, p *provider.Client, r *row, t trip, answer url.Values,
) (*provider.Session, error) {
	switch {
	case !p.Sent(answer):
		return nil, errOtherSender
	case answer.Get("code") == "":
		return nil, errNotLetIn.Because(provider.ExplainCallbackError(answer.Get("error"), answer.Get("error_description")))
	}
	used := store.Row{Version: 1, Data: []byte(rand.Text()), Expires: h.Access.Now().Add(grants.LoginLifetime)}
	err := h.Access.Ledger.Rows.Put(x, "link code/"+seal.Digest(t.Verifier, answer.Get("code")), used)
	if errors.Is(err, store.ErrConflict) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	pages.WriteCookie(x, tripCookie(r), "", -time.Second)
	session, err := p.LogIn(x, answer.Get("code"), t.Verifier)
	return &session, err
}

func (h *Host) logIn(x *oauth.Request, r *row, t trip, answer url.Values) error {
	p, err := h.providerOf(x)
	if err != nil {
		return err
	}
	session, err := h.redeem(x, p, r, t, answer)
	if session == nil || err != nil {
		return err
	}
	x.Record.Issuer, x.Record.User = p.Issuer, session.Subject()
	refusal := error(errOtherUser)
	if session.Subject() == r.Opener {
		// The user may have been removed from the tenant since their token was issued.
		who := grants.Person{Endpoint: x.Endpoint.URL, Issuer: p.Issuer, Subject: r.Opener, Client: r.Client}
		_, refusal = h.Access.Judge(x, who, session.Claims(), x.Provider.RequiredScopes)
	}
	if refusal != nil && !oauth.IsRefusal(refusal) {
		return refusal
	}
	v := viewer{
		Holder: r.viewerName(), Account: session.Account(), Nonce: rand.Text(),
		IsRefused: refusal != nil, Switch: p.OtherAccount(session),
	}
	if v.IsRefused {
		_ = x.ReportAndLog(refusal) // the page gives no reason
	}
	return h.Pages.SetCookie(x, viewerCookie, seal.LinkViewer, v, min(grants.LoginLifetime, h.Access.AccessTokenLifetime))
}

// showRefusal says nothing of the link, or of whose it is.
func (h *Host) showRefusal(x *oauth.Request, r *row, who *viewer) error {
	_ = x.Report(errOtherUser)
	var s shown
	s.Heading, s.Facts = "This link is not for this account", [][2]string{{"Logged in as", who.Account}}
	s.Lines = []string{
		"A link works only for the person whose assistant asked for it, and only while they have access. " +
			"Nothing was shown or changed.",
		"If someone sent it to you, close this page.",
	}
	s.Next.URL, s.Next.Label = weburl.WithQuery(r.URL, url.Values{otherAccountParam: {"1"}}), "Use another account"
	return h.show(x, http.StatusForbidden, s)
}
