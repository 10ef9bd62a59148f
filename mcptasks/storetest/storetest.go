// Package storetest checks an implementation of [mcptasks.Store]. Use it only if you keep tasks somewhere
// other than DynamoDB.
package storetest

import (
	"bytes"
	"crypto/rand"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mcpfamily/mcpfamily/mcptasks"
)

// Run tests a store. It uses new IDs and tenants, so the store need not be empty.
func Run(t *testing.T, store mcptasks.Store) {
	for name, test := range map[string]func(*testing.T, mcptasks.Store){
		"a row comes back whole":                 rowsComeBackWhole,
		"a write needs the version before":       writesNeedTheVersionBefore,
		"one of many writers wins":               oneWriterWins,
		"overdue rows are listed":                overdueRowsAreListed,
		"a slot is taken once, and freed":        slotsAreTakenOnce,
		"no more slots are taken than the limit": slotsKeepToTheLimit,
	} {
		t.Run(name, func(t *testing.T) { test(t, store) })
	}
}

var noon = time.Date(2020, time.January, 1, 12, 0, 0, 0, time.UTC)

func dueAt(due time.Time) mcptasks.Row {
	return mcptasks.Row{Version: 1, Data: []byte("x"), Due: due}
}

func settled(version int64) mcptasks.Row {
	return mcptasks.Row{Version: version, Data: []byte("x"), Expires: time.Now().Add(time.Hour).Truncate(time.Second)}
}

func put(t *testing.T, store mcptasks.Store, id string, row mcptasks.Row) {
	t.Helper()
	if err := store.Put(t.Context(), id, row); err != nil {
		t.Fatalf("writing version %d: %v", row.Version, err)
	}
}

func rowsComeBackWhole(t *testing.T, store mcptasks.Store) {
	id := rand.Text()
	if got, err := store.Get(t.Context(), id); got.Version != 0 || err != nil {
		t.Errorf("a row that was never written has the version %d and the error %v, want neither", got.Version, err)
	}
	large := dueAt(noon)
	large.Data = bytes.Repeat([]byte{0, 0xff, '"'}, 100_000)
	for _, want := range []mcptasks.Row{large, settled(2)} {
		put(t, store, id, want)
		got, err := store.Get(t.Context(), id)
		if err != nil {
			t.Fatal(err)
		}
		if !bytes.Equal(got.Data, want.Data) {
			t.Errorf("%d bytes came back, which are not the %d that were written", len(got.Data), len(want.Data))
		}
		if got.Version != want.Version || !got.Due.Equal(want.Due) || !got.Expires.Equal(want.Expires) {
			t.Errorf("got the version %d, due %v, expiring %v; want %d, %v, %v",
				got.Version, got.Due, got.Expires, want.Version, want.Due, want.Expires)
		}
	}
}

func writesNeedTheVersionBefore(t *testing.T, store mcptasks.Store) {
	id := rand.Text()
	wantConflict := func(version int64) {
		if err := store.Put(t.Context(), id, settled(version)); !errors.Is(err, mcptasks.ErrConflict) {
			t.Errorf("writing version %d out of turn gave %v, want ErrConflict", version, err)
		}
	}
	wantConflict(2)
	put(t, store, id, settled(1))
	wantConflict(1)
	wantConflict(3)
	put(t, store, id, settled(2))
}

// countWins runs ten attempts at once.
func countWins(attempt func() bool) int32 {
	var wins atomic.Int32
	var racing sync.WaitGroup
	for range 10 {
		racing.Go(func() {
			if attempt() {
				wins.Add(1)
			}
		})
	}
	racing.Wait()
	return wins.Load()
}

func oneWriterWins(t *testing.T, store mcptasks.Store) {
	id := rand.Text()
	if wins := countWins(func() bool { return store.Put(t.Context(), id, settled(1)) == nil }); wins != 1 {
		t.Errorf("%d writers of one version won, want 1", wins)
	}
}

func overdueRowsAreListed(t *testing.T, store mcptasks.Store) {
	early, onTime, late, over := rand.Text(), rand.Text(), rand.Text(), rand.Text()
	put(t, store, onTime, dueAt(noon))
	put(t, store, early, dueAt(noon.Add(-time.Hour)))
	put(t, store, late, dueAt(noon.Add(time.Second)))
	put(t, store, over, dueAt(noon))
	put(t, store, over, settled(2))
	isOthers := func(id string) bool { return !slices.Contains([]string{early, onTime, late, over}, id) }
	var got []string
	for range 50 { // an index may lag
		listed, err := store.Overdue(t.Context(), noon)
		if err != nil {
			t.Fatal(err)
		}
		if got = slices.DeleteFunc(listed, isOthers); slices.Equal(got, []string{early, onTime}) {
			return
		}
		time.Sleep(100 * time.Millisecond)
	}
	t.Errorf("the overdue rows are %q, want %q and then %q", got, early, onTime)
}

func slotsAreTakenOnce(t *testing.T, store mcptasks.Store) {
	// A tenant's name is any text, and may be long.
	tenant, first, second := "../ä "+string(bytes.Repeat([]byte(rand.Text()), 100)), rand.Text(), rand.Text()
	want := func(what, tenant, id string, limit int, holds bool) {
		if got, err := store.TakeSlot(t.Context(), tenant, id, limit); got != holds || err != nil {
			t.Errorf("%s: got %v and the error %v, want %v", what, got, err, holds)
		}
	}
	free := func(id string) {
		if err := store.FreeSlot(t.Context(), tenant, id); err != nil {
			t.Errorf("freeing a slot: %v", err)
		}
	}
	free(first)
	want("with a limit of 0", tenant, first, 0, false)
	want("the first task", tenant, first, 1, true)
	want("the first task again", tenant, first, 1, true)
	want("the first task, with a limit of 0", tenant, first, 0, true)
	want("a second task", tenant, second, 1, false)
	want("another tenant's task", rand.Text(), second, 1, true)
	free(first)
	free(first)
	want("the first task, once it is freed", tenant, first, 0, false)
	want("the second task, after that", tenant, second, 1, true)
}

func slotsKeepToTheLimit(t *testing.T, store mcptasks.Store) {
	tenant := rand.Text()
	wins := countWins(func() bool {
		holds, err := store.TakeSlot(t.Context(), tenant, rand.Text(), 3)
		return holds && err == nil
	})
	if wins != 3 {
		t.Errorf("%d tasks got a slot, want 3", wins)
	}
}
