package mcpbroker

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/mcpfamily/mcpfamily/internal/request/oauth"
)

// Many grants are ended at once without being found. One small row says that all grants so
// far have ended, and it is read in the same call as each of them. There are three such rows:
//
//   - A user's row ends their grants everywhere. It holds a time, such as "v1 2026-01-02T03:04:05Z".
//   - A member's row has the same form, and ends a user's grants within one tenant.
//   - A tenant's row ends all its grants, or those of an app. See tenantrow.go.
//
// Clocks differ, so a time alone cannot say which of a login and an ending came first.
// A grant therefore also records the version of each row that it was created under, and any
// later ending ends it. An earlier release knows only the time, and drops those versions, so
// the time is made safe too:
//
//   - A grant is dated maxClockSkew early, though always after the times in the rows.
//   - A row's time never goes back.
//
// For example, a login at 12:00:10 is dated 12:00:05. An ending one second later, on a clock
// that is two seconds behind, writes 12:00:09, which ends it.
const (
	userRowPrefix = "v1 "
	maxClockSkew  = 5 * time.Second
)

func userKey(issuer, subject string) string { return "user/" + digest(issuer, subject) }

func memberKey(tenant, userKey string) string { return "member/" + digest(tenant, userKey) }

// An ending is the time and the version of the write that made it. The zero value ends nothing.
type ending struct {
	At      time.Time `json:"at"`
	Version int64     `json:"version"`
	// IsBlock marks the ending of an app that came with a block.
	IsBlock bool `json:"block,omitempty"`
	// BeforeBlock is the app's last ending that was no block, whose bars must outlast the block.
	BeforeBlock *ending `json:"before,omitempty"`
}

// withoutBlock returns the part of an app's ending that bars enterprise-managed connections.
func (e ending) withoutBlock() ending {
	if !e.IsBlock {
		return e
	}
	return *cmp.Or(e.BeforeBlock, &ending{})
}

// ends takes the version that the row had when the grant was made, if that is known.
func (e ending) ends(created time.Time, versionThen *int64) bool {
	return e.Version > 0 && (!created.After(e.At) || (versionThen != nil && e.Version > *versionThen))
}

// An origin places a grant or a key before or after each ending.
type origin struct {
	Created       time.Time `json:"created,omitzero"`
	UserVersion   *int64    `json:"userversion,omitempty"`
	MemberVersion *int64    `json:"memberversion,omitempty"`
	TenantVersion *int64    `json:"tenantversion,omitempty"`
}

// endingIn reads a user's row, or a member's.
func endingIn(row Row) (ending, error) {
	if row.Version == 0 {
		return ending{}, nil
	}
	at, err := time.Parse(time.RFC3339Nano, strings.TrimPrefix(string(row.Data), userRowPrefix))
	if err != nil {
		return ending{}, fmt.Errorf("the user's row is damaged; ending their logins again writes it anew: %w", err)
	}
	return ending{At: at, Version: row.Version}, nil
}

// endings has all the rows that could end one user's grant in one tenant.
type endings struct {
	user, member ending
	// tenant is nil without Config.Connections.
	tenant *tenantRow
}

// endingKeys returns the keys of the rows that readEndings takes.
func (b *Broker) endingKeys(tenant, userKey string) []string {
	if !b.config.Connections {
		return []string{userKey}
	}
	return []string{userKey, memberKey(tenant, userKey), tenantKey(tenant)}
}

func readEndings(rows []Row) (e endings, err error) {
	if e.user, err = endingIn(rows[0]); err != nil || len(rows) == 1 {
		return e, err
	}
	if e.member, err = endingIn(rows[1]); err != nil {
		return e, err
	}
	e.tenant, err = readTenantRow(rows[2])
	return e, err
}

// end reports whether a connection has been ended. A key has no app.
func (e endings) end(id string, o origin, of *app) bool {
	return e.user.ends(o.Created, o.UserVersion) || e.member.ends(o.Created, o.MemberVersion) ||
		(e.tenant != nil && e.tenant.ends(id, o, of))
}

// noteVersions is for a grant that these endings do not end.
func (e endings) noteVersions(o *origin) {
	o.UserVersion = &e.user.Version
	if e.tenant != nil {
		o.MemberVersion, o.TenantVersion = &e.member.Version, &e.tenant.version
	}
}

// justAfter returns t, or the first moment after earlier if t is not after it.
func justAfter(earlier, t time.Time) time.Time {
	if t.After(earlier) {
		return t
	}
	return earlier.Add(time.Nanosecond)
}

var errEndedMeanwhile = oauth.BadRequest(codeAccessDenied, "this user's logins were ended just now; log in again")

// dateAfterEndings makes a new grant later than every ending so far. It refuses an app that
// the tenant does not allow.
func (b *Broker) dateAfterEndings(x *request, g *grant) error {
	rows, err := b.get(x, b.leasedWorkLeft(g), b.endingKeys(x.Endpoint.Tenant(), g.ref().User)...)
	if err != nil {
		return err
	}
	e, err := readEndings(rows)
	if err != nil {
		return err
	}
	ofUser := []ending{e.user, e.member}
	if e.tenant != nil {
		ofUser = append(ofUser, e.tenant.All)
	}
	for _, each := range ofUser {
		if each.At.After(g.readAt) && !each.At.After(b.now()) {
			return errEndedMeanwhile // the provider may have answered before the user was removed there
		}
	}
	if e.tenant != nil && !e.tenant.allows(g.app()) {
		return errAppNotAllowed
	}
	if g.origin = e.originAt(g.readAt); e.tenant != nil && g.ID != "" {
		g.noteListing(x, e.tenant)
	}
	return nil
}

// originAt is that of a connection which is made after these endings.
func (e endings) originAt(now time.Time) origin {
	created := justAfter(e.member.At, justAfter(e.user.At, now.Add(-maxClockSkew)))
	if e.tenant != nil {
		created = justAfter(e.tenant.Written, created)
	}
	o := origin{Created: created}
	e.noteVersions(&o)
	return o
}

// endAllSoFar writes a user's row, or a member's.
func (b *Broker) endAllSoFar(ctx context.Context, key string) (written ending, err error) {
	err = retryOnConflict(func() error {
		rows, err := b.get(ctx, storeRetryTime, key)
		if err != nil {
			return err
		}
		last, _ := endingIn(rows[0]) // a damaged row is replaced
		written = ending{At: justAfter(last.At, b.now()), Version: rows[0].Version + 1}
		data := userRowPrefix + written.At.UTC().Format(time.RFC3339Nano)
		// The row outlasts every grant that it ends, even one whose login is under way.
		row := Row{Version: written.Version, Data: []byte(data), Expires: written.At.Add(loginLifetime + maxGrantLifetime)}
		return b.put(ctx, storeRetryTime, key, row, Place{})
	})
	return written, err
}
