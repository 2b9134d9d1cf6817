package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/mcpsubagents/mcp-subagents/cmd/mcp-subagents/internal/console"
	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
)

func (c *cli) sayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "say AGENT TEXT",
		Short: "Send an agent a message",
		Long: `It reads the message before its next step, as one from its leader. A message wakes a finished agent and resumes a
paused one. A batch passes it to the members that are not done.
If no process would run the agent, a worker is started in the background. A TEXT of - is standard input.`,
		Example: `  mcp-subagents say scout "Leave out the vendor folder."
  go test ./... 2>&1 | mcp-subagents say fixer -`,
		Args: takes(2, many), ValidArgsFunction: firstOnly(c.completing(agentNames)),
	}
	return c.withTeam(cmd, func(ctx context.Context, tc *teamClient, arguments []string) error {
		a, err := tc.agent(ctx, arguments[0])
		if err != nil {
			return err
		}
		content, err := c.textOf(arguments[1:])
		if err != nil {
			return err
		}
		sent, err := tc.Team.Say(ctx, tc.caller, team.SayRequest{Team: tc.teamName, To: a.ID, Content: content})
		if err != nil {
			return err
		}
		for _, note := range sent.Notes {
			tc.err.Note(note)
		}
		tc.out.Printf("Sent to %s. Follow it with: %s", a.Name, tc.out.Command("logs", "-f", tc.address(ctx, a)))
		if a.Status == db.NeedsApproval {
			tc.out.Printf("It reads the message once this is answered:")
			err = tc.showApprovalsOf(ctx, a)
		}
		return errors.Join(err, tc.ensureRunner(ctx, a))
	})
}

// address returns what to call an agent in the next command, which is its id if it is of another team.
func (tc *teamClient) address(ctx context.Context, a *db.Agent) string {
	if named, err := tc.agent(ctx, a.Name); err != nil || named.ID != a.ID {
		return a.ID
	}
	return console.Address(a)
}
