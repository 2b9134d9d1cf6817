// Package runner takes turns: it claims an agent, runs its loop, and parks or finishes it.
package runner

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/gate"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/loop"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/spec"
)

// Builder builds the workers that this process runs.
type Builder interface {
	// Limits returns the limits for a turn, or else why this process cannot take it.
	Limits(turn *db.Turn) (lifecycle.Limits, error)
	// Build returns the worker for one turn of a claimed agent. setup is nil if its conversation has not begun.
	Build(ctx context.Context, a *db.Agent, s spec.Spec, setup *journal.Setup, approvals gate.Approvals) (*loop.Worker, error)
}

// Runner takes turns in this process's name. A dispatcher tells it which, and when.
type Runner struct {
	db      *db.DB
	life    *lifecycle.Machine
	builder Builder
	log     *slog.Logger
	owner   string
	scope   atomic.Pointer[Scope] // nil until Run is called

	mu     sync.Mutex
	active map[string]*claim // by agent
}

// New returns a Runner with an identity of its own.
func New(store *db.DB, life *lifecycle.Machine, builder Builder, log *slog.Logger) *Runner {
	return &Runner{db: store, life: life, builder: builder, log: log, owner: rand.Text(), active: map[string]*claim{}}
}

// start begins a turn in the background, and returns a channel that is closed at its end.
// If a turn of the same agent is still under way here, it starts none, and returns that one's channel.
func (r *Runner) start(ctx context.Context, turn *db.Turn, limits lifecycle.Limits, ended func()) <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	if c := r.active[turn.Agent]; c != nil {
		return c.done
	}
	ctx, cancel := context.WithCancel(ctx)
	c := &claim{Runner: r, limits: limits, cancel: cancel, done: make(chan struct{})}
	c.suspect.Store(turn.Crashes >= lifecycle.Suspect)
	r.active[turn.Agent] = c
	go func() {
		c.take(ctx, turn)
		cancel()
		r.mu.Lock()
		delete(r.active, turn.Agent)
		r.mu.Unlock()
		close(c.done)
		ended()
	}()
	return c.done
}

func (r *Runner) snapshot() map[string]*claim {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.active)
}

// reconcile cancels the turns whose claims were taken away, and releases any claim that has no turn.
func (r *Runner) reconcile(ctx context.Context) error {
	active := r.snapshot()
	epochs := make(map[string]int64, len(active))
	for id, c := range active {
		epochs[id] = c.epoch.Load() // before the read, so that the store is at least as new
	}
	claims, err := db.Query(ctx, r.db, func(tx *db.Tx) ([]*db.Claim, error) { return tx.Claims(r.owner) })
	if err != nil {
		return err
	}
	now := r.snapshot()
	for _, held := range claims {
		if epochs[held.Agent] == held.Epoch {
			delete(epochs, held.Agent)
		} else if active[held.Agent] == nil && now[held.Agent] == nil {
			err := r.db.Write(ctx, held.User, func(tx *db.Tx) error { return r.life.Release(tx, held.Agent, held.Epoch) })
			if err != nil && !errors.Is(err, lifecycle.ErrClaimLost) {
				return err
			}
		}
	}
	for id, epoch := range epochs {
		if epoch != 0 {
			active[id].cancel()
		}
	}
	return nil
}

// leave gives the turns, whose context is done, a moment to end, and then leaves their agents to the next process.
// It gives up on a store that is stuck: the agents are then recovered as after a crash.
func (r *Runner) leave(ctx context.Context) {
	const grace = 300 * time.Millisecond
	ctx = context.WithoutCancel(ctx)
	patience, cancel := context.WithTimeout(ctx, grace)
	defer cancel()
	for _, c := range r.snapshot() {
		select {
		case <-c.done:
		case <-patience.Done():
		}
	}
	released := make(chan error, 1)
	go func() { released <- r.life.ReleaseAll(ctx, r.db, r.owner) }()
	select {
	case err := <-released:
		if err != nil {
			r.log.Warn("could not release agents; the next process will recover them", "error", err)
		}
	case <-time.After(grace):
	}
}
