package mcpfacade

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"github.com/go-jose/go-jose/v4"
	"github.com/mcpfamily/mcpfamily/internal/weburl"
	"github.com/mcpfamily/mcpfamily/mcproutes"
)

// maxProviderURLBytes keeps a provider's URLs fit for a header and for the cache.
const maxProviderURLBytes = 2048

// An issuer is what has been read from one provider.
type issuer struct {
	url      string
	client   *providerClient
	metadata cached[*providerMetadata]
	keys     cached[[]jose.JSONWebKey]
	// needsDirectMode logs that advice once.
	needsDirectMode sync.Once
}

func newIssuer(url string, client *providerClient, logger *slog.Logger) *issuer {
	i := &issuer{url: url, client: client}
	logFailedRenewal := func(err error) {
		logger.Warn("mcpfacade: the provider did not answer, so what was last read from it stays in use",
			"issuer", url, "error", clip(err))
	}
	i.metadata.fetch, i.metadata.renewalFailed = i.fetchMetadata, logFailedRenewal
	i.keys.fetch, i.keys.renewalFailed = i.fetchKeys, logFailedRenewal
	return i
}

// providerMetadata is a provider's own RFC 8414 or OpenID document.
type providerMetadata struct {
	serverMetadata
	SendsIss bool `json:"authorization_response_iss_parameter_supported"`
}

func (i *issuer) fetchMetadata(ctx context.Context) (*providerMetadata, error) {
	m, err := i.fetchEitherDocument(ctx)
	if err != nil {
		return nil, err
	}
	if m.Issuer != i.url {
		return nil, fmt.Errorf("Provider.Issuer is %q, but the provider calls itself %.200q; "+
			"use its spelling, trailing slash included", i.url, m.Issuer)
	}
	for _, endpoint := range []string{m.AuthorizationEndpoint, m.TokenEndpoint, m.RegistrationEndpoint, m.JWKSURI} {
		if len(endpoint) > maxProviderURLBytes {
			return nil, fmt.Errorf("the provider's metadata names a URL of over %d bytes: %.200q", maxProviderURLBytes, endpoint)
		}
		if _, err := weburl.ParseSecure(endpoint); endpoint != "" && err != nil {
			return nil, fmt.Errorf("the provider's metadata names %.200q: %w", endpoint, err)
		}
	}
	m.keepWhatIsUsed()
	return m, nil
}

// fetchEitherDocument tries OpenID's place for metadata, then RFC 8414's.
func (i *issuer) fetchEitherDocument(ctx context.Context) (*providerMetadata, error) {
	base := strings.TrimSuffix(i.url, "/")
	origin, path := weburl.Split(base)
	var failures error
	for _, url := range []string{
		base + mcproutes.OpenIDConfigurationPath,
		origin + mcproutes.AuthorizationServerPathForResourcePath(path),
	} {
		m := new(providerMetadata)
		err := i.client.getJSON(ctx, url, m)
		if err == nil {
			return m, nil
		}
		failures = errors.Join(failures, err)
	}
	return nil, failures
}

// keepWhatIsUsed cuts the lists down, since a provider can make them any length.
func (m *providerMetadata) keepWhatIsUsed() {
	const basic, post = "client_secret_basic", "client_secret_post"
	if m.AuthMethods == nil {
		m.AuthMethods = []string{basic} // RFC 8414's default
	}
	// A signed client assertion would name our URL as its audience, and the provider would refuse it.
	m.AuthMethods = onlyListed(m.AuthMethods, basic, post)
	m.Scopes = onlyListed(m.Scopes, offlineAccess)
	m.ResponseTypes, m.GrantTypes, m.ChallengeMethods = nil, nil, nil
}

func onlyListed(list []string, wanted ...string) []string {
	return slices.DeleteFunc(wanted, func(item string) bool { return !slices.Contains(list, item) })
}
