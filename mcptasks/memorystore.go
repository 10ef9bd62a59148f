package mcptasks

import (
	"context"
	"slices"
	"sync"
	"time"
)

// NewMemoryStore returns a store for tests. It is of no use in Lambda, whose processes share no memory.
func NewMemoryStore() Store {
	return &memoryStore{rows: map[string]Row{}, slots: map[string][]string{}}
}

type memoryStore struct {
	mu    sync.Mutex
	rows  map[string]Row
	slots map[string][]string
}

func (s *memoryStore) Get(_ context.Context, id string) (Row, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.rows[id], nil
}

func (s *memoryStore) Put(_ context.Context, id string, row Row) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.rows[id].Version != row.Version-1 {
		return ErrConflict
	}
	s.rows[id] = row
	return nil
}

func (s *memoryStore) Overdue(_ context.Context, now time.Time) (ids []string, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, row := range s.rows {
		if !row.Due.IsZero() && !row.Due.After(now) {
			ids = append(ids, id)
		}
	}
	slices.SortFunc(ids, func(a, b string) int { return s.rows[a].Due.Compare(s.rows[b].Due) })
	return ids, nil
}

func (s *memoryStore) TakeSlot(_ context.Context, tenant, id string, limit int) (bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if held := s.slots[tenant]; len(held) < limit && !slices.Contains(held, id) {
		s.slots[tenant] = append(held, id)
	}
	return slices.Contains(s.slots[tenant], id), nil
}

func (s *memoryStore) FreeSlot(_ context.Context, tenant, id string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.slots[tenant] = slices.DeleteFunc(s.slots[tenant], func(held string) bool { return held == id })
	return nil
}
