package mcpbroker

import (
	"cmp"
	"crypto/subtle"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/mcpfamily/mcpfamily/mcpfacade"
)

// keyCheckInterval is how long a process believes that a key is live, without Config.CutOffWithin.
const keyCheckInterval = 30 * time.Second

func (b *Broker) looksLikeKey(text string) bool {
	return b.config.MachineKeys && strings.HasPrefix(text, keyPrefix)
}

// checkKey returns the key that a text is, if that may use the endpoint, or else refusal.
func (b *Broker) checkKey(x *request, text string, refusal error) (*machineKey, error) {
	id, err := b.sealer.keyIDOf(x, text)
	if errors.Is(err, errNotOurs) {
		return nil, refusal
	}
	if err != nil {
		return nil, err
	}
	k, err := b.liveKey(x, id, refusal)
	if err == nil && subtle.ConstantTimeCompare(k.Hash, hashOfKey(text)) != 1 {
		return nil, refusal
	}
	return k, err
}

func (b *Broker) liveKey(x *request, id string, refusal error) (*machineKey, error) {
	// That a key has ended is kept too, as nil.
	k, err := b.machineKeys.get(x, id, cmp.Or(b.config.CutOffWithin, keyCheckInterval),
		func() (*machineKey, error) { return b.readUnendedKey(x, id) })
	if err == nil && k != nil {
		err = chooseOnly(x, k.Endpoints, refusal)
	}
	switch {
	case err != nil:
		return nil, err
	case k == nil, x.Provider == nil, !b.now().Before(k.Expires):
		return nil, refusal
	case k.Tenant != x.Endpoint.Tenant(), !slices.Contains(k.Endpoints, x.Endpoint.Path):
		return nil, refusal
	case k.Maker.Issuer != "" && !k.isMakerAcceptedBy(x.Provider):
		return nil, refusal // a tenant that is made again with another provider is another tenant
	}
	return k, nil
}

func (k *machineKey) isMakerAcceptedBy(p *mcpfacade.Provider) bool {
	return acceptsIssuer(p, k.Maker.Issuer, k.ByAssertion) || (k.ByOperator && acceptsIssuer(p, k.Maker.Issuer, true))
}

func (b *Broker) readUnendedKey(x *request, id string) (live *machineKey, err error) {
	k, err := b.readKey(x, id)
	if errors.Is(err, ErrNoConnection) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	rows, err := b.get(x, storeRetryTime, b.endingKeys(k.Tenant, k.Maker.key())...)
	if err != nil {
		return nil, err
	}
	e, err := readEndings(rows)
	if err != nil || e.end(id, k.origin, nil) {
		return nil, err
	}
	return k, nil
}

// grantAt is what a key holds at an endpoint. Its issuer is the endpoint, as any machine's
// is, so it cannot pass for a user: not even for its maker.
func (k *machineKey) grantAt(x *request, now time.Time) *grant {
	scopes := slices.Concat(x.Provider.RequiredScopes, k.Scopes)
	return &grant{
		Endpoint: x.Called().URL, Chosen: chosenPath(x), Client: k.ID, Issuer: x.Endpoint.URL, Subject: k.ID, keyID: k.ID,
		Scopes: intersect(scopes, scopes), NoRefresh: true, Judged: now, Expires: k.Expires,
	}
}

// verifyKey takes a key as a bearer token.
func (b *Broker) verifyKey(x *request, text string) (*accessToken, error) {
	k, err := b.checkKey(x, text, mcpfacade.ErrInvalidToken)
	if err != nil {
		return nil, err
	}
	g := k.grantAt(x, b.now())
	return b.newAccessToken(g, g.Scopes, g.Expires), nil
}

// authenticateKey takes a key as a client's secret.
func (b *Broker) authenticateKey(x *request, id, secret string) (*client, error) {
	k, err := b.checkKey(x, secret, errUnknownClient)
	if err != nil {
		return nil, err
	}
	if k.ID != id {
		return nil, errUnknownClient
	}
	return &client{Client: Client{ID: k.ID}, key: k}, nil
}
