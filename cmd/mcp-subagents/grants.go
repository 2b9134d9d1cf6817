package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcpsubagents/mcp-subagents/internal/team"
)

func (c *cli) grantsCommand() *cobra.Command {
	var withdraw string
	cmd := &cobra.Command{
		Use:   "grants",
		Short: "List what approvals always allow, or withdraw one",
		Long: `An approval that is answered with always leaves a grant, which lasts as long as its team. This lists the grants in
all your teams. Once one is withdrawn, workers ask again from their next call on.`,
		Example: `  mcp-subagents grants
  mcp-subagents grants --withdraw grt-5be1c07a93d2`,
		Args: takes(0, 0),
	}
	cmd.Flags().StringVar(&withdraw, "withdraw", "", "End the grant with this `id`")
	completeFlag(cmd, "withdraw", c.completing(grantIDs))
	return c.withTeam(cmd, func(ctx context.Context, tc *teamClient, _ []string) error {
		if cmd.Flags().Changed("withdraw") {
			return tc.withdrawGrant(ctx, withdraw)
		}
		return tc.listGrants(ctx)
	})
}

func (tc *teamClient) listGrants(ctx context.Context) error {
	grants, err := tc.Team.Grants(ctx, tc.caller)
	if err != nil {
		return err
	}
	if len(grants) == 0 {
		tc.out.Printf("There are no grants.")
	}
	for _, grant := range grants {
		tc.printGrant(grant)
	}
	return nil
}

func (tc *teamClient) withdrawGrant(ctx context.Context, id string) error {
	grant, err := tc.Team.WithdrawGrant(ctx, tc.caller, id)
	if err != nil {
		return err
	}
	tc.out.Printf("Withdrawn, so this no longer holds:")
	tc.printGrant(grant)
	return nil
}

func (tc *teamClient) printGrant(grant team.Grant) {
	tc.out.Printf("%s  team %s in %s\n  %s", grant.ID, grant.Team.Name, grant.Team.Workspace, grant.Reach)
	for line := range strings.Lines(grant.Target) {
		tc.out.Printf("    %s", strings.TrimSuffix(line, "\n"))
	}
}

func grantIDs(ctx context.Context, tc *teamClient, offer func(word, description string)) error {
	grants, err := tc.Team.Grants(ctx, tc.caller)
	for _, grant := range grants {
		offer(grant.ID, grant.Reach+" "+grant.Target)
	}
	return err
}
