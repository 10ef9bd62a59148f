package mcpbroker

import (
	"context"
	"errors"
	"time"
)

// A machineKey is a key's row. It is written when the key is made, and emptied when it is ended.
type machineKey struct {
	origin
	ID     string `json:"id"`
	Tenant string `json:"tenant"`
	Hash   []byte `json:"hash,omitempty"`
	Name   string `json:"name,omitempty"`
	Maker  User   `json:"maker,omitzero"`
	// ByOperator means that the maker was only named, so they may come in either way.
	ByOperator bool `json:"operator,omitempty"`
	// ByAssertion means that the maker came with an ID-JAG.
	ByAssertion bool      `json:"jag,omitempty"`
	Account     string    `json:"account,omitempty"`
	Endpoints   []string  `json:"endpoints,omitempty"`
	Scopes      []string  `json:"scopes,omitempty"`
	Since       time.Time `json:"since,omitzero"`
	Expires     time.Time `json:"expires"`
}

func machineKeyKey(id string) string { return "key/" + digest(id) }

func (t *Tenant) writeNewKey(ctx context.Context, k *machineKey) (secret string, err error) {
	row, err := t.b.getTenantRow(ctx, tenantKey(t.name))
	if err != nil {
		return "", err
	}
	if k.ID, secret, err = t.b.sealer.newKeyText(ctx); err != nil {
		return "", err
	}
	k.Hash = hashOfKey(secret)
	return secret, t.b.saveKey(ctx, k, 1, Place{listName(listOfKeys, t.name, row), k.Maker.key() + " " + k.ID})
}

func (b *Broker) saveKey(ctx context.Context, k *machineKey, version int64, place Place) error {
	sealed, err := b.sealer.seal(ctx, kindMachineKey, k, time.Time{})
	if err != nil {
		return err
	}
	row := Row{Version: version, Data: []byte(sealed), Expires: k.Expires}
	return b.put(ctx, storeRetryTime, machineKeyKey(k.ID), row, place)
}

// openKey returns ErrNoConnection for a key that does not exist, or was ended by itself.
func (b *Broker) openKey(ctx context.Context, id string, row Row) (*machineKey, error) {
	k := new(machineKey)
	if err := b.sealer.openOr(ctx, kindMachineKey, string(row.Data), k, ErrNoConnection); err != nil {
		return nil, err
	}
	if k.ID != id || k.Hash == nil {
		return nil, ErrNoConnection
	}
	return k, nil
}

func (b *Broker) readKey(ctx context.Context, id string) (*machineKey, error) {
	rows, err := b.get(ctx, storeRetryTime, machineKeyKey(id))
	if err != nil {
		return nil, err
	}
	return b.openKey(ctx, id, rows[0])
}

func (t *Tenant) endKey(ctx context.Context, id string) error {
	k, err := t.b.readKey(ctx, id)
	if err != nil {
		return err
	}
	if k.Tenant != t.name {
		return ErrNoConnection
	}
	err = t.b.saveKey(ctx, &machineKey{ID: id, Tenant: t.name, Expires: k.Expires}, 2, Place{})
	if errors.Is(err, ErrConflict) {
		return nil // the only other write is another ending
	}
	return err
}

func (t *Tenant) describeKey(ctx context.Context, id string, row Row, e endings) (Connection, error) {
	k, err := t.b.openKey(ctx, id, row)
	if err != nil {
		return Connection{}, err
	}
	if k.Tenant != t.name || !t.b.now().Before(k.Expires) || e.end(id, k.origin, nil) {
		return Connection{}, ErrNoConnection
	}
	return k.connection(), nil
}

func (k *machineKey) connection() Connection {
	return Connection{
		ID: k.ID, IsKey: true, User: k.Maker, Account: k.Account, Name: k.Name,
		Endpoints: k.Endpoints, Scopes: k.Scopes, Since: k.Since, Expires: k.Expires,
	}
}
