package runner

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/llm"
)

// HasWork reports whether an agent of the workspace that nobody runs could go on in this process, now or later.
// It is for a process that has stopped running agents, so one that a slow store has kept it from releasing counts too.
func (r *Runner) HasWork(ctx context.Context, workspace string) (found bool, err error) {
	var unreleased []*db.Claim
	heads, err := db.Query(ctx, r.db, func(tx *db.Tx) (_ []*db.Turn, err error) {
		if unreleased, err = tx.Claims(r.owner); err != nil {
			return nil, err
		}
		return tx.LaneHeads(workspace)
	})
	return len(unreleased) > 0 || slices.ContainsFunc(heads, func(head *db.Turn) bool { return r.canRun(candidate{Turn: head}) }), err
}

// Unserved reports whether an agent that has just been given something to do has no process to run it.
// A process does not publish what it would run, so while any is alive, it gets a second to claim the agent.
func (r *Runner) Unserved(ctx context.Context, stateDir string, woken *db.Agent) (bool, error) {
	const pollInterval = 20 * time.Millisecond
	for deadline := time.Now().Add(time.Second); ; time.Sleep(pollInterval) {
		members, err := db.Query(ctx, r.db, func(tx *db.Tx) ([]*db.Agent, error) { return tx.Unfinished(woken.User, woken.Team) })
		at := slices.IndexFunc(members, func(m *db.Agent) bool { return m.ID == woken.ID })
		// A claim changes the epoch. So does the recovery from a dead process, but that leaves the agent queued.
		if err != nil || at < 0 || (members[at].Epoch != woken.Epoch && members[at].Status != db.Queued) {
			return false, err
		}
		alive := r.Alive(ctx, stateDir)
		// A process that runs a teammate on the same provider will come to this agent when it has a slot.
		served := slices.ContainsFunc(members, func(m *db.Agent) bool {
			return slices.Contains(alive, m.Owner) && llm.ProviderOf(m.Model) == llm.ProviderOf(woken.Model)
		})
		if served || !slices.ContainsFunc(members, func(m *db.Agent) bool { return m.RunAt > 0 || m.Owner != "" }) {
			return false, nil
		}
		if len(alive) == 0 || time.Now().After(deadline) {
			return true, nil
		}
	}
}

// Alive returns the processes that hold their lock in the state directory, or on PostgreSQL have a fresh heartbeat.
// One that is missed costs only a detached worker that finds nothing to do.
func (r *Runner) Alive(ctx context.Context, stateDir string) (alive []string) {
	cluster := r.db.Cluster()
	if cluster == nil {
		return lockHolders(stateDir)
	}
	nodes, _ := cluster.Nodes(ctx)
	for _, node := range nodes {
		if time.Since(time.UnixMilli(node.BeatAt)) < longestGap {
			alive = append(alive, node.ID)
		}
	}
	return alive
}

// CannotRun says why a process with these settings could not run an agent, if it could not.
func (r *Runner) CannotRun(a *db.Agent) error {
	_, err := r.builder.Limits(a.Turn())
	return err
}

// CheckRunnable says why this process, if it runs agents at all, leaves one to others.
func (r *Runner) CheckRunnable(a *db.Agent) error {
	scope := r.scope.Load()
	if scope == nil {
		return nil
	}
	if scope.Workspace != "" && scope.Workspace != a.Workspace {
		return fmt.Errorf("it belongs to the workspace %s; open that, or run `mcp-subagents worker`", a.Workspace)
	}
	return r.CannotRun(a)
}
