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
paused one. If no process would run it, a worker is started in the background. A TEXT of - is standard input.`,
		Example: `  mcp-subagents say scout "Leave out the vendor folder."
  go test ./... 2>&1 | mcp-subagents say fixer -`,
		Args: takes(2, many), ValidArgsFunction: firstOnly(c.completing(agentNames)),
	}
	return c.forPerson(cmd, func(ctx context.Context, p *person, arguments []string) error {
		a, err := p.agent(ctx, arguments[0])
		if err != nil {
			return err
		}
		content, err := c.textOf(arguments[1:])
		if err != nil {
			return err
		}
		if _, err := p.Team.Say(ctx, p.caller, team.SayRequest{Team: p.teamName, To: a.ID, Content: content}); err != nil {
			return err
		}
		p.out.Printf("Sent to %s. Follow it with: %s", a.Name, p.out.Command("logs", "-f", p.address(ctx, a)))
		if a.Status == db.NeedsApproval {
			p.out.Printf("It reads the message once this is answered:")
			err = p.showApprovalsOf(ctx, a)
		}
		return errors.Join(err, p.keepGoing(ctx, a))
	})
}

// address returns what to call an agent in the next command, which is its id if it is of another team.
func (p *person) address(ctx context.Context, a *db.Agent) string {
	if named, err := p.agent(ctx, a.Name); err != nil || named.ID != a.ID {
		return a.ID
	}
	return console.Address(a)
}
