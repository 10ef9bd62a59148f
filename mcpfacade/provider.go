package mcpfacade

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/mcpfamily/mcpfamily/internal/request/oauth"
	"github.com/mcpfamily/mcpfamily/internal/request/upstream"
	"github.com/mcpfamily/mcpfamily/internal/shared/weburl"
	"github.com/mcpfamily/mcpfamily/mcproutes"
)

// Provider is an OAuth provider, and how its tokens are judged.
type Provider struct {
	// Issuer is the provider's issuer URL, exactly as the provider spells it.
	Issuer string

	// Mode says whom clients log in with.
	Mode Mode

	// Scopes are what clients are told to ask for, besides RequiredScopes.
	// Behind a broker with no Entitle, every user holds all of them that no rule names,
	// so list a privileged scope only with Entitle.
	// "offline_access" is no scope of the endpoint's, so it stays out of the
	// challenge; discovery lists it, and the relay asks for it.
	Scopes []string
	// RequiredScopes must all be in a token. One that ends an item of Scopes
	// after a slash, as Entra's do, is asked for under that longer name.
	RequiredScopes []string
	// Rules asks for more scopes for some tools, prompts and resources.
	Rules *ScopeRules
	// ImpliedScopes says which scopes a broader one includes, as in {"admin": {"read"}}. A
	// token with the broader one then counts as having them, in Claims.Scopes too.
	ImpliedScopes map[string][]string

	// Bind replaces the rule that a token's audience is the endpoint's URL, for
	// providers that cannot issue such tokens. It must return true only if the
	// claims were issued for this server and this endpoint.
	Bind func(Endpoint, *Claims) bool

	// Verify replaces JWT verification, for opaque tokens. It returns an error
	// that wraps [ErrInvalidToken] for anything but a live access token; any
	// other error gives 503. Audience, expiry and scopes are still checked.
	Verify func(ctx context.Context, token string) (*Claims, error)

	// AuthorizeParams are set on each request that the relay sends to the
	// provider's authorization endpoint, such as "prompt": "consent".
	AuthorizeParams map[string]string
	// DropResource has the relay leave out the resource parameter, which Entra
	// refuses. Tokens then lack the endpoint's audience, so it needs Bind. A
	// refresh that names no scope gets the endpoint's, as Entra demands.
	DropResource bool
	// HideRegistration keeps the provider's registration endpoint out of
	// discovery, for one that only an administrator can call, such as Okta's.
	HideRegistration bool
	// AllowClientCredentials has the relay pass on the client_credentials grant,
	// so that a machine can get a token for an endpoint.
	AllowClientCredentials bool

	// Client is the one client that the broker logs users in as. With a broker it is
	// required, Scopes and RequiredScopes are the endpoint's own, and Rules, ImpliedScopes,
	// AuthorizeParams and AssertionIssuers are the only other fields that apply.
	Client *ProviderClient
	// AssertionIssuers turns on enterprise-managed authorization, with the broker. The token route
	// then takes ID-JAGs that these issuers have signed. It is usually just Issuer.
	AssertionIssuers []string
}

// ProviderClient is the broker's registration at a provider.
type ProviderClient struct {
	ID string
	// Secret is empty for a public client. PKCE is always used.
	Secret string
	// Scopes are asked of the provider. For OpenID Connect the default is openid, and
	// those of email, profile and offline_access that the provider lists.
	Scopes []string

	// AuthorizeURL, TokenURL and Identify are for plain OAuth 2, such as GitHub's.
	// Without them the provider's issuer must have OpenID discovery.
	AuthorizeURL, TokenURL string
	// Identify returns the claims of the user whom a provider's access token belongs
	// to. "sub" must be text that never changes. It returns an error that wraps
	// [ErrInvalidToken] if the token has been revoked.
	Identify func(ctx context.Context, accessToken string) (map[string]any, error)

	// Where tenants have different providers, the broker must know which one answered.
	// A provider that sends no iss parameter needs one of these two.

	// CallbackName gives the provider a redirect URI of its own: the callback's, with
	// "?provider=" and this name. No other provider may have the same.
	CallbackName string
	// Trusted lets the provider use the plain callback. Providers that do so could steal each
	// other's codes, so set it only for those that you trust, such as one that all tenants share.
	// A provider that sends iss, or has a CallbackName, needs no trust beside it.
	Trusted bool
}

// Mode says which authorization server an endpoint's metadata names.
type Mode int

const (
	// ModeAuto is ModeRelay if the family has all OAuth routes, and else ModeDirect.
	ModeAuto Mode = iota
	// ModeDirect names the provider. Any relay routes still work, for clients
	// that do not read the metadata.
	ModeDirect
	// ModeRelay names the endpoint itself, whose authorize and token routes hand
	// on to the provider. It cannot work with a provider that sends its own iss
	// parameter back to clients.
	ModeRelay
)

// String returns "auto", "direct" or "relay".
func (m Mode) String() string {
	switch m {
	case ModeAuto:
		return "auto"
	case ModeDirect:
		return "direct"
	case ModeRelay:
		return "relay"
	}
	return strconv.Itoa(int(m))
}

// ErrInvalidToken is what [Provider.Verify] wraps to refuse a token.
var ErrInvalidToken = errors.New("invalid token")

func (p *Provider) relays(routes mcproutes.OAuthRoutes) bool {
	return p.Mode != ModeDirect && routes == mcproutes.OAuthFull
}

// reservedParams carry a client's own security, so a config cannot replace them.
var reservedParams = []string{
	"response_type", "client_id", "redirect_uri", "state", "nonce", "code_challenge", "code_challenge_method", "resource",
	"request", "request_uri",
}

// checkIssuer is apart from check because it is too slow to repeat on every request.
func (p *Provider) checkIssuer() error {
	_, err := weburl.ParseSecure(p.Issuer)
	if err == nil && strings.ContainsAny(p.Issuer, "? ") {
		err = errors.New("it must have no query and no space")
	}
	if err != nil {
		return fmt.Errorf("Issuer is %q: %w", p.Issuer, err)
	}
	return nil
}

func (p *Provider) check(family *mcproutes.Family) error {
	routes := family.OAuth
	if family.Broker {
		if err := p.checkForBroker(); err != nil {
			return err
		}
	}
	switch {
	case !family.Broker && len(p.AssertionIssuers) > 0:
		return errors.New("AssertionIssuers is set, but only the broker takes ID-JAGs; deploy with ServerProps.Broker")
	case p.Mode < ModeAuto || p.Mode > ModeRelay:
		return fmt.Errorf("Mode is %d; use ModeAuto, ModeDirect or ModeRelay", p.Mode)
	case p.Mode == ModeRelay && routes != mcproutes.OAuthFull:
		return errors.New("Mode is ModeRelay, but the family has no authorize and token routes; " +
			"deploy it with OAuth: mcproutes.OAuthFull, or use ModeDirect")
	case p.DropResource && p.Bind == nil:
		return errors.New("DropResource is true without Bind, so nothing would tie a token to an endpoint; set Bind")
	case (p.DropResource || len(p.AuthorizeParams) > 0) && !p.relays(routes):
		return errors.New("DropResource or AuthorizeParams is set, " +
			"but in direct mode clients do not pass through the relay; use ModeRelay, or remove it")
	case p.AllowClientCredentials && !p.relays(routes):
		return errors.New("AllowClientCredentials is true, but in direct mode the provider decides which grants work; " +
			"remove it")
	}
	for name := range p.AuthorizeParams {
		if slices.Contains(reservedParams, name) {
			return fmt.Errorf("AuthorizeParams has %q, which only the client may set; remove it", name)
		}
	}
	for broader, narrower := range p.ImpliedScopes {
		if err := checkScopes("ImpliedScopes", append([]string{broader}, narrower...)); err != nil {
			return err
		}
	}
	return cmp.Or(checkScopes("Scopes", p.Scopes), checkScopes("RequiredScopes", p.RequiredScopes), p.Rules.check())
}

func (p *Provider) checkForBroker() error {
	c := p.Client
	switch {
	case c == nil || c.ID == "":
		return errors.New("Client has no ID; give the client that is registered at the provider")
	case p.Mode != ModeAuto || p.Bind != nil || p.Verify != nil || p.DropResource || p.AllowClientCredentials:
		return errors.New("Mode, Bind, Verify, DropResource or AllowClientCredentials is set, but the broker issues " +
			"its own tokens; remove it")
	case (c.AuthorizeURL == "") != (c.Identify == nil) || (c.TokenURL == "") != (c.Identify == nil):
		return errors.New("Client has only some of AuthorizeURL, TokenURL and Identify; set all for plain OAuth 2, or none")
	}
	for _, issuer := range p.AssertionIssuers {
		if err := (&Provider{Issuer: issuer}).checkIssuer(); err != nil {
			return fmt.Errorf("AssertionIssuers has one whose %w", err)
		}
	}
	for field, text := range map[string]string{"AuthorizeURL": c.AuthorizeURL, "TokenURL": c.TokenURL} {
		if _, err := weburl.ParseSecure(text); text != "" && err != nil {
			return fmt.Errorf("Client.%s is %q: %w", field, text, err)
		}
	}
	return nil
}

const offlineAccess = upstream.OfflineAccess

// scopesToRequest returns Scopes, and each required scope that they lack.
func (p *Provider) scopesToRequest() []string {
	scopes := slices.Clone(p.Scopes)
	for _, required := range p.RequiredScopes {
		asksForIt := func(scope string) bool { return scope == required || strings.HasSuffix(scope, "/"+required) }
		if !slices.ContainsFunc(scopes, asksForIt) {
			scopes = append(scopes, required)
		}
	}
	return scopes
}

// resourceScopes are the scopes to request that concern the endpoint itself.
func (p *Provider) resourceScopes() []string {
	return slices.DeleteFunc(p.scopesToRequest(), func(scope string) bool { return scope == offlineAccess })
}

// grants are the grant types that the relay passes on.
func (p *Provider) grants() []string {
	if p.AllowClientCredentials {
		return []string{oauth.GrantCode, oauth.GrantRefresh, oauth.GrantClientCredentials}
	}
	return []string{oauth.GrantCode, oauth.GrantRefresh}
}
