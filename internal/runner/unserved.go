package runner

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/llm"
)

// Unserved reports whether an agent that has just been given something to do has no process to run it.
// A process does not publish what it would run, so while any is alive, that gets a moment to show it.
func (r *Runner) Unserved(ctx context.Context, stateDir string, woken *db.Agent) (bool, error) {
	const moment, pause = time.Second, 20 * time.Millisecond
	for deadline := time.Now().Add(moment); ; time.Sleep(pause) {
		members, err := db.Query(ctx, r.db, func(tx *db.Tx) ([]*db.Agent, error) { return tx.Unfinished(woken.User, woken.Team) })
		at := slices.IndexFunc(members, func(m *db.Agent) bool { return m.ID == woken.ID })
		if err != nil || at < 0 || members[at].Epoch != woken.Epoch {
			return false, err
		}
		alive := r.Alive(ctx, stateDir)
		// One that runs a teammate on the same provider will come to this agent when it has a slot.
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

// CannotRun says why a process with these settings could not run an agent, if it could not.
func (r *Runner) CannotRun(a *db.Agent) error {
	_, err := r.builder.Limits(&db.Turn{Workspace: a.Workspace, Model: a.Model, GoTools: a.GoTools})
	return err
}

// Obstacle says why this process, if it runs agents at all, leaves one to others.
func (r *Runner) Obstacle(a *db.Agent) error {
	scope := r.scope.Load()
	if scope == nil {
		return nil
	}
	if scope.Workspace != "" && scope.Workspace != a.Workspace {
		return fmt.Errorf("it belongs to the workspace %s; open that, or run `mcp-subagents worker`", a.Workspace)
	}
	return r.CannotRun(a)
}
