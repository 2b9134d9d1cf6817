package team

import (
	"context"
	"slices"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
)

// retention is how long an agent that nothing touches is kept.
const retention = 30 * 24 * time.Hour

// Prune removes every user's agents that have expired or have been untouched for 30 days. It keeps, and names, those
// that hold unmerged changes. An agent with an unfinished descendant stays until that has finished, and a wait for a limit's
// reset does not count toward the 30 days.
func (s *Service) Prune(ctx context.Context) (removed int, kept []string, err error) {
	var began int64
	obsolete, err := view(ctx, s, func(tx *db.Tx) ([]*db.Agent, error) {
		began = tx.Now
		return findObsolete(tx)
	})
	if err != nil {
		return 0, nil, err
	}
	for _, a := range obsolete {
		if s.mayHoldWork(ctx, a) {
			kept = append(kept, a.Name+" ("+a.ID+")")
			continue
		}
		gone, err := write(ctx, s, a.User, func(tx *db.Tx) (bool, error) {
			current, err := loadAgents(tx, a.ID)
			if len(current) == 0 || current[0].TouchedAt != a.TouchedAt { // it was deleted or used meanwhile
				return false, err
			}
			descendants, err := lifecycle.Descendants(tx, a.ID)
			// One that has ended since the look at the worktree may have written there.
			busy := func(d *db.Agent) bool { return !d.Finished || (d.Worktree == a.ID && d.TouchedAt > began) }
			if err != nil || slices.ContainsFunc(descendants, busy) {
				return false, err
			}
			return true, s.Lifecycle.Remove(tx, a.ID)
		})
		if err != nil {
			return removed, kept, err
		}
		if gone {
			removed++
		}
	}
	return removed, kept, nil
}

// findObsolete returns the agents that have expired, or have been idle for longer than they are kept.
func findObsolete(tx *db.Tx) (obsolete []*db.Agent, err error) {
	since := tx.Now - retention.Milliseconds()
	old, err := tx.Obsolete(since)
	if err != nil {
		return nil, err
	}
	for _, a := range old {
		idle, err := lifecycle.IsIdleSince(tx, a, since)
		if err != nil {
			return nil, err
		}
		if idle || lifecycle.IsExpired(a, tx.Now) {
			obsolete = append(obsolete, a)
		}
	}
	return obsolete, nil
}

// mayHoldWork reports whether an agent's worktree has unmerged changes, cannot be read, or is still being written.
func (s *Service) mayHoldWork(ctx context.Context, a *db.Agent) bool {
	trees := s.Worktrees.ForWorkspace(a.Workspace)
	if !trees.AwaitIdle(ctx, a.ID, stopPatience) { // It may have expired this moment.
		return true
	}
	unmerged, err := trees.Unmerged(ctx, a.ID)
	return err != nil || unmerged
}

// PruneDaily prunes, unless some process has done so within a day.
func (s *Service) PruneDaily(ctx context.Context) error {
	due, err := write(ctx, s, "", func(tx *db.Tx) (bool, error) {
		return tx.ClaimPeriodicJob("prune", tx.Now-(24*time.Hour).Milliseconds())
	})
	if err != nil || !due {
		return err
	}
	_, _, err = s.Prune(ctx)
	return err
}
