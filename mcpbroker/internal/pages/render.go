package pages

import (
	"bytes"
	_ "embed" // for the pages
	"encoding/base64"
	"errors"
	"fmt"
	"html/template"
	"net/http"
	"strings"
	"sync"

	"github.com/mcpfamily/mcpfamily/internal/request/oauth"
	"github.com/mcpfamily/mcpfamily/mcpbroker/internal/apps"
	"github.com/mcpfamily/mcpfamily/mcpbroker/internal/clients"
	"github.com/mcpfamily/mcpfamily/mcpbroker/internal/grants"
)

// Brand is how a tenant appears on the broker's pages.
type Brand struct {
	Name string
	// Logo is a small PNG, JPEG, GIF, WebP or SVG file. It is put in the page itself.
	Logo []byte
}

// LogoURL returns the logo as a data URL, or "".
func (b Brand) LogoURL() template.URL {
	if len(b.Logo) == 0 {
		return ""
	}
	mediaType := http.DetectContentType(b.Logo)
	if !strings.HasPrefix(mediaType, "image/") {
		mediaType = "image/svg+xml" // which runs no script as an image
	}
	return template.URL("data:" + mediaType + ";base64," + base64.StdEncoding.EncodeToString(b.Logo))
}

// ConsentPage is what the consent page's template is given. The page must post a form
// to Action, with Request as the field "request" and "allow" or "deny" as "answer". It
// may have inline styles and data URLs as images, and nothing else.
type ConsentPage struct {
	Brand Brand
	// Client is the client's name. Unless ClientIsOurs, the client chose it.
	Client       string
	ClientIsOurs bool
	// ClientHost is the host of the client's metadata document, if it has one.
	ClientHost string
	// ReturnsTo is the host that gets the code. IsLocal means that it is a program on the
	// user's machine. IsAppLink means that the address has a scheme of its own, such as
	// "cursor:". That can lead anywhere, so ReturnsTo is then the whole address.
	ReturnsTo string
	IsLocal   bool
	IsAppLink bool
	Endpoint  string
	// Workspace is the tenant that the user chose at the shared URL, or empty. Show it, or Endpoint.
	Workspace string
	// OtherWorkspace is then the address of the page that asks for another.
	OtherWorkspace string
	// Permissions has each of Scopes in the words of Config.ScopeDescriptions, or else by its name.
	Scopes      []string
	Permissions []string
	// RememberedDays is how long this browser will not ask again after a login, or 0.
	RememberedDays int

	Action, Request string
}

//go:embed pages.html
var pagesSource string

// templates is parsed at first use, which a cold start for an MCP request never reaches.
var templates = Templates("")

// Templates returns more templates, which can use our "head" and "brand".
func Templates(more string) func() *template.Template {
	return sync.OnceValue(func() *template.Template { return template.Must(template.New("").Parse(pagesSource + more)) })
}

// contentPolicy has no form-action: browsers apply that to the redirects after a form
// too, and those may end at any client's scheme.
const contentPolicy = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; " +
	"frame-ancestors 'none'"

// WritePage allows a page nothing but its styles and images, and any directives that are given.
func WritePage(x *oauth.Request, status int, page *template.Template, data any, directives ...string) error {
	var body bytes.Buffer
	if err := page.Execute(&body, data); err != nil {
		return oauth.Misconfigured(fmt.Errorf("the page's template: %w", err))
	}
	header := x.W.Header()
	oauth.SetContent(x.W, "text/html; charset=utf-8", oauth.NoStore)
	header.Set("Content-Security-Policy", strings.Join(append([]string{contentPolicy}, directives...), "; "))
	header.Set("X-Frame-Options", "DENY")
	// Under no-referrer, a browser would give the form's origin as "null". The whole address would
	// take up too much of the gateway's room for headers.
	header.Set("Referrer-Policy", "strict-origin")
	x.W.WriteHeader(status)
	_, _ = x.W.Write(body.Bytes()) // fails only if the client has gone
	return nil
}

const (
	connectAgain = "Go back to your app, and connect again."
	tellOperator = "Tell whoever runs this server; trying again will not help until they have mended it."
)

// adviceFor returns a page's heading, and what the user should do next.
func adviceFor(e *oauth.Error) (heading, next string) {
	is := func(known error) bool { return errors.Is(e, known) }
	switch {
	case is(errLoginFinished):
		return "This login is finished", "You can close this page, and go back to your app."
	case is(errNothingGranted):
		return "Nothing was granted", "The app has been given no access. You can close this page."
	case is(errLoginExpired):
		return "This login has expired", connectAgain
	case is(grants.ErrTooManyAttempts):
		return "This login was tried too often", connectAgain
	case is(clients.ErrLinkCutOff):
		return "This link is incomplete", "It may have been cut off when it was copied. Copy the whole link, or go back " +
			"to your app and connect again."
	case is(errOtherBrowser):
		return "This login needs a cookie", "Allow cookies for this site, and use one browser from start to finish. " +
			connectAgain
	case is(clients.ErrUnknown):
		return "This app is not known here", "Remove this server from your app, and add it again."
	case is(clients.ErrNotAllowed):
		return "This app is not allowed here", "Use another app, or ask whoever runs this server to allow this one."
	case is(apps.ErrNotAllowed):
		return "This app is not allowed here", "Use another app, or ask your administrator to allow this one."
	case is(oauth.ErrNotFound):
		return "There is no server at this address", "Check the address that you gave your app."
	case is(errOtherSite), is(errOtherProvider):
		return "This login was stopped", connectAgain + " If this page returns, tell whoever runs this server."
	case e.Status == http.StatusServiceUnavailable:
		return "Logins are not working just now", "Wait a moment, and reload this page."
	case e.Status >= http.StatusInternalServerError:
		return "This server's login is set up wrongly", "Nothing is wrong with your account. " + tellOperator
	}
	return "The app's request cannot be used", connectAgain + " If this page returns, tell whoever makes the app."
}

// A problem is what an error page says.
type problem struct {
	Status                    int
	Code, Heading, What, Next string
	App, Workspace            string
	// Link tells the client, if there is a login whose redirect URI has matched.
	Link      template.URL
	ReturnsTo string
}

// showError takes a nil login if the client is not to be told.
func (s *Server) showError(x *oauth.Request, e *oauth.Error, l *grants.Request) error {
	p := &problem{Status: e.Status, Code: e.Code, What: Sentence(e.Description)}
	if p.Heading, p.Next = adviceFor(e); e.Status == http.StatusUnauthorized {
		p.Status = http.StatusBadRequest // a browser has no credentials to offer
	}
	if e.Status == http.StatusServiceUnavailable && x.R.Method == http.MethodPost {
		p.Next = "Wait a moment, go back, and try again." // a reload would only show this again
	}
	if l != nil {
		// The client's registration has refused the schemes that could run in the page.
		p.Link, p.ReturnsTo = template.URL(errorURL(l, e)), clients.Shown(l.RedirectURI)
	}
	if l != nil && (errors.Is(e, apps.ErrNotAllowed) || errors.Is(e, clients.ErrNotAllowed)) {
		p.App, p.Workspace = apps.Of(l.Client, l.RedirectURI).Name(), workspaceOf(x)
	}
	return s.show(x, page{Name: errorPage, Problem: p})
}

// Sentence makes an error's description fit for a page.
func Sentence(description string) string {
	return strings.ToUpper(description[:1]) + description[1:] + "."
}
