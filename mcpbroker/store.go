package mcpbroker

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"
)

// Store keeps the broker's rows. Package storetest checks an implementation.
type Store interface {
	// Get returns one row for each key, as the latest Put left it. A key that has
	// none gives the zero Row.
	Get(ctx context.Context, keys ...string) ([]Row, error)
	// Put writes a row if the key's version is exactly one less, where a key with no
	// row has version 0. Otherwise it writes nothing and returns [ErrConflict].
	Put(ctx context.Context, key string, row Row) error
}

// Row is one version of what a key holds.
type Row struct {
	Version int64
	Data    []byte
	// Expires is when the store may delete the row, to the second. It need not be prompt.
	Expires time.Time
}

// ErrConflict is what [Store.Put] returns when another writer came first.
var ErrConflict = errors.New("mcpbroker: the row has another version")

// NewMemoryStore returns a store for tests, and for a server that is one process.
func NewMemoryStore() Store { return &memoryStore{rows: map[string]Row{}} }

type memoryStore struct {
	mu      sync.Mutex
	rows    map[string]Row
	sweepAt int // the number of rows at which expired ones are next deleted
}

func (s *memoryStore) Get(_ context.Context, keys ...string) ([]Row, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	rows := make([]Row, len(keys))
	for i, key := range keys {
		rows[i] = s.rows[key]
		rows[i].Data = slices.Clone(rows[i].Data)
	}
	return rows, nil
}

func (s *memoryStore) Put(_ context.Context, key string, row Row) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.rows[key].Version != row.Version-1 {
		return ErrConflict
	}
	row.Data = slices.Clone(row.Data)
	s.rows[key] = row
	if len(s.rows) > s.sweepAt {
		now := time.Now()
		maps.DeleteFunc(s.rows, func(_ string, row Row) bool { return now.After(row.Expires) })
		s.sweepAt = 2 * len(s.rows)
	}
	return nil
}
