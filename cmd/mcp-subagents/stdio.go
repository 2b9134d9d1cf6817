package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/mcpsubagents/mcp-subagents/internal/app"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
)

func (c *cli) stdioCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "stdio",
		Short: "Serve MCP on standard input and output (the default)",
		Long: `This is what an IDE starts. When the IDE closes, unfinished workers go on in a detached process,
unless --detach=false or the server was interrupted.`,
		Example: `  mcp-subagents stdio --model anthropic --workspace ~/src/project`,
		Args:    cobra.NoArgs,
		RunE: c.asServer(func(ctx context.Context, cmd *cobra.Command, a *app.App) error {
			if err := a.Check(); err != nil {
				return err
			}
			err := a.WorkAndServeStdio(ctx, c.stdin, c.stdout)
			// SIGINT is a person's "stop", except from Claude Code, which ends its servers that way whenever it exits.
			if !errors.Is(context.Cause(ctx), errInterrupted) || a.Config.Getenv("CLAUDE_PROJECT_DIR") != "" {
				c.detachIfNeeded(cmd, a, a.Workspaces.DirOf(team.LocalUser))
			}
			return err
		}),
	}
}
