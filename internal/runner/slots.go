package runner

import (
	"context"

	"golang.org/x/sync/semaphore"
)

// slot is a turn's share of the work that a process does at once. Only the turn's goroutine calls its methods.
type slot struct {
	pool  *semaphore.Weighted
	freed func() // wakes the dispatcher
	held  bool
}

func (s *slot) release() {
	if s.held {
		s.held = false
		s.pool.Release(1)
	}
	s.freed()
}

// acquire waits for a slot. It gets one before any turn that has not begun.
func (s *slot) acquire(ctx context.Context) error {
	err := s.pool.Acquire(ctx, 1)
	s.held = err == nil
	return err
}

// Yield implements loop.Log. It leaves the turn's slot to others while wait blocks, and then waits for a slot again.
func (t *activeTurn) Yield(ctx context.Context, wait func() error) error {
	t.yielding.Store(true)
	t.slot.release()
	err := wait()
	t.yielding.Store(false)
	if err != nil {
		return err
	}
	return t.slot.acquire(ctx)
}

// capacity says which further turns a process can start. One that waits for its provider holds no slot. But a provider has no
// more turns under way than there are slots, or one in trouble would draw its whole backlog into memory.
type capacity struct {
	slots      int
	free       int
	byProvider map[string]int // the turns under way
}

func capacityOf(slots int, active map[string]*activeTurn) capacity {
	c := capacity{slots: slots, free: slots, byProvider: map[string]int{}}
	for _, turn := range active {
		c.byProvider[turn.provider]++
		if !turn.yielding.Load() {
			c.free--
		}
	}
	return c
}

// fits reports whether a turn on the provider can start.
func (c *capacity) fits(provider string) bool {
	return c.free > 0 && c.byProvider[provider] < c.slots
}

// take counts a turn on the provider, if it fits.
func (c *capacity) take(provider string) {
	if c.fits(provider) {
		c.free--
		c.byProvider[provider]++
	}
}
