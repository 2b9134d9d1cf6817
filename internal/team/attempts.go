package team

import (
	"context"
	"slices"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace"
)

// pickWinner returns the attempt that wins, or nil if none does so far. passed are those that are done, the first to
// finish first. final says that no other is left to finish.
func (s *Service) pickWinner(_ context.Context, _ *workspace.Workspace, passed []*db.Agent, _ bool) (*db.Agent, error) {
	if i := slices.IndexFunc(passed, hasOwnWorktree); i >= 0 {
		return passed[i], nil
	}
	return nil, nil
}
