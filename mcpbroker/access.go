package mcpbroker

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/mcpfamily/mcpfamily/internal/request/oauth"
	"github.com/mcpfamily/mcpfamily/mcpfacade"
)

// maxTokenBytes leaves room within the gateway's 10,240 bytes of headers.
const maxTokenBytes = 4096

// An accessToken holds all that an MCP request needs, so checking one calls nothing, or see cutoff.go.
type accessToken struct {
	Grant    oauth.GrantRef `json:"grant,omitzero"` // a machine's has no ID
	Endpoint string         `json:"aud"`
	Client   string         `json:"client"`
	Issuer   string         `json:"iss"`
	Subject  string         `json:"sub"`
	Scopes   []string       `json:"scopes,omitempty"`
	Expires  int64          `json:"exp"`
	Claims   map[string]any `json:"claims,omitempty"`

	// Key is the ID of the machine's key that the token was issued for.
	Key       string    `json:"key,omitempty"`
	Trace     *trace    `json:"trace,omitempty"`
	Grantable *[]string `json:"grantable,omitempty"`
}

func (b *Broker) newAccessToken(g *grant, scopes []string, expires time.Time) *accessToken {
	token := &accessToken{
		Endpoint: g.Endpoint, Client: g.Client, Issuer: g.Issuer, Subject: g.Subject,
		Scopes: scopes, Expires: expires.Unix(), Claims: map[string]any{}, Key: g.keyID,
	}
	if token.Grant.Chosen = g.Chosen; g.ID != "" {
		token.Grant = g.ref()
	}
	if b.config.Connections && g.keyID == "" {
		token.Trace = &trace{g.origin, g.app(), g.readAt}
	}
	return token
}

func (b *Broker) sealAccessToken(x *request, g *grant, scopes []string, expires time.Time) (string, error) {
	token := b.newAccessToken(g, scopes, expires)
	sealed, err := b.sealer.seal(x, kindAccessToken, token, expires)
	if err == nil && len(sealed) > maxTokenBytes {
		err = oauth.Misconfigured(fmt.Errorf("a token's URLs and scopes alone are over %d bytes", maxTokenBytes))
	}
	if err != nil {
		return "", err
	}
	claims := g.Session.claims()
	for _, name := range b.config.Claims {
		if claims[name] == nil {
			continue
		}
		token.Claims[name] = claims[name]
		longer, err := b.sealer.seal(x, kindAccessToken, token, expires)
		switch {
		case err != nil:
			return "", err
		case len(longer) > maxTokenBytes:
			delete(token.Claims, name)
			x.Logger.WarnContext(x, "mcpbroker: left a claim out of a token, to keep it within 4 KB", "claim", name)
		default:
			sealed = longer
		}
	}
	// This goes in last, and only if it fits: without it, a list of tools merely hides less.
	if token.Grantable = g.Grantable; token.Grantable != nil {
		if longer, err := b.sealer.seal(x, kindAccessToken, token, expires); err == nil && len(longer) <= maxTokenBytes {
			sealed = longer
		}
	}
	return sealed, nil
}

// Verify implements [mcpfacade.Broker].
func (b *Broker) Verify(ctx context.Context, endpoint mcpfacade.Endpoint, text string) (*mcpfacade.Claims, error) {
	x, ok := oauth.From[request](ctx)
	if ok && x.IsResumed && x.Endpoint == endpoint && text == "" {
		if err := b.checkStillConnected(x); err != nil {
			return nil, err
		}
		return x.Claims, nil
	}
	if !ok || x.Endpoint != endpoint || x.Claims != nil {
		// The token is not that of a request which the facade is checking, so it leaves no trace in one.
		x = &request{Context: ctx, Endpoint: endpoint, Arrived: time.Now(), Provider: b.facade.Provider}
		if b.facade.Tenants != nil {
			provider, err := b.facade.Tenants(ctx, endpoint)
			if err != nil {
				return nil, err
			}
			x.Provider = &provider
		}
	}
	return server{b}.Verify(x, text)
}

// checkAccessToken returns a token that is live at the endpoint.
func (b *Broker) checkAccessToken(x *request, text string) (*accessToken, error) {
	token := new(accessToken)
	if len(text) > maxTokenBytes {
		return nil, mcpfacade.ErrInvalidToken
	}
	err := b.sealer.openOr(x, kindAccessToken, text, token, mcpfacade.ErrInvalidToken)
	if err == nil && token.Endpoint != x.Called().URL {
		err = mcpfacade.ErrInvalidToken
	}
	if err == nil {
		err = choose(x, token.Grant.Chosen, mcpfacade.ErrInvalidToken)
	}
	switch isUser := token.Grant.ID != ""; {
	case err != nil:
	case token.Key != "" && !b.config.MachineKeys:
		err = mcpfacade.ErrInvalidToken
	case isUser && x.Provider != nil && !acceptsIssuer(x.Provider, token.Issuer, isEnterprise(token.Grant.ID)):
		// A tenant that is made again with another provider is another tenant, under the same name.
		err = mcpfacade.ErrInvalidToken
	case token.Key != "":
		_, err = b.liveKey(x, token.Key, mcpfacade.ErrInvalidToken)
	case b.config.CutOffWithin != 0:
		err = b.checkNotCutOff(x, token)
	}
	return token, err
}

func (s server) Verify(x *request, text string) (*mcpfacade.Claims, error) {
	check := s.b.checkAccessToken
	if s.b.looksLikeKey(text) {
		check = s.b.verifyKey
	}
	token, err := check(x, text)
	if err != nil {
		return nil, err
	}
	x.Grant, x.Grantable = token.Grant, token.Grantable
	if token.Grant.ID == "" {
		x.Grantable = &token.Scopes // a machine cannot ask for more
	}
	if s.b.config.Connections {
		x.Record.Connection = cmp.Or(token.Grant.ID, token.Key)
	}
	if token.Trace != nil {
		x.Record.App, x.ConnectedAt = token.Trace.App.name(), token.Trace.Created
	}
	// The standard claims are set last, so that no provider's claim can stand in for one.
	raw := token.Claims
	if raw == nil {
		raw = make(map[string]any, 8)
	}
	raw["iss"], raw["sub"], raw["aud"], raw["client_id"] = token.Issuer, token.Subject, token.Endpoint, token.Client
	raw["scope"], raw["exp"], raw["grant_id"] = strings.Join(token.Scopes, " "), float64(token.Expires), token.Grant.ID
	return &mcpfacade.Claims{
		Issuer:   token.Issuer,
		Subject:  token.Subject,
		ClientID: token.Client,
		Audience: []string{token.Endpoint},
		Scopes:   token.Scopes,
		Expiry:   time.Unix(token.Expires, 0),
		Raw:      raw,
	}, nil
}
