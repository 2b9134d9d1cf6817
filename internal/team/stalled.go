package team

import (
	"context"
	"slices"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
)

// claimPatience is how long a process with nothing else to do may take to claim an agent that is due.
const claimPatience = 3 * time.Second

// Processes is what the processes of the store are doing, at one moment.
type Processes struct {
	alive []string
	busy  bool // one of them has lately been seen to hold a claim, and so may have no slot free
	now   int64
}

// Processes looks at the processes that share the store.
func (s *Service) Processes(ctx context.Context) (Processes, error) {
	alive := s.Process.Alive(ctx, s.Workspaces.Config.StateDir)
	return db.Query(ctx, s.DB, func(tx *db.Tx) (Processes, error) {
		owners, err := tx.Owners()
		if slices.ContainsFunc(owners, func(owner string) bool { return slices.Contains(alive, owner) }) {
			s.lastBusy.Store(tx.Now) // A look between one turn and the next finds no claim.
		}
		busy := len(alive) > 0 && tx.Now-s.lastBusy.Load() < claimPatience.Milliseconds()
		return Processes{alive: alive, busy: busy, now: tx.Now}, err
	})
}

// Stalled reports whether an agent is queued or running by its record, but no process is there to run it. A process does not
// publish what it would run, so one that is busy is taken to come to every agent.
func (p Processes) Stalled(a *db.Agent) bool {
	switch {
	case a.Status != db.Queued && a.Status != db.Running:
		return false
	case a.Owner != "":
		return !slices.Contains(p.alive, a.Owner)
	case a.RunAt > 0 && a.RunAt <= p.now:
		return !p.busy && p.now-a.RunAt > claimPatience.Milliseconds()
	}
	return len(p.alive) == 0 && p.now-a.TouchedAt > claimPatience.Milliseconds()
}

// Stall is a workspace whose agents no process runs.
type Stall struct {
	// Agent is one of them.
	Agent *db.Agent
	// Obstacle is why a process with this one's settings could not run it, or nil.
	Obstacle error
}

// Stalls returns a Stall for each workspace that it finds one in. It looks at a bounded number of the scope's agents, and
// reports whether any of them is queued or running, and so could yet stall.
func (s *Service) Stalls(ctx context.Context, c Caller, scope db.Scope, processes Processes) (stalls []Stall, active bool, err error) {
	const sample = 100
	scope.User = c.User
	agents, err := db.Query(ctx, s.DB, func(tx *db.Tx) ([]*db.Agent, error) { return tx.Runnable(scope, sample) })
	for _, a := range agents {
		if processes.Stalled(a) && !slices.ContainsFunc(stalls, func(s Stall) bool { return s.Agent.Workspace == a.Workspace }) {
			stalls = append(stalls, Stall{Agent: a, Obstacle: s.Process.CannotRun(a)})
		}
	}
	return stalls, len(agents) > 0, err
}

// RecoverDead makes the agents of the processes that have died due again.
func (s *Service) RecoverDead(ctx context.Context) error {
	return s.Process.RecoverDead(ctx, s.Workspaces.Config.StateDir)
}
