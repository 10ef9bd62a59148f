package mcpbroker

import (
	"context"
	"errors"
	"slices"
	"time"
)

// A client whose enterprise-managed connection is ended would just fetch another assertion. So an
// ending also bars that connection, until an administrator readmits it.
//
// Its row outlives it by a year. An assertion that finds the row ended, by itself or by an
// ending of many, is refused, and the row is then marked as barred, and kept for ever.

var errBarred = invalidGrant("an administrator has ended this user's access with this app")

// bar keeps only what says whose the connection was.
func (g *grant) bar(at time.Time) {
	g.Unusable, g.Barred, g.Session, g.Scopes, g.Consented = true, at, session{}, nil, nil
}

// barredAt returns the time of an ending that bars a grant, or the zero time.
func (e endings) barredAt(g *grant) (latest time.Time) {
	if g.Listing == nil {
		return latest // it has been readmitted, or a hook has refused its user
	}
	note := func(at time.Time, clocksMayDiffer time.Duration) {
		if !at.IsZero() && at.Add(clocksMayDiffer).After(e.tenant.Readmitted) {
			latest = justAfter(e.tenant.Readmitted, slices.MaxFunc([]time.Time{latest, at}, time.Time.Compare))
		}
	}
	note(g.Barred, 0)
	if e.user.ends(g.Created, g.UserVersion) {
		note(e.user.At, maxClockSkew)
	}
	if e.member.ends(g.Created, g.MemberVersion) {
		note(e.member.At, maxClockSkew)
	}
	for _, name := range append(g.app().Destinations, g.Client) {
		// A block refuses by itself for as long as it stands, and lifting it is enough.
		if ofApp := e.tenant.Apps[name].withoutBlock(); ofApp.ends(g.Created, g.TenantVersion) {
			note(ofApp.At, 0)
		}
	}
	if e.tenant.All.ends(g.Created, g.TenantVersion) {
		note(e.tenant.All.At, 0)
	}
	return latest
}

// dateUnlessBarred is dateAfterEndings for a grant that takes the place of the last one with its ID.
func (b *Broker) dateUnlessBarred(x *request, g *grant) error {
	g.readAt = b.now()
	last, e, version, err := b.readEnterpriseGrant(x, x.Endpoint.Tenant(), g.ID, g.ref().User)
	if err != nil {
		return err
	}
	g.noteIn(x)
	if !e.tenant.allows(g.app()) {
		return errAppNotAllowed
	}
	g.version, g.origin, g.Listing = version, e.originAt(g.readAt), &listing{Since: g.readAt}
	if last != nil && b.isLive(last, e) {
		g.Listing.Since = last.Listing.Since
	}
	g.noteListing(x, e.tenant)
	if last == nil || e.barredAt(last).IsZero() {
		return nil
	}
	if last.Barred.IsZero() || last.Listing.List != g.Listing.List {
		last.bar(e.barredAt(last))
		last.origin, last.Listing.List = g.origin, g.Listing.List
		if err := b.save(x, last, storeRetryTime); err != nil {
			return err
		}
	}
	return errBarred
}

// readEnterpriseGrant returns a nil grant if there is none that can be read, and the row's version.
func (b *Broker) readEnterpriseGrant(
	ctx context.Context, tenant, id, userKey string,
) (g *grant, e endings, version int64, err error) {
	rows, err := b.get(ctx, storeRetryTime, append([]string{grantKey(id)}, b.endingKeys(tenant, userKey)...)...)
	if err != nil {
		return nil, e, 0, err
	}
	g, err = b.openGrant(ctx, id, rows[0], b.now())
	if err != nil && !errors.Is(err, errNoRow) && !errors.Is(err, errNotOurs) {
		return nil, e, 0, err
	}
	e, err = readEndings(rows[1:])
	return g, e, rows[0].Version, err
}

// endOnPurpose is endGrant for an administrator or the operator. For an enterprise grant, it
// returns an ending that is no earlier than any of its tokens' origins.
func (b *Broker) endOnPurpose(ctx context.Context, id string) (e ending, _ error) {
	if !isEnterprise(id) {
		return e, b.endGrant(ctx, id)
	}
	var rowErr error
	err := b.updateGrant(ctx, id, func(g *grant) bool {
		if g.Listing == nil {
			return false
		}
		var row *tenantRow
		if row, rowErr = b.getTenantRow(ctx, tenantKey(g.Listing.Tenant)); rowErr == nil {
			e.At = justAfter(g.Created, justAfter(row.Written, b.now())) // and so after the last ReadmitAll, on any clock
			g.bar(e.At)
		}
		return rowErr == nil
	})
	return e, errors.Join(err, rowErr)
}

// Readmit lets an enterprise-managed connection that was ended come back, with its client's next
// assertion. [ListOptions.Barred] finds its ID.
func (t *Tenant) Readmit(ctx context.Context, id string) error {
	return t.do(ctx, act{name: "readmit", connection: id}, func() error {
		if !isEnterprise(id) || len(id) > maxIDBytes {
			return ErrNoConnection
		}
		return retryOnConflict(func() error {
			g, err := t.b.readGrant(ctx, id)
			if errors.Is(err, errNoRow) || (err == nil && (g.Listing == nil || g.Listing.Tenant != t.name)) {
				return ErrNoConnection
			}
			if err != nil {
				return err
			}
			g, e, _, err := t.b.readEnterpriseGrant(ctx, t.name, id, g.ref().User)
			if err != nil || g == nil || e.barredAt(g).IsZero() {
				return err
			}
			// A grant is dated after this row's last write, and the next one must be dated after its bar.
			moveOn := func(row *tenantRow, _ ending) { row.Written = justAfter(g.Barred, row.Written) }
			if err := t.updateRow(ctx, moveOn); err != nil {
				return err
			}
			g.end()
			return t.b.save(ctx, g, storeRetryTime)
		})
	})
}

// ReadmitAll is [Tenant.Readmit] for all that have been ended so far.
func (t *Tenant) ReadmitAll(ctx context.Context) error {
	return t.do(ctx, act{name: "readmit_all"}, func() error {
		return t.updateRow(ctx, func(row *tenantRow, now ending) { row.Readmitted = now.At })
	})
}
