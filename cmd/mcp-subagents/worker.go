package main

import (
	"github.com/spf13/cobra"

	"github.com/mcpsubagents/mcp-subagents/internal/app"
)

func (c *cli) workerCommand() *cobra.Command {
	var detached bool
	cmd := &cobra.Command{
		Use:     "worker",
		Short:   "Run stored agents, with no MCP endpoint",
		Long:    "It runs the agents of every workspace and user in the store, as far as it has their providers' keys, until it is ended.",
		Example: `  mcp-subagents worker --max-running 8`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := untilSignal(cmd.Context())
			defer stop()
			if detached {
				return c.withApp(cmd, commandGrace, func(a *app.App) error {
					scope := a.ServerScope()
					scope.UntilIdle = true
					return a.Work(ctx, scope)
				})
			}
			return c.withApp(cmd, serverGrace, func(a *app.App) error {
				a.Log.Info("running stored agents")
				return a.Work(ctx, app.Scope{})
			})
		},
	}
	cmd.Flags().BoolVar(&detached, "until-idle", false, "Run only this workspace's agents, and exit when none can go on")
	return cmd
}
