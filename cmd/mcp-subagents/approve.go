package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
)

func (c *cli) approveCommand() *cobra.Command {
	var deny, always bool
	var reason string
	cmd := &cobra.Command{
		Use:   "approve ID",
		Short: "Allow or deny a call that waits for approval",
		Long: `With no ID, it lists the calls that wait, in all your teams. If no process would run the agent, a worker is started
in the background. Only you can allow a call that leaves the sandbox, reads a secret or writes a protected path. With the
setting APPROVALS=person, your IDE's assistant can answer no request at all. The command grants withdraws an --always.`,
		Example: `  mcp-subagents approve apr-91c2e07a55d3
  mcp-subagents approve --always apr-91c2e07a55d3
  mcp-subagents approve --deny --reason "Use pnpm." apr-91c2e07a55d3`,
		Args: takes(0, 1), ValidArgsFunction: firstOnly(c.completing(approvalIDs)),
	}
	cmd.Flags().BoolVar(&deny, "deny", false, "Refuse the call")
	cmd.Flags().BoolVar(&always, "always", false, "Allow the same from now on, for that template in that team")
	cmd.Flags().StringVar(&reason, "reason", "", "Why; the worker is told it with a denial")
	return c.withTeam(cmd, func(ctx context.Context, tc *teamClient, arguments []string) error {
		if len(arguments) == 0 {
			return tc.listApprovals(ctx)
		}
		request := team.ApproveRequest{ID: arguments[0], Decision: db.Allow, Reason: reason}
		switch {
		case deny && always:
			return errors.New("--deny and --always exclude each other; to refuse a call for good, add a deny rule to the settings")
		case deny:
			request.Decision = db.Deny
		case always:
			request.Decision = db.Always
		}
		return tc.approve(ctx, request)
	})
}

func (tc *teamClient) listApprovals(ctx context.Context) error {
	open, err := tc.Team.OpenApprovals(ctx, tc.caller)
	if err != nil {
		return err
	}
	if len(open) == 0 {
		return errors.New("no call waits for approval")
	}
	for _, approval := range open {
		tc.out.Approval(team.WholeApproval(approval))
	}
	return errors.New("nothing was approved: name one of these by its id")
}

func (tc *teamClient) approve(ctx context.Context, request team.ApproveRequest) error {
	approval, err := tc.Team.Approval(ctx, tc.caller, request.ID)
	if err != nil {
		return err
	}
	a, err := tc.agent(ctx, approval.Agent)
	if err != nil {
		return err
	}
	wait, err := tc.Team.Approve(ctx, tc.caller, request)
	if err != nil {
		return err
	}
	if approval.Decision == db.Undecided {
		approval.Decision = request.Decision
	} else {
		tc.out.Printf("It had been answered already, and that answer stands.")
	}
	tc.out.Verdict(approval, a)
	for _, note := range wait.Notes {
		tc.out.Printf("%s", note)
	}
	return tc.ensureRunner(ctx, a)
}
