package team

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
)

// retention is how long an agent that nothing touches is kept.
const retention = 30 * 24 * time.Hour

// Prune removes every user's agents that have expired or have been untouched for 30 days. It keeps, and names, those
// that hold unmerged changes. An agent with an unfinished descendant stays until that has finished, and a wait for a limit's
// reset does not count toward the 30 days. A batch stays or goes as one, with its members and theirs.
// It then forgets the daily spend that is too old for Spending, and shrinks the store.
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
		doomed := []*db.Agent{a}
		if a.IsBatch() || a.InBatch() {
			doomed, err = db.Query(ctx, s.DB, func(tx *db.Tx) ([]*db.Agent, error) { return withDescendants(tx, doomed) })
			if err != nil {
				return removed, kept, err
			}
		}
		holdsWork := func(d *db.Agent) bool { return (d == a || hasOwnWorktree(d)) && s.mayHoldWork(ctx, d) }
		if !a.InBatch() && slices.ContainsFunc(doomed, holdsWork) { // the deletion of a batch has already given up its members' work
			kept = append(kept, a.Name+" ("+a.ID+")")
			continue
		}
		var rest []*db.Agent
		gone, err := write(ctx, s, a.User, func(tx *db.Tx) (bool, error) {
			rest = nil
			if inUse, err := isInUse(tx, a, began); inUse || err != nil {
				return false, err
			}
			rest, err = s.removeFirst(tx, doomed)
			return true, err
		})
		if err == nil {
			err = s.removeRest(ctx, rest)
		}
		if err != nil {
			return removed, kept, err
		}
		if gone {
			removed += len(doomed)
		}
	}
	_, err = write(ctx, s, "", func(tx *db.Tx) (bool, error) { return true, tx.ForgetSpendBefore(tx.Day(MaxSpendDays - 1)) })
	return removed, kept, errors.Join(err, s.DB.Shrink(ctx))
}

// isInUse reports whether an agent that was obsolete at the time began must stay after all, or is gone already.
func isInUse(tx *db.Tx, a *db.Agent, began int64) (bool, error) {
	current, err := lifecycle.AgentIfAny(tx, a.ID)
	if current == nil || current.TouchedAt != a.TouchedAt { // it was deleted or used meanwhile
		return true, err
	}
	descendants, err := tx.Descendants(a.ID)
	return slices.ContainsFunc(descendants, func(d *db.Agent) bool {
		if a.IsBatch() && !a.InBatch() && !lifecycle.IsExpired(a, tx.Now) && d.TouchedAt >= tx.Now-retention.Milliseconds() {
			return true
		}
		// One that has ended since the look at the worktree may have written there.
		return !d.Finished || ((a.IsBatch() || d.Worktree == a.ID) && d.TouchedAt > began)
	}), err
}

// findObsolete returns the agents that have expired, have been idle for longer than they are kept, or are left of a deleted batch.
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
		if idle || a.InBatch() || lifecycle.IsExpired(a, tx.Now) {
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

// PruneDaily prunes, unless some process has done so within a day. It shrinks the store in any case, as a kill or a long read
// may have kept a deletion from that.
func (s *Service) PruneDaily(ctx context.Context) error {
	due, err := write(ctx, s, "", func(tx *db.Tx) (bool, error) {
		return tx.ClaimPeriodicJob("prune", tx.Now-(24*time.Hour).Milliseconds())
	})
	if err != nil {
		return err
	}
	if !due {
		return s.DB.Shrink(ctx)
	}
	_, _, err = s.Prune(ctx)
	return err
}
