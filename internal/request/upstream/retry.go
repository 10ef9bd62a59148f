package upstream

import (
	"context"
	"errors"
	"time"
)

// Retry repeats a call, with growing pauses, until it succeeds, returns the error answer, or
// the time is up. That is after limit, or sooner if the context's deadline is.
func Retry(ctx context.Context, limit time.Duration, answer error, call func() error) error {
	giveUp := time.Now().Add(TimeLeft(ctx, limit))
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		if err := call(); err == nil || errors.Is(err, answer) || time.Until(giveUp) < pause {
			return err
		}
		time.Sleep(pause)
	}
}
