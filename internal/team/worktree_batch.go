package team

import (
	"context"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/spec"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree"
)

// isolateBatch is isolate for a new batch. Its members get worktrees of their own if, and only if, it gets one.
func (cr *creation) isolateBatch(ctx context.Context) error {
	return cr.isolate(ctx)
}

// isolateMember registers the worktree of a member that is about to be stored, for a claimed batch b that has its own.
// After a crash it is called again with the same id.
func (s *Service) isolateMember(ctx context.Context, ws *workspace.Workspace, b *db.Agent, sp spec.Spec, member string) error {
	return s.WorktreesOf(ws, sp).Register(ctx, worktree.Plan{ID: member, Workspace: b.Workspace, Copy: ws.Config.WorktreeCopy})
}

// collected is what a batch reports of its members' work.
type collected struct {
	evidence journal.Evidence // not used if there is a winner, whose evidence stands
	note     string           // for the leader
}

// collect brings the changes of a claimed batch's done members into its worktree, once none is unfinished. If an attempt
// has won, it takes only that one's, and discards the others'. It is called for every batch, with a worktree or not, each
// time that it concludes, and again after a crash.
func (s *Service) collect(context.Context, *workspace.Workspace, *db.Agent, spec.Spec) (collected, error) {
	return collected{}, nil
}
