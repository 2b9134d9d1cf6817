package llm

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

// memo keeps a value that is slow to find for a while. One caller finds it while the others wait, each as long as its
// own context lets it. The zero value is ready for use.
type memo[T any] struct {
	once    sync.Once
	lock    *semaphore.Weighted
	value   T
	expires time.Time
}

// get returns the kept value, or else what find gives, which is kept for the time that it returns.
func (m *memo[T]) get(ctx context.Context, find func() (T, time.Duration, error)) (T, error) {
	var none T
	if err := m.enter(ctx); err != nil {
		return none, err
	}
	defer m.lock.Release(1)
	if time.Now().Before(m.expires) {
		return m.value, nil
	}
	value, life, err := find()
	if err != nil {
		return none, err
	}
	if ctx.Err() == nil { // a search that was called off proves nothing to other callers
		m.value, m.expires = value, time.Now().Add(life)
	}
	return value, nil
}

// forget makes the next get find the value again.
func (m *memo[T]) forget(ctx context.Context) {
	if m.enter(ctx) == nil {
		m.expires = time.Time{}
		m.lock.Release(1)
	}
}

func (m *memo[T]) enter(ctx context.Context) error {
	m.once.Do(func() { m.lock = semaphore.NewWeighted(1) })
	return m.lock.Acquire(ctx, 1)
}
