package mcpbroker

import (
	"context"
	"errors"
	"time"

	"github.com/mcpfamily/mcpfamily/internal/request/upstream"
)

// retryFailures repeats a call to the store, with growing pauses, until it gives an
// answer or the time is up. ErrConflict is an answer.
func retryFailures(ctx context.Context, limit time.Duration, call func() error) error {
	return upstream.Retry(ctx, limit, ErrConflict, call)
}

// retryOnConflict repeats a read and a write while other writers come between them.
func retryOnConflict(attempt func() error) (err error) {
	const attempts = 8
	for range attempts {
		if err = attempt(); !errors.Is(err, ErrConflict) {
			break
		}
	}
	return err
}

var errLeased = errors.New("another process is asking the provider about this grant")

// retryWhileBusy repeats an attempt, which starts by reading a grant, while another
// process is at work on that grant. It gives up within the ten seconds that clients wait.
func retryWhileBusy(ctx context.Context, attempt func() error) error {
	const pause, maxWait = 100 * time.Millisecond, 9 * time.Second
	giveUp := time.Now().Add(upstream.TimeLeft(ctx, maxWait))
	for {
		err := attempt()
		isBusy := errors.Is(err, errLeased) || errors.Is(err, ErrConflict)
		if !isBusy || time.Until(giveUp) < pause || ctx.Err() != nil {
			return err
		}
		time.Sleep(pause)
	}
}
