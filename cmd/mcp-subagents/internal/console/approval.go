package console

import (
	"fmt"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
)

// Approval writes a request that waits, and how to answer it.
func (c *Console) Approval(a team.Approval) {
	fmt.Fprint(c.Out, c.request(a), c.howToAnswer(a))
}

// request returns what a person reads before answering. The summary is never cut, as it is what the person allows.
func (c *Console) request(a team.Approval) string {
	heading := c.paint(yellow, fmt.Sprintf("%s asks to use %s:", a.Agent, a.Tool))
	remarks := a.Reason
	if a.NeedsPerson {
		remarks += ". Only a person can allow this."
	}
	remarks = hangingIndent(strings.TrimSpace(remarks+"\n"+a.Always), "  ")
	return heading + "\n" + c.block(bold, a.Summary) + c.block(normal, a.Preview) + "  " + c.paint(dim, remarks) + "\n"
}

func (c *Console) howToAnswer(a team.Approval) string {
	return "  " + c.paint(normal, c.Command("approve", a.ID)) + c.paint(dim, "   (or with --always, or --deny)") + "\n"
}

// Verdict writes what has been decided about a request of this agent.
func (c *Console) Verdict(approval *db.Approval, a *db.Agent) {
	heading := c.paint(green, fmt.Sprintf("Allowed %s to use %s:", a.Name, approval.Tool))
	if approval.Decision == db.Deny {
		heading = c.paint(red, fmt.Sprintf("Denied %s the use of %s:", a.Name, approval.Tool))
	}
	fmt.Fprint(c.Out, heading, "\n", c.block(bold, approval.Summary), c.block(normal, approval.Preview))
}
