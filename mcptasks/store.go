package mcptasks

import (
	"context"
	"errors"
	"time"
)

// Store keeps tasks, and counts each tenant's. Package mcpaws/tasks has the one that a server
// deploys, and package storetest checks any other. A call that fails is made again.
type Store interface {
	// Get returns the latest row, or the zero Row if there is none.
	Get(ctx context.Context, id string) (Row, error)
	// Put writes a row if the stored one has the version before it, and else returns [ErrConflict].
	Put(ctx context.Context, id string, row Row) error
	// Overdue returns the ID of every row whose Due is set and not after now, the oldest first.
	// It may lag behind Put.
	Overdue(ctx context.Context, now time.Time) ([]string, error)

	// TakeSlot reports whether a task holds one of its tenant's slots. If it holds none and fewer
	// than limit are held, it gets one, in the same atomic step.
	TakeSlot(ctx context.Context, tenant, id string, limit int) (bool, error)
	// FreeSlot gives up a task's slot, if it holds one.
	FreeSlot(ctx context.Context, tenant, id string) error
}

// Row is one task in a [Store]. Its times need only be kept to the second.
type Row struct {
	// Version is 1 for a new row, and grows by one with each write.
	Version int64
	// Data can have about 300 KB.
	Data []byte
	// Exactly one of these is set. Due is when the sweep must look at the task, and Expires
	// is when a task that is over may be deleted.
	Due, Expires time.Time
}

// ErrConflict is what [Store.Put] returns when another writer came first.
var ErrConflict = errors.New("mcptasks: the row has changed")

// Queue carries messages to [Runner.Work] in the worker function.
type Queue interface {
	// Send delivers a message after a delay. It may deliver it twice. It may drop one whose delay
	// is too long for it, since the sweep finds every task that is overdue.
	Send(ctx context.Context, message string, delay time.Duration) error
}
