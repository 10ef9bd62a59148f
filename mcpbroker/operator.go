package mcpbroker

import (
	"context"
	"errors"
	"fmt"
)

// This file has the operator's calls, which reach across tenants. Those of a tenant's
// administrator are the methods of [Tenant].

// EndGrant ends one login, so that it cannot be refreshed. Its access tokens last until
// they expire, or see [Config.CutOffWithin]. A tool finds the ID in Claims.Raw["grant_id"].
//
// A grant that has ended already, or does not exist, is no error. After an error the
// grant may still be live.
func (b *Broker) EndGrant(ctx context.Context, id string) error {
	if id == "" {
		return errors.New("mcpbroker: EndGrant got no ID; a machine's token has no grant to end")
	}
	written, err := b.endOnPurpose(ctx, id)
	if !b.config.Connections {
		return err
	}
	if err == nil {
		err = b.cutOff(ctx, operatorKey, grantKey(id), written)
	}
	return b.recordAct(ctx, act{name: "end_grant", connection: id}, err)
}

// EndUserGrants is [Broker.EndGrant] for every login that a user has made so far, and it ends
// the keys that they made. A user is a provider's issuer and a subject, as in Claims.
func (b *Broker) EndUserGrants(ctx context.Context, issuer, subject string) error {
	if issuer == "" || subject == "" {
		return fmt.Errorf("mcpbroker: EndUserGrants got the issuer %q and the subject %q; give both", issuer, subject)
	}
	key := userKey(issuer, subject)
	written, err := b.endAllSoFar(ctx, key)
	if !b.config.Connections {
		return err
	}
	if err == nil {
		err = b.cutOff(ctx, operatorKey, key, written)
	}
	return b.recordAct(ctx, act{name: "end_user_grants", target: issuer + " " + subject}, err)
}

// CreateKey makes a key for a tenant, from outside any user's request. Nothing limits its
// scopes, and it must be given its endpoints. If a user asked for it, name them as its maker:
// ending their connections then ends the key too. A tool uses [Tenant.CreateKey].
func (b *Broker) CreateKey(ctx context.Context, tenant string, maker User, options KeyOptions) (Key, error) {
	return b.Tenant(tenant).createKey(ctx, options, func(k *machineKey) error {
		if len(k.Endpoints) == 0 {
			return errors.New(`KeyOptions.Endpoints is empty; give a path, such as "/acme/mcp"`)
		}
		rows, err := b.get(ctx, storeRetryTime, b.endingKeys(tenant, maker.key())...)
		if err != nil {
			return err
		}
		e, err := readEndings(rows)
		k.Maker, k.ByOperator, k.origin = maker, true, e.originAt(b.now())
		return err
	})
}
