package runner

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
)

const (
	// upkeepInterval is how soon a dead process's agents are taken over, and an expired agent is stopped.
	// The dispatcher also looks for due turns at least this often, so that a missed notification loses no wake-up.
	upkeepInterval = 500 * time.Millisecond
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
	failing   atomic.Bool // its last round met an error, most likely because the store is away

	// Only its own goroutine uses these.
	runnable     map[db.Lane]bool   // whether it could run each waiting lane when it last asked
	rechecked    int                // the place among the refused lanes of the last that it asked about again
	toured       map[db.Lane]string // the root after which the tour of a lane goes on
	waitingSince time.Time          // when the oldest turn that it last found waiting became due

	// These are guarded by mu.
	byParty    tally[party]      // the turns under way
	byProvider tally[string]     // the same
	ended      map[party]turnEnd // of a party's last turn
	started    int               // counts the turns
}

func newDispatcher(r *Runner, scope Scope) *dispatcher {
	return &dispatcher{
		Runner: r, Scope: scope, pool: semaphore.NewWeighted(int64(scope.Slots)), slotFreed: make(chan struct{}, 1),
		toured: map[db.Lane]string{}, byParty: tally[party]{}, byProvider: tally[string]{}, ended: map[party]turnEnd{},
	}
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
			d.forgetEnds()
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

// dispatch picks no more of the due turns than there is room for, as share.go orders them. On SQLite it starts them, and on
// PostgreSQL it has River do so. next is when to look again, and is zero if no turn waits or no slot is free.
func (d *dispatcher) dispatch(ctx context.Context) (due []candidate, next time.Time, err error) {
	began := time.Now()
	room := d.capacity()
	if room.free <= 0 {
		return nil, next, nil
	}
	heads, err := d.heads(ctx)
	if err != nil {
		return nil, next, err
	}
	heads, next = d.dueHeads(heads, began)
	if due, err = d.pick(ctx, heads, room); err != nil {
		return nil, next, err
	}
	if d.node == nil {
		for _, c := range due {
			d.start(ctx, c)
		}
		return due, next, nil
	}
	// River may have started turns meanwhile. A job that is offered for their slots would be first at the next free one, and
	// even if they have ended already, it would pass the turns that have become due since this round began.
	due = slices.DeleteFunc(due, func(c candidate) bool { return d.isActive(c.Agent) })
	left := d.capacity()
	left.free = min(left.free, room.free-(left.started-room.started))
	due = slices.DeleteFunc(due, func(c candidate) bool { return !left.take(c) })
	return due, next, d.node.launch(ctx, due, time.Since(began))
}

// dueHeads returns the heads that are due, and when to look again, which is zero if there are no heads.
// It also brings up to date what the dispatcher remembers of the lanes.
func (d *dispatcher) dueHeads(heads []candidate, began time.Time) (due []candidate, next time.Time) {
	soonest, longest := upkeepInterval.Milliseconds(), int64(0)
	waiting := map[db.Lane]bool{}
	for _, head := range heads {
		if wait := head.RunAt - head.seen; wait > 0 {
			soonest = min(soonest, wait)
		} else {
			longest = max(longest, -wait)
			waiting[head.Lane()] = true
			due = append(due, head)
		}
	}
	maps.DeleteFunc(d.toured, func(lane db.Lane, _ string) bool { return !waiting[lane] })
	d.waitingSince = began.Add(-time.Duration(longest+1) * time.Millisecond)
	if len(heads) > 0 {
		next = time.Now().Add(time.Duration(soonest) * time.Millisecond)
	}
	return due, next
}

func (d *dispatcher) isActive(agent string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.active[agent] != nil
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
		slot: slot{pool: d.pool, freed: d.wake, held: true},
	}
	if c.isSuspect() {
		d.suspect.Store(turn)
	}
	d.active[c.Agent] = turn
	d.count(c, +1)
	d.started++
	go func() {
		turn.take(ctx, c.Turn)
		cancel()
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.active, c.Agent)
		d.count(c, -1)
		d.noteEnd(c, turn.lastWrite.Load())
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
