package mcptasks

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/mcpfamily/mcpfamily/internal/request/upstream"
)

// sweepTime is how long one sweep goes on. One starts each minute, with the oldest of what is left.
const sweepTime = 55 * time.Second

// sweep restarts, fails or settles every task that is overdue. Two sweeps at once do no harm.
func (r *Runner) sweep(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, upstream.TimeLeft(ctx, sweepTime))
	defer cancel()
	ids, err := r.config.Store.Overdue(ctx, r.now())
	if err != nil {
		return fmt.Errorf("listing the tasks that are overdue: %w", err)
	}
	var firstErr error
	for _, id := range ids {
		if ctx.Err() != nil {
			break
		}
		// One task's failure must not keep the sweep from the rest.
		if err := r.sweepOne(ctx, id); firstErr == nil && !errors.Is(err, errNoTask) && !errors.Is(err, ErrConflict) {
			firstErr = err
		}
	}
	return firstErr
}

// sweepOne tries once. The next sweep is its retry.
func (r *Runner) sweepOne(ctx context.Context, id string) error {
	t, err := r.readOnce(ctx, id)
	if err != nil || t.IsSettled || r.now().Before(t.due()) {
		return err
	}
	if t.version == 1 {
		// Either its message was lost, or its start broke off and no client has its ID. The slot
		// says which: with a limit of 0, none is taken.
		hasSlot, err := r.takeSlot(ctx, t, 0)
		if err != nil {
			return err
		}
		if !hasSlot {
			t.neverStarted()
		}
	}
	wasOver := t.hasEnded()
	if t.recoverOverdue(r.now()); !wasOver {
		t.Updated = r.now()
	}
	if err := r.writeOnce(ctx, t); err != nil {
		return err
	}
	if t.Phase == failed && !wasOver {
		r.logger.ErrorContext(ctx, "mcptasks: a task failed", "task", id, "tool", t.Tool, "reason", t.StatusMessage)
	}
	r.followUp(ctx, t)
	return nil
}
