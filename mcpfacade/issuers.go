package mcpfacade

import (
	"log/slog"
	"net/http"

	lru "github.com/hashicorp/golang-lru/v2"
)

// maxIssuers bounds each of the facade's two caches.
const maxIssuers = 1024

// issuers has what was read from the providers that were used last.
//
// Anyone can make the facade look at a provider, by naming its tenant. Those that
// have signed a token are therefore kept apart, where only others that have
// signed one can push them out.
type issuers struct {
	client           *providerClient
	logger           *slog.Logger
	proven, unproven *lru.Cache[string, *issuer]
}

func newIssuers(client *http.Client, logger *slog.Logger) *issuers {
	s := &issuers{client: newProviderClient(client), logger: logger}
	s.proven, _ = lru.New[string, *issuer](maxIssuers) // fails only for a size below one
	s.unproven, _ = lru.New[string, *issuer](maxIssuers)
	return s
}

// knows reports whether an issuer's URL has been accepted before.
func (s *issuers) knows(url string) bool { return s.proven.Contains(url) || s.unproven.Contains(url) }

// of takes a URL that has been checked. It makes no network call.
func (s *issuers) of(url string) *issuer {
	if known, ok := s.proven.Peek(url); ok {
		return known
	}
	if known, ok := s.unproven.Get(url); ok {
		return known
	}
	fresh := newIssuer(url, s.client, s.logger)
	if raced, ok, _ := s.unproven.PeekOrAdd(url, fresh); ok {
		return raced
	}
	return fresh
}

// keep records that an issuer has signed a token.
func (s *issuers) keep(i *issuer) { s.proven.Add(i.url, i) }
