package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
)

// refreshInterval is how often a command that shows an agent live reads the store, which does not announce steps.
const refreshInterval = 100 * time.Millisecond

func (c *cli) logsCommand() *cobra.Command {
	var follow, full bool
	cmd := &cobra.Command{
		Use:   "logs AGENT",
		Short: "Show an agent's conversation",
		Long: "AGENT is a name or an id. On a terminal, the system prompt is left out and long tool results are cut; a pipe gets everything.\n" +
			"A batch has no conversation, and shows its task and its counts. Its members are AGENT.1, AGENT.2 and so on.",
		Example: `  mcp-subagents logs scout
  mcp-subagents logs -f scout
  mcp-subagents logs scout | less`,
		Args: takes(1, 1), ValidArgsFunction: firstOnly(c.completing(agentNames)),
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "Go on until the agent finishes, and show replies as they are written")
	cmd.Flags().BoolVar(&full, "full", false, "Leave nothing out on a terminal either")
	return c.withTeam(cmd, func(ctx context.Context, tc *teamClient, arguments []string) error {
		a, err := tc.agent(ctx, arguments[0])
		if err != nil {
			return err
		}
		if a.IsBatch() {
			return tc.batchLogs(ctx, a, follow)
		}
		return tc.logs(ctx, a.ID, follow, full || !tc.out.IsTerminal())
	})
}

func (tc *teamClient) logs(ctx context.Context, id string, follow, full bool) error {
	cursor := team.Cursor{Drafts: follow}
	for before := (&db.Agent{}); ; time.Sleep(refreshInterval) {
		a, err := tc.Team.Follow(ctx, tc.caller, tc.teamName, id, &cursor, func(lines []team.Line) error { return tc.out.Transcript(lines, full) })
		if err != nil {
			return err
		}
		if follow && a.Status == db.Paused && a.Owner != "" { // it is trying its provider again, and may be in the middle of a draft
			continue
		}
		last := a.Finished || !follow
		halted := a.Status == db.NeedsApproval || a.Status == db.Paused
		if last || (halted && (a.Status != before.Status || a.Entries != before.Entries)) {
			tc.out.State(a)
			if err := tc.showApprovalsOf(ctx, a); err != nil || last {
				return err
			}
		}
		before = a
	}
}

func (tc *teamClient) showApprovalsOf(ctx context.Context, a *db.Agent) error {
	open, err := tc.Team.OpenApprovals(ctx, tc.caller)
	for _, approval := range open {
		if approval.Agent == a.ID {
			tc.out.Approval(team.NewApproval(approval))
		}
	}
	return err
}
