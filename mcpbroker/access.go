package mcpbroker

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/mcpfamily/mcpfamily/mcpfacade"
)

// maxTokenBytes leaves room within the gateway's 10,240 bytes of headers.
const maxTokenBytes = 4096

// An accessToken holds all that an MCP request needs, so checking one calls nothing.
type accessToken struct {
	Grant    grantRef       `json:"grant,omitzero"` // empty for a machine
	Endpoint string         `json:"aud"`
	Client   string         `json:"client"`
	Issuer   string         `json:"iss"`
	Subject  string         `json:"sub"`
	Scopes   []string       `json:"scopes,omitempty"`
	Expires  int64          `json:"exp"`
	Claims   map[string]any `json:"claims,omitempty"`
}

func (b *Broker) sealAccessToken(x *exchange, g *grant, scopes []string, expires time.Time) (string, error) {
	token := accessToken{
		Endpoint: g.Endpoint, Client: g.Client, Issuer: g.Issuer, Subject: g.Subject,
		Scopes: scopes, Expires: expires.Unix(), Claims: map[string]any{},
	}
	if g.ID != "" {
		token.Grant = g.ref()
	}
	sealed, err := b.sealer.seal(x, kindAccessToken, token, expires)
	if err == nil && len(sealed) > maxTokenBytes {
		err = fmt.Errorf("%w: a token's URLs and scopes alone are over %d bytes", errMisconfigured, maxTokenBytes)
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
			b.logger.WarnContext(x, "mcpbroker: left a claim out of a token, to keep it within 4 KB", "claim", name)
		default:
			sealed = longer
		}
	}
	return sealed, nil
}

const grantIDClaim = "grant_id"

// Verify implements [mcpfacade.Broker].
func (b *Broker) Verify(ctx context.Context, endpoint mcpfacade.Endpoint, text string) (*mcpfacade.Claims, error) {
	var token accessToken
	if len(text) > maxTokenBytes {
		return nil, mcpfacade.ErrInvalidToken
	}
	if err := b.sealer.openOr(ctx, kindAccessToken, text, &token, mcpfacade.ErrInvalidToken); err != nil {
		return nil, err
	}
	if token.Endpoint != endpoint.URL {
		return nil, mcpfacade.ErrInvalidToken
	}
	// The standard claims are set last, so that no provider's claim can stand in for one.
	raw := token.Claims
	if raw == nil {
		raw = make(map[string]any, 8)
	}
	raw["iss"], raw["sub"], raw["aud"], raw["client_id"] = token.Issuer, token.Subject, token.Endpoint, token.Client
	raw["scope"], raw["exp"], raw[grantIDClaim] = strings.Join(token.Scopes, " "), float64(token.Expires), token.Grant.ID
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

// ProviderToken returns the provider's access token for the user of an MCP request, so
// that a tool can call the provider's own API. It needs [Config.ShareProviderToken]. It
// reads the store, and renews a token that is about to expire. Never give it to the client.
//
// If the user must log in again, the error wraps [mcpfacade.ErrInvalidToken].
func (b *Broker) ProviderToken(ctx context.Context) (string, error) {
	if !b.config.ShareProviderToken {
		return "", errors.New("mcpbroker: ProviderToken needs Config.ShareProviderToken")
	}
	claims, ok := mcpfacade.ClaimsFrom(ctx)
	if !ok || claims.Raw[grantIDClaim] == "" {
		return "", errors.New("mcpbroker: ProviderToken needs the context of a user's MCP request")
	}
	id, _ := claims.Raw[grantIDClaim].(string)
	x := &exchange{Context: ctx}
	x.endpoint, _ = mcpfacade.EndpointFrom(ctx)

	var g *grant
	err := whileBusy(ctx, func() (err error) {
		if g, err = b.liveGrant(ctx, grantRef{id, userKey(claims.Issuer, claims.Subject)}); err != nil {
			return err
		}
		if expiry := g.Session.Expiry; expiry.IsZero() || time.Until(expiry) > time.Minute {
			return nil
		}
		if g.Session.RefreshToken == "" {
			return errLoggedOut
		}
		if x.provider, err = b.providerOf(ctx, x.endpoint); err != nil {
			return err
		}
		return b.renew(x, g, func(*grant) {})
	})
	if _, refused := errors.AsType[*problem](err); refused {
		return "", fmt.Errorf("mcpbroker: %w: %w", mcpfacade.ErrInvalidToken, err)
	} else if err != nil {
		return "", fmt.Errorf("mcpbroker: %w", err)
	}
	return g.Session.AccessToken, nil
}
