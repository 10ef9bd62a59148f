package mcpfacade

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/mcpfamily/mcpfamily/internal/weburl"
	"github.com/mcpfamily/mcpfamily/mcproutes"
)

const (
	// maxIssuers bounds the facade's only cache.
	maxIssuers       = 1024
	maxProviderBytes = 1 << 20
)

// issuers has what was read from the providers that were used last.
type issuers struct {
	client *http.Client
	recent *lru.Cache[string, *issuer]
}

func newIssuers(client *http.Client) *issuers {
	// A redirect could carry a code or a client's secret to another host.
	careful := *client
	careful.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	recent, _ := lru.New[string, *issuer](maxIssuers) // fails only for a size below one
	return &issuers{&careful, recent}
}

// of makes no network call.
func (s *issuers) of(p *Provider) (*issuer, error) {
	if known, ok := s.recent.Get(p.Issuer); ok {
		return known, nil
	}
	if err := p.checkIssuer(); err != nil {
		return nil, err
	}
	i := &issuer{url: p.Issuer, client: s.client}
	i.metadata.fetch, i.keys.fetch = i.fetchMetadata, i.fetchKeys
	if raced, ok, _ := s.recent.PeekOrAdd(p.Issuer, i); ok {
		return raced, nil
	}
	return i, nil
}

type issuer struct {
	url      string
	client   *http.Client
	metadata cached[*providerMetadata]
	keys     cached[[]jose.JSONWebKey]
	// needsDirectMode logs that advice once.
	needsDirectMode sync.Once
}

// providerMetadata is a provider's own RFC 8414 or OpenID document.
type providerMetadata struct {
	serverMetadata
	SendsIss bool `json:"authorization_response_iss_parameter_supported"`
}

func (i *issuer) fetchMetadata(ctx context.Context) (*providerMetadata, error) {
	base := strings.TrimSuffix(i.url, "/")
	origin, path := weburl.Split(base)
	var m providerMetadata
	if first := i.getJSON(ctx, base+"/.well-known/openid-configuration", &m); first != nil {
		m = providerMetadata{}
		if second := i.getJSON(ctx, origin+mcproutes.AuthorizationServerPathForResourcePath(path), &m); second != nil {
			return nil, errors.Join(first, second)
		}
	}
	if m.Issuer != i.url {
		return nil, fmt.Errorf("Provider.Issuer is %q, but the provider calls itself %q; use its spelling, trailing slash included", i.url, m.Issuer)
	}
	for _, endpoint := range []string{m.AuthorizationEndpoint, m.TokenEndpoint, m.RegistrationEndpoint, m.JWKSURI} {
		if _, err := weburl.ParseSecure(endpoint); endpoint != "" && err != nil {
			return nil, fmt.Errorf("the provider's metadata names %q: %w", endpoint, err)
		}
	}
	return &m, nil
}

func (i *issuer) fetchKeys(ctx context.Context) (keys []jose.JSONWebKey, err error) {
	metadata, err := i.metadata.get(ctx, nil)
	if err != nil {
		return nil, err
	}
	if metadata.value.JWKSURI == "" {
		return nil, errors.New("the provider's metadata has no jwks_uri; set Provider.Verify to check its tokens another way")
	}
	var set struct{ Keys []json.RawMessage }
	if err := i.getJSON(ctx, metadata.value.JWKSURI, &set); err != nil {
		return nil, err
	}
	// One key of a type that we do not know must not spoil the rest.
	for _, encoded := range set.Keys {
		var key jose.JSONWebKey
		if key.UnmarshalJSON(encoded) == nil && key.IsPublic() && key.Use != "enc" {
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 {
		return nil, fmt.Errorf("%s has no public signing key", metadata.value.JWKSURI)
	}
	return keys, nil
}

func (i *issuer) getJSON(ctx context.Context, url string, into any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	reply, err := send(i.client, request)
	switch {
	case err != nil:
		return err
	case reply.status != http.StatusOK:
		return fmt.Errorf("GET %s: status %d", url, reply.status)
	}
	if err := json.Unmarshal(reply.body, into); err != nil {
		return fmt.Errorf("GET %s: %w", url, err)
	}
	return nil
}

type providerReply struct {
	status int
	header http.Header
	body   []byte
}

func send(client *http.Client, request *http.Request) (providerReply, error) {
	request.Header.Set("Accept", "application/json")
	response, err := client.Do(request)
	if err != nil {
		return providerReply{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxProviderBytes))
	if err != nil {
		return providerReply{}, fmt.Errorf("reading from %s: %w", request.URL.Host, err)
	}
	return providerReply{response.StatusCode, response.Header, body}, nil
}

// verifySignature fetches the keys again, as often as cached allows, when none
// at hand fits: the provider may have rotated them.
func (i *issuer) verifySignature(ctx context.Context, token *jwt.JSONWebToken) error {
	keys, err := i.keys.get(ctx, nil)
	if err != nil {
		return err
	}
	verified, keyKnown := signedByAny(token, keys.value)
	if !verified && !keyKnown {
		if keys, err = i.keys.get(ctx, keys); err != nil {
			return err
		}
		verified, _ = signedByAny(token, keys.value)
	}
	if !verified {
		return refusal("the token's signature is not the provider's")
	}
	return nil
}

func signedByAny(token *jwt.JSONWebToken, keys []jose.JSONWebKey) (verified, keyKnown bool) {
	header := token.Headers[0]
	for _, key := range keys {
		if header.KeyID != "" && key.KeyID != header.KeyID {
			continue
		}
		keyKnown = header.KeyID != ""
		if (key.Algorithm == "" || key.Algorithm == header.Algorithm) && token.Claims(key.Key) == nil {
			return true, keyKnown
		}
	}
	return false, keyKnown
}
