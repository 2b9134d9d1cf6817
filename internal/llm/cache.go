package llm

import (
	"context"
	"time"

	"golang.org/x/sync/semaphore"
)

// ttlCache holds one value that is slow to load, until it expires. One caller loads it while the others wait, each for
// as long as its own context allows.
type ttlCache[T any] struct {
	lock    *semaphore.Weighted
	value   T
	expires time.Time
}

func newTTLCache[T any]() *ttlCache[T] { return &ttlCache[T]{lock: semaphore.NewWeighted(1)} }

// get returns the cached value, or else calls load and caches its value for the time that it returns.
func (c *ttlCache[T]) get(ctx context.Context, load func() (T, time.Duration, error)) (none T, err error) {
	if err := c.lock.Acquire(ctx, 1); err != nil {
		return none, err
	}
	defer c.lock.Release(1)
	if time.Now().Before(c.expires) {
		return c.value, nil
	}
	value, ttl, err := load()
	if err != nil {
		return none, err
	}
	if ctx.Err() == nil { // the result of a cancelled load must not be given to other callers
		c.value = value
		c.expires = time.Now().Add(ttl)
	}
	return value, nil
}

// invalidate makes the next get load the value again.
func (c *ttlCache[T]) invalidate(ctx context.Context) {
	if err := c.lock.Acquire(ctx, 1); err == nil {
		c.expires = time.Time{}
		c.lock.Release(1)
	}
}
