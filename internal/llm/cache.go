package llm

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

// ttlCache holds one value that is slow to load, until it expires. One caller loads it while the others wait, each for
// as long as its own context allows. The zero value is ready for use.
type ttlCache[T any] struct {
	lock    limiter
	value   T
	expires time.Time
}

// get returns the cached value, or else calls load and caches its value for the time that it returns.
func (c *ttlCache[T]) get(ctx context.Context, load func() (T, time.Duration, error)) (none T, err error) {
	unlock, err := c.lock.acquire(ctx, 1)
	if err != nil {
		return none, err
	}
	defer unlock()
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
	if unlock, err := c.lock.acquire(ctx, 1); err == nil {
		c.expires = time.Time{}
		unlock()
	}
}

// limiter is a semaphore whose size is set by the first call of acquire. The zero value is ready for use.
type limiter struct {
	once  sync.Once
	slots *semaphore.Weighted
}

// acquire waits for a slot, which the caller must release unless there is an error.
func (l *limiter) acquire(ctx context.Context, size int) (release func(), err error) {
	l.once.Do(func() { l.slots = semaphore.NewWeighted(int64(size)) })
	return func() { l.slots.Release(1) }, l.slots.Acquire(ctx, 1)
}
