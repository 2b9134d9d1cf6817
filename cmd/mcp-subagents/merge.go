package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcpsubagents/mcp-subagents/internal/team"
)

func (c *cli) mergeCommand() *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use:   "merge AGENT...",
		Short: "Apply agents' worktrees to the workspace",
		Long: `The changes are applied to your files in the order given, all or none, and are left uncommitted.
The workers' checks first run on the result, apart from your files, unless they have passed on exactly that.
A conflict or a failed check leaves the workspace alone and shows in the worktree, so that "say" can have the worker fix it.`,
		Example: `  mcp-subagents merge fixer
  mcp-subagents merge api frontend docs
  mcp-subagents merge --force fixer`,
		Args: takes(1, many), ValidArgsFunction: c.completing(worktreeOwners),
	}
	cmd.Flags().BoolVar(&force, "force", false, "Also take work that is not done, passes only with changed tests, or has failed the check of a merge")
	return c.withTeam(cmd, func(ctx context.Context, tc *teamClient, names []string) error {
		answer, err := tc.merge(ctx, names, force)
		if err != nil {
			return err
		}
		for _, note := range answer.Notes {
			tc.out.Printf("%s", note)
		}
		return nil
	})
}

// merge merges agents' work, and says which checks it waits for.
func (tc *teamClient) merge(ctx context.Context, agents []string, force bool) (*team.Answer, error) {
	announce := func(commands []string) { tc.err.Printf("Checking the merged result: %s", strings.Join(commands, "; ")) }
	return tc.Team.Merge(ctx, tc.caller, team.MergeRequest{Team: tc.teamName, Agents: agents, Force: force, OnChecks: announce})
}
