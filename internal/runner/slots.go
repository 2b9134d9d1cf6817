package runner

import (
	"context"
	"maps"

	"golang.org/x/sync/semaphore"

	"github.com/mcpsubagents/mcp-subagents/internal/llm"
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
	t.yielding.Add(+1)
	t.slot.release()
	err := wait()
	t.yielding.Add(-1)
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
	byProvider tally[string] // the turns under way
	hasSuspect bool
	started    int // how many turns the process has started so far
}

func (d *dispatcher) capacity() capacity {
	d.mu.Lock()
	defer d.mu.Unlock()
	return capacity{
		slots: d.Slots, free: d.Slots - len(d.active) + int(d.yielding.Load()),
		byProvider: maps.Clone(d.byProvider), hasSuspect: d.suspect.Load() != nil, started: d.started,
	}
}

// roomFor returns how many turns of a turn's lane can start.
func (c *capacity) roomFor(turn candidate) int {
	room := min(c.free, c.slots-c.byProvider[llm.ProviderOf(turn.Model)])
	switch {
	case !turn.isSuspect():
		return room
	case c.hasSuspect:
		return 0
	}
	return min(room, 1)
}

// take counts a turn if it can start, and reports whether it can.
func (c *capacity) take(turn candidate) bool {
	if c.roomFor(turn) <= 0 {
		return false
	}
	c.free--
	c.byProvider.add(llm.ProviderOf(turn.Model), 1)
	c.hasSuspect = c.hasSuspect || turn.isSuspect()
	return true
}

// count adds n to the turns that are under way for a turn's user, tree and provider. The caller holds d.mu.
func (d *dispatcher) count(turn candidate, n int) {
	d.byParty.add(party{user: turn.User}, n)
	d.byParty.add(turn.tree(), n)
	d.byProvider.add(llm.ProviderOf(turn.Model), n)
}

// A tally counts by key, and keeps no zeros.
type tally[K comparable] map[K]int

func (t tally[K]) add(key K, n int) {
	if t[key] += n; t[key] == 0 {
		delete(t, key)
	}
}
