package team

import (
	"slices"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/cli"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/spec"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace"
)

// GuardOf returns the guard for an agent that works in this worktree, or in the workspace if that is "". It keeps the agent
// out of the other checkouts and the server's own records.
func (s *Service) GuardOf(ws *workspace.Workspace, sp spec.Spec, worktree string) *policy.Guard {
	guard := ws.Guard(sp, worktree)
	guard.Worktrees = s.Worktrees.Checkouts()
	guard.Private = slices.Concat(guard.Private, s.Worktrees.Records(), []string{cli.Folder(ws.Config.DataDir)})
	return guard
}
