package pages

import (
	"crypto/rand"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/mcpfamily/mcpfamily/internal/request/oauth"
	"github.com/mcpfamily/mcpfamily/mcpbroker/internal/clients"
	"github.com/mcpfamily/mcpfamily/mcpbroker/internal/grants"
	"github.com/mcpfamily/mcpfamily/mcpbroker/internal/seal"
)

// A browser's ID is in its cookie's name too. Two logins that start at the same
// moment then set two cookies, and neither replaces the other's.
const browserCookiePrefix = "__Host-mcp-browser-"

// SetCookie seals a value in a cookie.
func (s *Server) SetCookie(x *oauth.Request, name string, k seal.Kind, value any, lifetime time.Duration) error {
	sealed, err := s.sealer().Seal(x, k, value, s.Now().Add(lifetime))
	if err != nil {
		return err
	}
	WriteCookie(x, name, sealed, lifetime)
	return nil
}

// OpenCookie reports whether the browser has sent a cookie that [Server.SetCookie] sealed.
func (s *Server) OpenCookie(x *oauth.Request, name string, k seal.Kind, into any) bool {
	cookie, err := x.R.Cookie(name)
	return err == nil && s.sealer().Open(x, k, cookie.Value, into) == nil
}

// WriteCookie removes the cookie if its lifetime is below zero.
func WriteCookie(x *oauth.Request, name, sealed string, lifetime time.Duration) {
	// Lax, because the provider sends the browser back from another site.
	http.SetCookie(x.W, &http.Cookie{
		Name: name, Value: sealed, Path: "/", MaxAge: int(lifetime.Seconds()),
		Secure: true, HttpOnly: true, SameSite: http.SameSiteLaxMode,
	})
}

var errOtherBrowser = oauth.Forbidden("this browser blocks cookies, or the login began in another browser")

// browserID returns the ID that the browser has, or a new one.
func (s *Server) browserID(x *oauth.Request) string {
	for _, cookie := range x.R.Cookies() {
		var known string
		isOurs := strings.HasPrefix(cookie.Name, browserCookiePrefix)
		if isOurs && s.sealer().Open(x, seal.Browser, cookie.Value, &known) == nil {
			return known
		}
	}
	return rand.Text()
}

// markBrowser sets the cookie that checkBrowser looks for.
func (s *Server) markBrowser(x *oauth.Request, l *grants.Request) error {
	return s.SetCookie(x, browserCookiePrefix+l.Browser, seal.Browser, l.Browser, 2*grants.LoginLifetime)
}

func (s *Server) checkBrowser(x *oauth.Request, l *grants.Request) error {
	cookie, err := x.R.Cookie(browserCookiePrefix + l.Browser)
	if errors.Is(err, http.ErrNoCookie) {
		return errOtherBrowser
	}
	var id string
	if err := s.sealer().OpenOr(x, seal.Browser, cookie.Value, &id, errOtherBrowser); err != nil {
		return err
	}
	if id != l.Browser {
		return errOtherBrowser
	}
	return nil
}

// A browser remembers its user's consents in one cookie, so that the next login needs no page.
const (
	consentsCookie  = "__Host-mcp-consents"
	consentLifetime = 30 * 24 * time.Hour
	// maxConsents keeps the cookie near 1 KB. The oldest is forgotten, and asked for again.
	maxConsents = 16
)

// A consent is one that a browser has given.
type consent struct {
	To string `json:"to"`
	At int64  `json:"at"`
}

func consentID(l *grants.Request) string {
	// At the shared URL it is for one workspace alone.
	return seal.Digest(append([]string{l.Client, l.RedirectURI, l.Shared.URL + l.Endpoint.URL}, l.Scopes...)...)
}

func isAbout(l *grants.Request) func(consent) bool {
	return func(c consent) bool { return c.To == consentID(l) }
}

// canBeRemembered is false where any program could claim the redirect URI (RFC 8252 section 8.6).
func canBeRemembered(l *grants.Request) bool {
	return !clients.IsLoopback(l.RedirectURI) && !clients.HasCustomScheme(l.RedirectURI)
}

// consents takes a cookie that does not open as none.
func (s *Server) consents(x *oauth.Request) (given []consent) {
	if !s.OpenCookie(x, consentsCookie, seal.Consents, &given) {
		return nil
	}
	return slices.DeleteFunc(given, func(c consent) bool { return s.Now().Sub(time.Unix(c.At, 0)) > consentLifetime })
}

func (s *Server) remembersConsent(x *oauth.Request, l *grants.Request) bool {
	return canBeRemembered(l) && slices.ContainsFunc(s.consents(x), isAbout(l))
}

func (s *Server) rememberConsent(x *oauth.Request, l *grants.Request) error {
	given := append([]consent{{consentID(l), s.Now().Unix()}}, slices.DeleteFunc(s.consents(x), isAbout(l))...)
	return s.SetCookie(x, consentsCookie, seal.Consents, given[:min(len(given), maxConsents)], consentLifetime)
}

func (s *Server) forgetConsent(x *oauth.Request, l *grants.Request) error {
	if !s.remembersConsent(x, l) {
		return nil
	}
	others := slices.DeleteFunc(s.consents(x), isAbout(l))
	return s.SetCookie(x, consentsCookie, seal.Consents, others, consentLifetime)
}
