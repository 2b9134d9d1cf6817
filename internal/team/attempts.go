package team

import (
	"context"
	"slices"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace"
)

// pickWinner returns the attempt that wins, or nil if none does so far. passed are those that are done, the first to
// finish first. final says that no other is left to finish.
//
// An attempt that changed nothing, or passed only by changing its tests, wins only if no better one can come.
func (s *Service) pickWinner(ctx context.Context, _ *workspace.Workspace, passed []*db.Agent, final bool) (*db.Agent, error) {
	return db.Query(ctx, s.DB, func(tx *db.Tx) (*db.Agent, error) {
		for _, a := range passed {
			work, err := tx.Work(a.ID)
			if err != nil {
				return nil, err
			}
			if len(work.Evidence.FilesChanged) > 0 && len(tamperedIn(work.Evidence)) == 0 {
				return a, nil
			}
		}
		if final && len(passed) > 0 {
			return passed[0], nil
		}
		return nil, nil
	})
}

// discardLosers removes the worktrees of the attempts that have lost, and of the agents that those created.
func (s *Service) discardLosers(ctx context.Context, b *db.Agent) error {
	if b.Batch.Winner == 0 {
		return nil
	}
	losers, err := db.Query(ctx, s.DB, func(tx *db.Tx) ([]*db.Agent, error) {
		attempts, err := tx.Children(b.ID)
		if err != nil {
			return nil, err
		}
		return withDescendants(tx, slices.DeleteFunc(attempts, func(a *db.Agent) bool { return a.Position == b.Batch.Winner }))
	})
	if err != nil {
		return err
	}
	trees := s.Worktrees.ForWorkspace(b.Workspace)
	for _, a := range losers {
		trees.AwaitIdle(ctx, a.ID, stopPatience) // A command that takes longer to end writes only in the trash.
		if err := trees.Remove(ctx, a.ID); err != nil {
			return err
		}
	}
	return nil
}
