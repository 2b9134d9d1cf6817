// Package ttl keeps a value for its time to live.
package ttl

import (
	"context"
	"time"

	"golang.org/x/sync/semaphore"
)

// Cache holds one value that is slow to load, until it expires. One caller loads it while the others wait, each for
// as long as its own context allows.
type Cache[T any] struct {
	lock    *semaphore.Weighted
	value   T
	expires time.Time
}

// New returns an empty Cache.
func New[T any]() *Cache[T] { return &Cache[T]{lock: semaphore.NewWeighted(1)} }

// Get returns the cached value, or else calls load and caches its value for the time that it returns.
func (c *Cache[T]) Get(ctx context.Context, load func() (T, time.Duration, error)) (none T, err error) {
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

// Invalidate makes the next Get load the value again.
func (c *Cache[T]) Invalidate(ctx context.Context) {
	if err := c.lock.Acquire(ctx, 1); err == nil {
		c.expires = time.Time{}
		c.lock.Release(1)
	}
}
