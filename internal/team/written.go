package team

import (
	"cmp"
	"context"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree"
)

// WrittenFiles returns a reader of the journals of all agents that work in a worktree: its own, and its descendants'.
func WrittenFiles(store *db.DB) worktree.Journal {
	return func(ctx context.Context, id string) ([]string, error) {
		return db.Query(ctx, store, func(tx *db.Tx) (files []string, err error) {
			owner, ownerErr := loadAgents(tx, id)
			descendants, descendantsErr := tx.Descendants(id)
			if err := cmp.Or(ownerErr, descendantsErr); err != nil {
				return nil, err
			}
			collect := func(entry journal.Entry) {
				if result := entry.Result; result != nil && len(result.Files) > 0 { // A command's result has no versions of files.
					files = append(files, result.Changed...)
				}
			}
			for _, a := range append(owner, descendants...) {
				if a.Worktree != id {
					continue
				}
				if err := tx.Replay(a.ID, 0, a.Entries, collect); err != nil {
					return nil, err
				}
			}
			return files, nil
		})
	}
}
