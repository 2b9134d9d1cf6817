// Package ttl keeps a value for its time to live.
package ttl

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

// Cache holds one value that is slow to load, until it expires. One caller loads it while the others wait, each for
// as long as its own context allows.
type Cache[T any] struct {
	lock    *semaphore.Weighted
	loads   atomic.Uint64 // how many have ended
	value   T
	err     error
	expires time.Time
}

// New returns an empty Cache.
func New[T any]() *Cache[T] { return &Cache[T]{lock: semaphore.NewWeighted(1)} }

// Get returns the cached value, or else calls load and caches its value for the time that it returns. An error goes to all
// who have waited for that load, so none may change it. A later caller loads again.
func (c *Cache[T]) Get(ctx context.Context, load func() (T, time.Duration, error)) (none T, err error) {
	loads := c.loads.Load()
	if err := c.lock.Acquire(ctx, 1); err != nil {
		return none, err
	}
	defer c.lock.Release(1)
	if c.err != nil && c.loads.Load() != loads {
		return none, c.err
	}
	if time.Now().Before(c.expires) {
		return c.value, nil
	}
	value, ttl, err := load()
	if ctx.Err() != nil { // The result of a cancelled load must not be given to other callers.
		return value, err
	}
	c.loads.Add(1)
	if c.err = err; err != nil {
		return none, err
	}
	c.value = value
	c.expires = time.Now().Add(ttl)
	return value, nil
}

// Invalidate makes the next Get load the value again, unless it is being loaded already.
func (c *Cache[T]) Invalidate(ctx context.Context) {
	loads := c.loads.Load()
	if c.lock.Acquire(ctx, 1) != nil {
		return
	}
	defer c.lock.Release(1)
	if c.loads.Load() == loads {
		c.expires = time.Time{}
	}
}
