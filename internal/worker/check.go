package worker

import (
	"cmp"
	"context"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/gate"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/loop"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree"
)

// RunCheck runs a check as an agent, in a scratch checkout that takes the place of its worktree. The call is the one that
// its own turn makes, so the same rules, approvals, hooks and sandbox apply. Nobody is asked: a check that would need a
// new approval is refused.
func (b *Builder) RunCheck(ctx context.Context, a *db.Agent, approvals gate.Approvals, in worktree.Scratch) (journal.Check, error) {
	ws, wsErr := b.Team.Workspaces.Get(a.Workspace)
	s, specErr := b.Team.Spec(ctx, a.ID)
	if err := cmp.Or(wsErr, specErr); err != nil {
		return journal.Check{}, err
	}
	call := loop.CheckCall{
		Agent: a.ID, Command: in.Command, Approved: s.CheckApproved && in.Command == s.Template.Check,
		Shell: b.shellFor(ws, s), Gate: b.newGate(ws, a, s, b.guardFor(ws, s, in.Dir), approvals),
	}
	check, ask, err := call.Run(ctx, func() error { return nil })
	if ask != nil {
		check = journal.Check{Command: call.Command, ExitCode: -1, Refused: true, Output: "It needs an approval here: " + ask.Reason + "."}
	}
	return check, err
}

// auditFor returns loop.Files.Audit for an agent that works in a worktree.
func (b *Builder) auditFor(worktrees *worktree.Manager, a *db.Agent, command string, approvals gate.Approvals) auditFunc {
	return func(ctx context.Context, check func() (bool, error)) ([]string, error) {
		return worktrees.Audit(ctx, a.Worktree, worktree.Audit{
			Command: command,
			Check:   check,
			Recheck: func(scratch worktree.Scratch) (bool, error) {
				result, err := b.RunCheck(ctx, a, approvals, scratch)
				return result.ExitCode == 0, err
			},
		})
	}
}

type auditFunc = func(ctx context.Context, check func() (passed bool, err error)) (tampered []string, err error)
