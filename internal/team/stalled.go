package team

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/llm"
)

// claimPatience is how long a process with nothing else to do may take to claim an agent that is due.
const claimPatience = 3 * time.Second

// Processes is what the processes of the store are doing, at one moment.
type Processes struct {
	alive     []string
	providers []string // on which one of them has lately been seen to run an agent
	now       int64
	obstacle  func(*db.Agent) error
}

// Processes looks at the processes that share the store.
func (s *Service) Processes(ctx context.Context) (Processes, error) {
	alive := s.Process.Alive(ctx, s.Workspaces.Config.StateDir)
	return db.Query(ctx, s.DB, func(tx *db.Tx) (Processes, error) {
		inUse, err := tx.ModelsInUse()
		for _, m := range inUse {
			if slices.Contains(alive, m.Owner) {
				s.lastAtWork.Store(llm.ProviderOf(m.Model), tx.Now) // A look between one turn and the next finds no claim.
			}
		}
		p := Processes{alive: alive, now: tx.Now, obstacle: s.obstacle}
		for provider, seen := range s.lastAtWork.Range {
			if len(alive) > 0 && tx.Now-seen.(int64) < claimPatience.Milliseconds() {
				p.providers = append(p.providers, provider.(string))
			}
		}
		return p, err
	})
}

// Busy reports whether any process is running an agent, and so may have no slot free.
func (p Processes) Busy() bool { return len(p.providers) > 0 }

// Stalled reports whether an agent is queued or running by its record, but no process is there to run it.
func (p Processes) Stalled(a *db.Agent) bool {
	switch {
	case a.Status != db.Queued && a.Status != db.Running:
		return false
	case a.Owner != "":
		return !slices.Contains(p.alive, a.Owner)
	case a.RunAt > 0 && a.RunAt <= p.now:
		return p.now-a.RunAt > claimPatience.Milliseconds() && !p.willComeTo(a)
	}
	return len(p.alive) == 0 && p.now-a.TouchedAt > claimPatience.Milliseconds()
}

// willComeTo reports whether a due agent seems to wait only for a slot. A process does not publish what it would run, so a
// busy one is taken to run the providers that it is seen to use, and whatever this one could.
func (p Processes) willComeTo(a *db.Agent) bool {
	return slices.Contains(p.providers, llm.ProviderOf(a.Model)) || (p.Busy() && p.obstacle(a) == nil)
}

// obstacle says why a process with this one's settings could not run an agent, if it could not.
func (s *Service) obstacle(a *db.Agent) error {
	if err := s.CheckFolder(a.Workspace); err != nil {
		return err
	}
	return s.Process.CannotRun(a)
}

// CheckFolder refuses a workspace whose folder has been deleted, which to open the workspace would make again. On PostgreSQL
// it refuses none, as the folder may be on another machine.
func (s *Service) CheckFolder(workspace string) error {
	if _, err := os.Stat(workspace); errors.Is(err, fs.ErrNotExist) && s.DB.Cluster() == nil {
		return fmt.Errorf("the folder %s is gone, so no worker can work there: put it back first", workspace)
	}
	return nil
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
			stalls = append(stalls, Stall{Agent: a, Obstacle: s.obstacle(a)})
		}
	}
	return stalls, len(agents) > 0, err
}

// RecoverDead makes the agents of the processes that have died due again.
func (s *Service) RecoverDead(ctx context.Context) error {
	return s.Process.RecoverDead(ctx, s.Workspaces.Config.StateDir)
}
