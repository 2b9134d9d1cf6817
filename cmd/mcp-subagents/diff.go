package main

import (
	"context"
	"io"

	"github.com/spf13/cobra"
)

func (c *cli) diffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff AGENT",
		Short: "Show what merging an agent's worktree would bring",
		Long:  "In a pipe or a file, it is a patch that `git apply` takes.",
		Example: `  mcp-subagents diff fixer
  mcp-subagents diff fixer | git apply --stat
  mcp-subagents diff fixer > fix.patch`,
		Args: takes(1, 1), ValidArgsFunction: firstOnly(c.completing(worktreeOwners)),
	}
	return c.withTeam(cmd, func(ctx context.Context, tc *teamClient, arguments []string) error {
		a, err := tc.agent(ctx, arguments[0])
		if err != nil {
			return err
		}
		return tc.Team.Patch(ctx, a, !tc.out.IsTerminal(), func(patch io.Reader) error {
			size, err := tc.out.Diff(patch)
			if size == 0 && err == nil {
				tc.err.Printf("%s has no unmerged changes.", a.Name)
			}
			return err
		})
	})
}
