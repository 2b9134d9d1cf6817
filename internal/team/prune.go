package team

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
)

// keepFor is how long an agent that nothing touches is kept.
const keepFor = 30 * 24 * time.Hour

// Prune removes every user's agents whose time to live is over, and those untouched for 30 days.
// It keeps, and names, those that hold unmerged changes. One whose descendant is in use stays until that has finished.
func (s *Service) Prune(ctx context.Context) (removed int, kept []string, err error) {
	obsolete, err := view(ctx, s, func(tx *db.Tx) ([]*db.Agent, error) { return tx.Obsolete(tx.Now - keepFor.Milliseconds()) })
	if err != nil {
		return 0, nil, err
	}
	for _, a := range obsolete {
		if unmerged, err := s.Worktrees.In(a.Workspace).Unmerged(ctx, a.ID); err != nil || unmerged {
			kept = append(kept, a.Name+" ("+a.ID+")")
			continue
		}
		gone := false
		err := s.DB.Write(ctx, a.User, func(tx *db.Tx) error {
			now, err := tx.Agent(a.ID)
			if err != nil {
				return err
			}
			below, err := lifecycle.Descendants(tx, a.ID)
			unfinished := slices.ContainsFunc(below, func(d *db.Agent) bool { return !d.Finished })
			if gone = err == nil && now.TouchedAt == a.TouchedAt && !unfinished; !gone {
				return err
			}
			return s.Lifecycle.Remove(tx, a.ID)
		})
		if err != nil && !errors.Is(err, db.ErrNotFound) {
			return removed, kept, err
		}
		if gone {
			removed++
		}
	}
	return removed, kept, nil
}

// PruneDaily prunes, unless some process has done so within a day.
func (s *Service) PruneDaily(ctx context.Context) error {
	due := false
	err := s.DB.Write(ctx, "", func(tx *db.Tx) (err error) {
		due, err = tx.TakeChore("prune", tx.Now-(24*time.Hour).Milliseconds())
		return err
	})
	if err == nil && due {
		_, _, err = s.Prune(ctx)
	}
	return err
}
