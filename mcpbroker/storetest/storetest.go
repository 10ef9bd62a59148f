// Package storetest checks an implementation of [mcpbroker.Store]. Use it only if you keep the broker's
// rows somewhere other than DynamoDB.
package storetest

import (
	"bytes"
	"crypto/rand"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mcpfamily/mcpfamily/mcpbroker"
)

// Run fails the test unless a store does what the broker relies on. It writes a few
// rows under random keys, which expire in an hour. It checks an [mcpbroker.IndexedStore] as one.
func Run(t *testing.T, store mcpbroker.Store) {
	t.Helper()
	s := tested{store, time.Now().Add(time.Hour).Truncate(time.Second)}
	t.Run("rows come back whole and in order", s.testGet)
	t.Run("a write needs the next version", s.testVersions)
	t.Run("one of many writers wins", s.testRace)
	if index, ok := store.(mcpbroker.IndexedStore); ok {
		t.Run("a list is sorted and bounded", indexTested{s, index}.testList)
		t.Run("a row has the place of its last write", indexTested{s, index}.testMove)
	}
}

type tested struct {
	mcpbroker.Store
	expires time.Time
}

func newKey() string { return "test/" + rand.Text() }

func (s tested) put(t *testing.T, key string, version int64, data string) error {
	return s.Put(t.Context(), key, mcpbroker.Row{Version: version, Data: []byte(data), Expires: s.expires})
}

func (s tested) get(t *testing.T, keys ...string) []mcpbroker.Row {
	t.Helper()
	rows, err := s.Get(t.Context(), keys...)
	if err != nil || len(rows) != len(keys) {
		t.Fatalf("Get gave %d rows for %d keys, and %v", len(rows), len(keys), err)
	}
	return rows
}

func (s tested) testGet(t *testing.T) {
	first, absent, last := newKey(), newKey(), newKey()
	large := string(bytes.Repeat([]byte{0, 0xff, '\n', 'a'}, 25_000))
	if err := errors.Join(s.put(t, first, 1, "first"), s.put(t, last, 1, large)); err != nil {
		t.Fatal(err)
	}
	rows := s.get(t, last, absent, first)
	if string(rows[0].Data) != large || string(rows[2].Data) != "first" || !rows[2].Expires.Equal(s.expires) {
		t.Errorf("got %d bytes and %+v", len(rows[0].Data), rows[2])
	}
	if rows[1].Version != 0 || len(rows[1].Data) != 0 {
		t.Errorf("a key with no row gave %+v", rows[1])
	}
}

func (s tested) testVersions(t *testing.T) {
	key := newKey()
	for _, step := range []struct {
		version, thenHolds int64
	}{{2, 0}, {1, 1}, {1, 1}, {3, 1}, {2, 2}, {1, 2}} {
		before := s.get(t, key)[0].Version
		err := s.put(t, key, step.version, "data")
		if isNext := step.version == before+1; (err == nil) != isNext || (!isNext && !errors.Is(err, mcpbroker.ErrConflict)) {
			t.Errorf("writing version %d over %d gave %v", step.version, before, err)
		}
		if got := s.get(t, key)[0].Version; got != step.thenHolds {
			t.Fatalf("after writing version %d, the key has %d, not %d", step.version, got, step.thenHolds)
		}
	}
}

func (s tested) testRace(t *testing.T) {
	key := newKey()
	for version := range int64(3) {
		var wins atomic.Int32
		var writers sync.WaitGroup
		for range 8 {
			writers.Go(func() {
				if err := s.put(t, key, version+1, "data"); err == nil {
					wins.Add(1)
				} else if !errors.Is(err, mcpbroker.ErrConflict) {
					t.Error(err)
				}
			})
		}
		if writers.Wait(); wins.Load() != 1 {
			t.Fatalf("%d writers made version %d", wins.Load(), version+1)
		}
	}
}
