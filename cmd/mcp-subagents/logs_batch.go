package main

import (
	"context"
	"slices"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
)

// batchLogs shows a batch's task and state, and what its members wait to have approved. With follow it shows each change.
func (tc *teamClient) batchLogs(ctx context.Context, b *db.Agent, follow bool) error {
	profile, err := tc.Team.Profile(ctx, tc.caller, b.ID, team.MaxText)
	if err != nil {
		return err
	}
	task := team.Line{Kind: team.MessageLine, Subject: "for each member", Text: profile.Assignment}
	if err := tc.out.Transcript([]team.Line{task}, true); err != nil {
		return err
	}
	if len(profile.Children) > 0 {
		tc.out.Printf("Each member has its own conversation, such as: %s", tc.out.Command("logs", tc.address(ctx, profile.Children[0])))
	}
	shown := map[string]bool{} // the approvals, by id
	for before := (&db.Agent{}); ; time.Sleep(refreshInterval) {
		family, err := tc.Team.Overview(ctx, tc.caller, b.ID)
		if err != nil {
			return err
		}
		b = family[0]
		if b.Status != before.Status || b.Batch != before.Batch {
			tc.out.State(b)
		}
		open, err := tc.Team.OpenApprovals(ctx, tc.caller)
		for _, approval := range open {
			if !shown[approval.ID] && slices.ContainsFunc(family, func(a *db.Agent) bool { return a.ID == approval.Agent }) {
				tc.out.Approval(team.NewApproval(approval))
				shown[approval.ID] = true
			}
		}
		if err != nil || b.Finished || !follow {
			return err
		}
		before = b
	}
}
