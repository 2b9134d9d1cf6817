// Package runner runs agents in this process, one turn at a time: it claims an agent, runs its loop, and parks or finishes it.
//
// The agents table says whose turn is due. The dispatcher (dispatcher.go) reads it for the turns that this process can take
// (lanes.go). With SQLite it starts them directly, and with PostgreSQL they run as River jobs (node.go). slots.go says how many
// run at once, share.go whose go first, turn.go takes one, and store.go is the worker's way to the store during it.
// presence.go shows that this process is alive and recovers from those that are not, by file locks (processlock.go) and on
// PostgreSQL by heartbeats (heartbeat.go). receipt.go tells which answers a dead process had written. drafts.go stores replies that
// are under way. standby.go picks the one detached worker that stays for a limit's reset.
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

	"golang.org/x/sync/semaphore"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/gate"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/loop"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/spec"
)

const (
	// reconcileInterval is the least time between two checks of this process's claims, and so how soon a stop cancels a turn.
	reconcileInterval = 50 * time.Millisecond
	// reconcileShare is that time for each turn, when there are thousands. A check reads all claims, so its cost is then bounded.
	reconcileShare = 50 * time.Microsecond
)

// Builder builds the workers that this process runs.
type Builder interface {
	// Limits returns the limits for a turn, or else why this process cannot take it. Both must be the same for all turns of a db.Lane.
	Limits(turn *db.Turn) (lifecycle.Limits, error)
	// HeldElsewhere reports whether another process holds something for an agent, which is lost if this one takes its turn.
	HeldElsewhere(agent string) bool
	// Build returns the worker for one turn of a claimed agent. setup is nil if its conversation has not begun.
	Build(ctx context.Context, a *db.Agent, s spec.Spec, setup *journal.Setup, approvals gate.Approvals) (*loop.Worker, error)
	// RunBatch takes the turn of a claimed batch, which needs no worker. Unless it fails, it gives up the claim.
	RunBatch(ctx context.Context, a *db.Agent, s spec.Spec) error
}

// Runner takes turns in this process's name.
type Runner struct {
	db      *db.DB
	life    *lifecycle.Machine
	builder Builder
	log     *slog.Logger
	owner   string                // this process's id, in its claims and reservations
	scope   atomic.Pointer[Scope] // nil until Run is called
	// firstPrune is how long after the start Scope.Prune is first called, so that it does not slow the first calls.
	firstPrune time.Duration
	// shutdownTimeout is how long an ending process waits for its turns to end, and then again for its agents to be released.
	shutdownTimeout time.Duration

	drafts     draftWriter
	presence   presence
	heartbeat  heartbeat           // only on PostgreSQL
	recovering *semaphore.Weighted // held by the call of RecoverDead that is under way

	mu     sync.Mutex
	active map[string]*activeTurn // by agent
	// suspect is the one active turn, if any, whose agent was in flight at several crashes and has finished no step since.
	suspect atomic.Pointer[activeTurn]
	// yielding counts the active turns that only wait for their provider.
	yielding atomic.Int64
}

// New returns a Runner with an identity of its own.
func New(store *db.DB, life *lifecycle.Machine, builder Builder, log *slog.Logger) *Runner {
	return &Runner{
		db: store, life: life, builder: builder, log: log,
		owner: rand.Text(), active: map[string]*activeTurn{}, recovering: semaphore.NewWeighted(1),
		firstPrune: 10 * time.Second, shutdownTimeout: 300 * time.Millisecond,
	}
}

// Scope says which turns a Runner takes, and for how long.
type Scope struct {
	Workspace string // "" for anyone's turns
	Slots     int    // the most turns that work at once
	UntilIdle bool   // end once no agent can go on
	StateDir  string // where the processes of one machine see each other
	// Prune is called soon after the start and then every hour.
	Prune func(context.Context)
}

// Run takes turns until ctx is done, and then leaves its agents to the next process.
// It returns an error if the store can never be used again.
func (r *Runner) Run(ctx context.Context, scope Scope) error {
	r.scope.Store(&scope)
	if err := r.holdPresence(ctx, scope.StateDir); err != nil {
		return err
	}
	defer r.releasePresence()

	var background sync.WaitGroup
	ctx, cancel := context.WithCancel(ctx)
	d := newDispatcher(r, scope)
	if cluster := r.db.Cluster(); cluster != nil {
		d.node = &node{dispatcher: d, cluster: cluster, queues: map[string]bool{}}
	}
	background.Go(func() { r.watchClaims(ctx) })
	background.Go(func() {
		for delay := r.firstPrune; sleep(ctx, delay); delay = time.Hour {
			locksIn(scope.StateDir).sweep()
			sweepReceipts(scope.StateDir)
			scope.Prune(ctx)
		}
	})
	err := d.run(ctx)

	cancel()
	r.releaseAgents(context.WithoutCancel(ctx))
	if d.node != nil {
		d.node.awaitRiver()
	}
	background.Wait()
	return err
}

// activeTurns returns a copy of the turns that are under way, by agent.
func (r *Runner) activeTurns() map[string]*activeTurn {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.active)
}

func (r *Runner) countActive() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.active)
}

// watchClaims calls reconcile after changes in the store, until ctx is done.
func (r *Runner) watchClaims(ctx context.Context) {
	changes, unsubscribe := r.db.Subscribe(db.Anything)
	defer unsubscribe()
	for {
		var recheck <-chan time.Time
		err := r.reconcile(ctx)
		active := r.countActive()
		if err != nil || active > 0 {
			recheck = time.After(upkeepInterval)
		}
		if !sleep(ctx, max(reconcileInterval, time.Duration(active)*reconcileShare)) {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-changes:
		case <-recheck:
		}
	}
}

// reconcile cancels the turns whose claims were taken away, and releases any claim that has no turn.
func (r *Runner) reconcile(ctx context.Context) error {
	before := r.activeTurns()
	unconfirmed := make(map[string]int64, len(before)) // the epochs of the turns whose claims have not been found
	for id, turn := range before {
		unconfirmed[id] = turn.epoch.Load() // before the read, so that the store is at least as new
	}
	claims, err := db.Query(ctx, r.db, func(tx *db.Tx) ([]*db.Claim, error) { return tx.Claims(r.owner) })
	if err != nil {
		return err
	}
	after := r.activeTurns()
	for _, claim := range claims {
		if unconfirmed[claim.Agent] == claim.Epoch {
			delete(unconfirmed, claim.Agent)
		} else if before[claim.Agent] == nil && after[claim.Agent] == nil {
			err := r.db.Write(ctx, claim.User, func(tx *db.Tx) error { return r.life.Release(tx, claim.Agent, claim.Epoch) })
			if err != nil && !errors.Is(err, lifecycle.ErrClaimLost) {
				return err
			}
		}
	}
	for id, epoch := range unconfirmed {
		if epoch != 0 {
			before[id].cancel()
		}
	}
	return nil
}

// releaseAgents gives the turns, which have been cancelled, a moment to end, and then leaves their agents to the next process.
// It gives up on a store that is stuck: the agents are then recovered as after a crash.
func (r *Runner) releaseAgents(ctx context.Context) {
	waitAtMost(r.shutdownTimeout, func() {
		for _, turn := range r.activeTurns() {
			<-turn.done
		}
	})
	released := make(chan error, 1)
	go func() { released <- r.life.ReleaseAll(ctx, r.db, r.owner) }()
	var err error
	select {
	case err = <-released:
	case <-time.After(r.shutdownTimeout):
		err = errors.New("the store did not answer in time")
	}
	if err != nil {
		r.log.Warn("could not release agents; the next process will recover them", "error", err)
	}
}

// waitAtMost calls fn, and leaves it running if it takes longer than timeout. A context would not cut a commit short.
func waitAtMost(timeout time.Duration, fn func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		fn()
	}()
	select {
	case <-done:
	case <-time.After(timeout):
	}
}

// sleep waits for d or until ctx is done, and reports whether d has passed.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
