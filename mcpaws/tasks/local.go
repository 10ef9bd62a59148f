package tasks

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/mcpfamily/mcpfamily/internal/shared/deployenv"
	"github.com/mcpfamily/mcpfamily/mcpaws/internal/localfiles"
	"github.com/mcpfamily/mcpfamily/mcptasks"
)

// A folder stands in for DynamoDB and SQS under "mcproutes serve".
type folder string

func (f folder) table() localfiles.Table { return localfiles.Table(f) }

func (f folder) Get(_ context.Context, id string) (row mcptasks.Row, _ error) {
	err := f.table().Read(id, &row)
	return row, err
}

func (f folder) Put(_ context.Context, id string, row mcptasks.Row) error {
	var stored mcptasks.Row
	return f.table().Update(id, &stored, func() error {
		if stored.Version != row.Version-1 {
			return mcptasks.ErrConflict
		}
		stored = row
		return nil
	})
}

func (f folder) Overdue(ctx context.Context, now time.Time) (ids []string, _ error) {
	due := map[string]time.Time{}
	for _, id := range f.table().Keys() {
		if strings.HasPrefix(id, slotsPrefix) {
			continue
		}
		row, err := f.Get(ctx, id)
		if err != nil {
			return nil, err
		}
		if !row.Due.IsZero() && !row.Due.After(now) {
			ids, due[id] = append(ids, id), row.Due
		}
	}
	slices.SortFunc(ids, func(a, b string) int { return due[a].Compare(due[b]) })
	return ids, nil
}

func (f folder) TakeSlot(_ context.Context, tenant, id string, limit int) (bool, error) {
	held := map[string]bool{}
	err := f.table().Update(slotsKey(tenant), &held, func() error {
		if len(held) < limit {
			held[id] = true
		}
		return nil
	})
	return held[id] && err == nil, err
}

func (f folder) FreeSlot(_ context.Context, tenant, id string) error {
	held := map[string]bool{}
	return f.table().Update(slotsKey(tenant), &held, func() error {
		delete(held, id)
		return nil
	})
}

func (f folder) Send(_ context.Context, message string, delay time.Duration) error {
	name := fmt.Sprintf("%d-%s", time.Now().Add(delay).UnixMilli()+1, rand.Text())
	path := filepath.Join(string(f), deployenv.TaskLocalQueue, name)
	if err := os.WriteFile(path, []byte(message), 0o600); err != nil {
		return err
	}
	return os.Rename(path, path+deployenv.TaskLocalSuffix)
}
