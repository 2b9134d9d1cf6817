package runner

import (
	"context"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
)

const (
	// upkeepInterval is how soon a dead process's agents are taken over, and an expired agent is stopped.
	upkeepInterval = 500 * time.Millisecond
	// reconcileInterval is how soon a stopped agent's turn is cancelled.
	reconcileInterval = 50 * time.Millisecond
	pruneInterval     = time.Hour
	turnsPage         = 64
)

// Scope says what a dispatcher takes on.
type Scope struct {
	Workspace string // "" for anyone's turns
	Slots     int
	UntilIdle bool   // end once no agent can go on
	StateDir  string // where the processes of one machine see each other
	// Prune is called soon after the start and then every hour, here or in another process on the store.
	Prune func(context.Context)
}

// A dispatcher starts each turn in its scope when it is due and a slot is free, but only one suspect's at a time.
// It stops expired agents, and recovers those of dead processes.
type dispatcher interface {
	// run ends when ctx is done or, if asked to, when idle, and releases its agents. It returns an error if it can never go on.
	run(ctx context.Context, presence *presence) error
}

// Run takes turns until ctx is done, and then leaves its agents to the next process.
// It returns an error if the store can never be used again.
func (r *Runner) Run(ctx context.Context, scope Scope) error {
	r.scope.Store(&scope)
	var d dispatcher = &pool{Runner: r, Scope: scope}
	if cluster := r.db.Cluster(); cluster != nil {
		d = &node{Runner: r, Scope: scope, cluster: cluster}
	}
	presence, err := attend(scope.StateDir, r.owner)
	if err != nil {
		return err
	}
	defer presence.leave()
	defer beside(ctx, r.watchClaims)()
	return d.run(ctx, presence)
}

// beside runs fn in the background. stop ends its context, and waits for it.
func beside(ctx context.Context, fn func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		fn(ctx)
	}()
	return func() {
		cancel()
		<-done
	}
}

// eachTurn yields the coming turns that this process could take, the earliest first, until yield returns false.
func (r *Runner) eachTurn(ctx context.Context, workspace string, yield func(*db.Turn, lifecycle.Limits) bool) error {
	for after := (&db.Turn{}); ; {
		turns, err := db.Query(ctx, r.db, func(tx *db.Tx) ([]*db.Turn, error) { return tx.Turns(workspace, after, turnsPage) })
		for _, turn := range turns {
			if limits, err := r.builder.Limits(turn); err == nil && !yield(turn, limits) {
				return nil
			}
		}
		if err != nil || len(turns) < turnsPage {
			return err
		}
		after = turns[len(turns)-1]
	}
}

// HasWork reports whether an agent of the workspace that nobody runs could go on in this process, now or later.
func (r *Runner) HasWork(ctx context.Context, workspace string) (found bool, err error) {
	err = r.eachTurn(ctx, workspace, func(*db.Turn, lifecycle.Limits) bool {
		found = true
		return false
	})
	return found, err
}

// watchClaims reconciles after changes in the store, until ctx is done.
func (r *Runner) watchClaims(ctx context.Context) {
	changes, unsubscribe := r.db.Subscribe(db.Anything)
	defer unsubscribe()
	for {
		var recheck <-chan time.Time
		if err := r.reconcile(ctx); err != nil || len(r.snapshot()) > 0 {
			recheck = time.After(upkeepInterval)
		}
		if !sleep(ctx, reconcileInterval) {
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
