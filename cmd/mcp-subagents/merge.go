package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/mcpsubagents/mcp-subagents/internal/team"
)

func (c *cli) mergeCommand() *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use:   "merge AGENT...",
		Short: "Apply agents' worktrees to the workspace",
		Long: `The changes are applied to your files in the order given, all or none, and are left uncommitted.
A conflict leaves the workspace alone and marks the worktree, so that "say" can have the worker resolve it.`,
		Example: `  mcp-subagents merge fixer
  mcp-subagents merge api frontend docs
  mcp-subagents merge --force fixer`,
		Args: takes(1, many), ValidArgsFunction: c.completing(worktreeOwners),
	}
	cmd.Flags().BoolVar(&force, "force", false, "Also take agents that failed or were stopped")
	return c.withTeam(cmd, func(ctx context.Context, tc *teamClient, names []string) error {
		answer, err := tc.Team.Merge(ctx, tc.caller, team.MergeRequest{Team: tc.teamName, Agents: names, Force: force})
		if err != nil {
			return err
		}
		for _, note := range answer.Notes {
			tc.out.Printf("%s", note)
		}
		return nil
	})
}
