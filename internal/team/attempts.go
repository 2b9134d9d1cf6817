package team

import (
	"cmp"
	"context"
	"slices"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
)

// pickWinner returns the attempt of a batch that wins, or nil if none does so far. That is the first to have passed, but one
// that changed nothing, or passed only by changing its tests, wins only if no better one can come.
func pickWinner(tx *db.Tx, batchID string) (*db.Agent, error) {
	items, itemsErr := tx.Items(batchID, maxAttempts)
	passed, passedErr := tx.MembersIn(batchID, db.ItemDone)
	if err := cmp.Or(itemsErr, passedErr); err != nil || len(passed) == 0 {
		return nil, err
	}
	slices.SortStableFunc(passed, func(a, b *db.Agent) int { return cmp.Compare(a.TouchedAt, b.TouchedAt) })
	for _, a := range passed {
		work, err := tx.Work(a.ID)
		if err != nil {
			return nil, err
		}
		if len(work.Evidence.FilesChanged) > 0 && len(tamperedIn(work.Evidence)) == 0 {
			return a, nil
		}
	}
	if slices.ContainsFunc(items, func(i *db.Item) bool { return i.State == db.ItemWaiting || i.State == db.ItemStarted }) {
		return nil, nil
	}
	return passed[0], nil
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
