package db

import (
	"context"
	"errors"
	"log/slog"
	"time"
)

// Retry calls fn again for as long as it returns an *UnavailableError, or until ctx is done. It returns fn's last error.
func Retry(ctx context.Context, log *slog.Logger, fn func() error) error {
	const firstDelay, maxDelay = 50 * time.Millisecond, time.Second
	for delay := firstDelay; ; delay = min(2*delay, maxDelay) {
		err := fn()
		if _, unavailable := errors.AsType[*UnavailableError](err); !unavailable {
			return err
		}
		if delay == firstDelay {
			log.Warn("holding a step until the store is back", "error", err)
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(delay):
		}
	}
}
