package mcpbroker

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// Tenant is what to hand a tenant's administrator. Whatever IDs its methods are given, they
// see and touch no other tenant. They need [Config.Connections].
//
// Deciding who is an administrator is up to you, for example with a scope rule. After an error,
// what was to be ended may still be live, so try again.
type Tenant struct {
	b    *Broker
	name string
}

// Tenant returns the tenant that [mcpfacade.Endpoint.Tenant] calls name. It calls nothing.
func (b *Broker) Tenant(name string) *Tenant { return &Tenant{b, name} }

// User is a provider's issuer and a subject, as in Claims.
type User struct {
	Issuer  string `json:"issuer"`
	Subject string `json:"subject"`
}

func (u User) key() string { return userKey(u.Issuer, u.Subject) }

func (u User) check() error {
	if u.Issuer == "" || u.Subject == "" {
		return fmt.Errorf("the user has the issuer %.200q and the subject %.200q; give both", u.Issuer, u.Subject)
	}
	return nil
}

const maxIDBytes = 100

// ErrNoConnection means that a tenant has no such connection, or no longer has.
var ErrNoConnection = errors.New("this tenant has no such connection")

var errConnectionsOff = errors.New("Config.Connections is false; deploy with BrokerOptions.Connections")

// do runs one of an administrator's acts, and records it.
func (t *Tenant) do(ctx context.Context, what act, work func() error) error {
	if !t.b.config.Connections {
		return fmt.Errorf("mcpbroker: %w", errConnectionsOff)
	}
	what.tenant = t.name
	return t.b.recordAct(ctx, what, work())
}

func (t *Tenant) updateRow(ctx context.Context, change func(*tenantRow, ending)) error {
	return t.b.updateTenantRow(ctx, tenantKey(t.name), change)
}

// End ends one login or one key, by its [Connection.ID]. An enterprise-managed connection that is
// ended, in this way or any other but a block, stays barred until [Tenant.Readmit].
func (t *Tenant) End(ctx context.Context, id string) error {
	return t.do(ctx, act{name: "end_connection", connection: id}, func() error {
		switch {
		case id == "" || len(id) > maxIDBytes:
			return ErrNoConnection
		case strings.HasPrefix(id, keyIDPrefix):
			return t.endKey(ctx, id)
		}
		return t.endLogin(ctx, id)
	})
}

func (t *Tenant) endLogin(ctx context.Context, id string) error {
	g, err := t.b.readGrant(ctx, id)
	switch {
	case errors.Is(err, errNoRow), errors.Is(err, errRetiredKey):
		return ErrNoConnection
	case err != nil:
		return err
	case g.Listing != nil && g.Listing.Tenant == t.name && isEnterprise(id):
		// This goes first, so that no token is issued after the cut-off's time.
		written, err := t.b.endOnPurpose(ctx, id)
		if err != nil {
			return err
		}
		return t.b.cutOff(ctx, tenantKey(t.name), grantKey(id), written)
	case g.Listing != nil && g.Listing.Tenant == t.name:
		// This goes first: once the grant has ended, a second try could not find it.
		if err := t.b.cutOff(ctx, tenantKey(t.name), grantKey(id), ending{}); err != nil {
			return err
		}
		return t.b.endGrant(ctx, id)
	case g.Listing == nil && !g.Unusable && t.mayHave(g.Endpoint):
		// An earlier release wrote it last, so it does not say whose it is. Our row can end only our own.
		return t.updateRow(ctx, func(row *tenantRow, _ ending) { row.Grants[id] = g.Expires })
	}
	return ErrNoConnection
}

func (t *Tenant) mayHave(endpointURL string) bool {
	return t.name == "" || slices.Contains(strings.Split(endpointURL, "/"), url.PathEscape(t.name))
}

// EndUser ends the logins that a user has made in this tenant so far, and the keys that they
// made. They can log in again, unless Permit refuses them.
func (t *Tenant) EndUser(ctx context.Context, user User) error {
	return t.do(ctx, act{name: "end_user", target: user.Issuer + " " + user.Subject}, func() error {
		if err := user.check(); err != nil {
			return err
		}
		key := memberKey(t.name, user.key())
		written, err := t.b.endAllSoFar(ctx, key)
		if err != nil {
			return err
		}
		return t.b.cutOff(ctx, tenantKey(t.name), key, written)
	})
}

// EndAll ends every login and every key. They stay ended if the tenant's name is used again.
func (t *Tenant) EndAll(ctx context.Context) error {
	return t.do(ctx, act{name: "end_all"}, func() error {
		return t.updateRow(ctx, func(row *tenantRow, now ending) {
			row.All = now
			clear(row.Grants)
		})
	})
}

// EndApp ends the logins of one app, which is a connection's App or its ReturnsTo.
func (t *Tenant) EndApp(ctx context.Context, app string) error {
	return t.changeApp(ctx, "end_app", app, func(row *tenantRow, name string, now ending) { row.Apps[name] = now })
}

// BlockApp is [Tenant.EndApp], and refuses the app's new logins too, however often it registers.
func (t *Tenant) BlockApp(ctx context.Context, app string) error {
	return t.changeApp(ctx, "block_app", app, func(row *tenantRow, name string, now ending) {
		now.IsBlock = true
		if before := row.Apps[name].withoutBlock(); before.Version > 0 {
			now.BeforeBlock = &before
		}
		if row.Apps[name] = now; !slices.Contains(row.Blocked, name) {
			row.Blocked = append(row.Blocked, name)
		}
	})
}

// UnblockApp lets an app log in again. What the block ended stays ended.
func (t *Tenant) UnblockApp(ctx context.Context, app string) error {
	return t.changeApp(ctx, "unblock_app", app, func(row *tenantRow, name string, _ ending) {
		row.Blocked = slices.DeleteFunc(row.Blocked, func(blocked string) bool { return blocked == name })
	})
}

func (t *Tenant) changeApp(ctx context.Context, actName, app string, change func(*tenantRow, string, ending)) error {
	return t.do(ctx, act{name: actName, app: app}, func() error {
		name, err := t.b.parseAppName(app)
		if err != nil {
			return err
		}
		return t.updateRow(ctx, func(row *tenantRow, now ending) { change(row, name, now) })
	})
}

// AllowOnlyApps ends and refuses the logins of all other apps. With no apps, it lifts that
// rule. A block still counts, and keys are not apps.
func (t *Tenant) AllowOnlyApps(ctx context.Context, apps ...string) error {
	return t.do(ctx, act{name: "allow_only_apps", app: strings.Join(apps, " ")}, func() error {
		var names []string
		for _, app := range apps {
			name, err := t.b.parseAppName(app)
			if err != nil {
				return err
			}
			names = append(names, name)
		}
		return t.updateRow(ctx, func(row *tenantRow, now ending) { row.allowOnly(names, now) })
	})
}

// AppRules returns the apps that are blocked, and the only ones that are allowed if there is such a list.
func (t *Tenant) AppRules(ctx context.Context) (blocked, allowed []string, err error) {
	if !t.b.config.Connections {
		return nil, nil, fmt.Errorf("mcpbroker: %w", errConnectionsOff)
	}
	row, err := t.b.getTenantRow(ctx, tenantKey(t.name))
	if err != nil {
		return nil, nil, fmt.Errorf("mcpbroker: %w", err)
	}
	return row.Blocked, row.Allowed, nil
}
