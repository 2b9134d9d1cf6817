package main

import (
	"github.com/spf13/cobra"

	"github.com/mcpsubagents/mcp-subagents/internal/app"
)

func (c *cli) pruneCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "prune",
		Short:   "Remove agents that have expired, or were untouched for 30 days",
		Long:    "Servers do this daily by themselves. An agent whose worktree holds unmerged changes is kept.",
		Example: `  mcp-subagents prune`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return c.withApp(cmd, commandGrace, func(a *app.App) error {
				removed, kept, err := a.Team.Prune(cmd.Context())
				if err != nil {
					return err
				}
				c.printf("Removed %d.\n", removed)
				for _, name := range kept {
					c.printf("Kept %s, which has unmerged changes: merge it, or use `stop --delete`.\n", name)
				}
				return nil
			})
		},
	}
}
