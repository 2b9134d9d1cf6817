package runner

import (
	"context"
	"errors"
	"maps"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
	"github.com/mcpsubagents/mcp-subagents/internal/llm"
)

const (
	// upkeepInterval is how soon a dead process's agents are taken over, and an expired agent is stopped.
	// The dispatcher also looks for due turns at least this often, so that a missed notification loses no wake-up.
	upkeepInterval = 500 * time.Millisecond
	turnsPage      = 64
	// holderPriority is how long a due turn is left to the process that has the agent's background commands.
	holderPriority = 30 * time.Second
)

// A dispatcher starts each turn in its scope when it is due and a slot is free, but only one suspect's at a time.
// It also stops expired agents, and recovers those of dead processes.
type dispatcher struct {
	*Runner
	Scope
	node      *node               // nil on SQLite
	pool      *semaphore.Weighted // of Slots
	slotFreed chan struct{}       // holds a value if a turn has ended or yielded since the dispatcher last woke
	standby   standby
	ended     map[string]time.Time // by root, when the last turn of a tree of several agents ended; guarded by mu
	failing   atomic.Bool          // its last round met an error, most likely because the store is away
}

// run dispatches until ctx is done or, with UntilIdle, no agent can go on. It returns an error only if the store has become newer.
func (d *dispatcher) run(ctx context.Context) error {
	changes, unsubscribe := d.db.Subscribe(db.Anything)
	defer unsubscribe()
	defer d.standby.release()
	var upkeepAt time.Time
	for {
		var upkeepErr error
		if !time.Now().Before(upkeepAt) {
			upkeepErr = errors.Join(d.RecoverDead(ctx, d.StateDir), d.life.ExpireAll(ctx, d.db))
			upkeepAt = time.Now().Add(upkeepInterval)
		}
		due, next, err := d.dispatch(ctx)
		err = errors.Join(upkeepErr, err)
		if newer, ok := errors.AsType[*db.NewerError](err); ok {
			return newer
		}
		if err == nil && d.UntilIdle && len(due) == 0 && d.stayedIdle() && (next.IsZero() || !d.isNeededLater(ctx)) {
			return nil
		}
		if wasFailing := d.failing.Swap(err != nil); err != nil && !wasFailing && ctx.Err() == nil {
			d.log.Warn("cannot dispatch agents for now", "error", err)
		}
		if next.IsZero() || next.After(upkeepAt) {
			next = upkeepAt
		}
		select {
		case <-ctx.Done():
			return nil
		case <-changes:
		case <-d.slotFreed:
		case <-time.After(time.Until(next)):
		}
	}
}

// stayedIdle reports whether no turn has been under way since the dispatcher woke. One that was may have queued more work.
func (d *dispatcher) stayedIdle() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(d.active) == 0 && len(d.slotFreed) == 0
}

// dispatch scans for the turns that are due, and picks no more than there are free slots, as share.go orders them. On SQLite it
// starts them, and on PostgreSQL it has River do so. next is when to look for the first turn after those. It is zero if there is
// none, or if the slots ran out first.
func (d *dispatcher) dispatch(ctx context.Context) (due []candidate, next time.Time, err error) {
	began := time.Now()
	active := d.activeTurns()
	unserved := capacityOf(d.Slots, active) // the room that is left by the turns which no later one can pass
	if unserved.free <= 0 {
		return due, next, nil
	}
	queue := newQueue(active, d.lastEnds())
	hasSuspect := d.suspect.Load() != nil
	err = d.eachCandidate(ctx, d.Workspace, func(c candidate) bool {
		if c.RunAt > c.seenAt {
			next = time.Now().Add(time.Duration(min(c.RunAt-c.seenAt, upkeepInterval.Milliseconds())) * time.Millisecond)
			return false
		}
		if d.leavesToHolder(c) {
			next = time.Now().Add(upkeepInterval)
		} else if active[c.Agent] == nil && (!c.isSuspect() || !hasSuspect) {
			hasSuspect = hasSuspect || c.isSuspect()
			if first := queue.add(c, began); first {
				unserved.take(llm.ProviderOf(c.Model))
			}
		}
		return unserved.free > 0
	})
	if err != nil {
		return due, next, err
	}
	if unserved.free > 0 {
		d.forgetEnds(queue, began)
	}
	// River may have started turns during the scan. A job that is offered for their slots would be first at the next free one.
	maps.Copy(active, d.activeTurns())
	due = queue.pick(d.Slots, active)
	if d.node != nil {
		return due, next, d.node.launch(ctx, due, time.Since(began))
	}
	for _, c := range due {
		d.start(ctx, c)
	}
	return due, next, nil
}

// leavesToHolder reports whether a due turn is left to another process for now. One that is stuck or has no slot loses it.
func (d *dispatcher) leavesToHolder(c candidate) bool {
	return c.seenAt-c.RunAt < holderPriority.Milliseconds() && d.builder.HeldElsewhere(c.Agent)
}

// start begins a turn in the background, and returns a channel that is closed at its end. It starts nothing and returns nil if
// no slot is free, the agent is active here already, or the turn is a suspect's while another suspect runs.
func (d *dispatcher) start(ctx context.Context, c candidate) <-chan struct{} {
	d.mu.Lock()
	defer d.mu.Unlock()
	if ctx.Err() != nil || d.active[c.Agent] != nil || (c.isSuspect() && d.suspect.Load() != nil) || !d.pool.TryAcquire(1) {
		return nil
	}
	ctx, cancel := context.WithCancel(ctx)
	turn := &activeTurn{
		Runner: d.Runner, limits: c.limits, cancel: cancel, done: make(chan struct{}),
		root: c.Root, provider: llm.ProviderOf(c.Model), slot: slot{pool: d.pool, freed: d.wake, held: true},
	}
	if c.isSuspect() {
		d.suspect.Store(turn)
	}
	d.active[c.Agent] = turn
	go func() {
		turn.take(ctx, c.Turn)
		cancel()
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.active, c.Agent)
		d.noteEnd(c)
		d.suspect.CompareAndSwap(turn, nil)
		turn.slot.release()
		close(turn.done)
	}()
	return turn.done
}

func (d *dispatcher) wake() {
	select {
	case d.slotFreed <- struct{}{}:
	default:
	}
}

// A candidate is a turn for which this process has the key, the Go tools and the workspace.
type candidate struct {
	*db.Turn
	limits lifecycle.Limits
	seenAt int64 // the store's time when the turn was read
}

// isSuspect reports whether the agent was in flight at so many crashes in a row that it may be their cause.
func (c candidate) isSuspect() bool { return c.Crashes >= lifecycle.SuspectCrashes }

// eachCandidate yields a workspace's present and future turns that this process could take, the earliest first,
// until yield returns false. An empty workspace stands for all.
func (r *Runner) eachCandidate(ctx context.Context, workspace string, yield func(candidate) bool) error {
	for after := (&db.Turn{}); ; {
		var now int64
		turns, err := db.Query(ctx, r.db, func(tx *db.Tx) ([]*db.Turn, error) {
			now = tx.Now
			return tx.Turns(workspace, after, turnsPage)
		})
		if err != nil {
			return err
		}
		for _, turn := range turns {
			if limits, err := r.builder.Limits(turn); err == nil && !yield(candidate{turn, limits, now}) {
				return nil
			}
		}
		if len(turns) < turnsPage {
			return nil
		}
		after = turns[len(turns)-1]
	}
}
