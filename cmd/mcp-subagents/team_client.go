package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcpsubagents/mcp-subagents/cmd/mcp-subagents/internal/console"
	"github.com/mcpsubagents/mcp-subagents/internal/app"
	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/config"
)

// A teamClient is what the commands that work with a team have: the open store, the team that the flags chose, and
// the two output streams.
type teamClient struct {
	*app.App
	cli      *cli
	cmd      *cobra.Command
	caller   team.Caller
	teamName string
	out, err *console.Console
	progress console.Progress // of run, on a terminal
}

// withTeam gives a command the flags that choose a team, and has it run fn on that team.
func (c *cli) withTeam(cmd *cobra.Command, fn func(ctx context.Context, tc *teamClient, arguments []string) error) *cobra.Command {
	cmd.Flags().String("team", team.DefaultTeam, "The team, in this workspace")
	cmd.Flags().String("user", team.LocalUser, "Whose team it is, on a store that a server with tokens or OIDC uses")
	completeFlag(cmd, "team", c.completing(teamNames))
	cmd.RunE = func(cmd *cobra.Command, arguments []string) error {
		return c.openTeam(cmd, func(tc *teamClient) error { return fn(cmd.Context(), tc, arguments) })
	}
	return cmd
}

// openTeam opens the store for fn, and words its error for a terminal.
func (c *cli) openTeam(cmd *cobra.Command, fn func(*teamClient) error) error {
	// These commands print what matters, so they log only errors, unless a flag or a variable sets another level.
	quiet := *c
	quiet.environ = append([]string{config.Prefix + "LOG_LEVEL=error"}, c.environ...)
	return quiet.withApp(cmd, commandGrace, func(a *app.App) error {
		err := fn(&teamClient{
			App: a, cli: c, cmd: cmd, caller: a.Team.Person(strings.TrimSpace(cmd.Flag("user").Value.String())),
			teamName: cmd.Flag("team").Value.String(),
			out:      c.console(cmd, c.stdout), err: c.console(cmd, c.stderr),
		})
		if _, hasCode := errors.AsType[exitError](err); err == nil || hasCode {
			return err
		}
		if unknown, ok := errors.AsType[*team.UnknownAgentError](err); ok && len(unknown.Members) == 0 {
			err = fmt.Errorf("%w in this workspace: `mcp-subagents agents` shows where your other teams are", err)
		}
		return errors.New(console.Explain(err)) // before withApp redacts it, which keeps only its text
	})
}

func (tc *teamClient) agent(ctx context.Context, name string) (*db.Agent, error) {
	return tc.Team.Agent(ctx, tc.caller, tc.teamName, name)
}
