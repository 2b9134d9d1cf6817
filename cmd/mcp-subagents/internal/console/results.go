package console

import (
	"fmt"
	"io"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
)

// Results writes each result under its agent's name, and then what waits for an answer.
func (c *Console) Results(r team.Results) error {
	var out strings.Builder
	buffered := *c
	buffered.Out = &out
	for i, entry := range r.Agents {
		buffered.Outcome(r.Shown[i], entry)
		fmt.Fprintln(&out, c.block(normal, entry.Answer()))
	}
	for _, question := range r.Messages {
		fmt.Fprintf(&out, "%s asks:\n%s\n", c.paint(bold, question.From), c.block(normal, question.Content))
	}
	for _, approval := range r.Approvals {
		buffered.Approval(approval)
	}
	_, err := io.WriteString(c.Out, out.String())
	return err
}

// Outcome writes how an agent has ended, what the server saw of its work, and whether that is merged.
func (c *Console) Outcome(a *db.Agent, entry team.Entry) {
	c.State(a)
	c.Evidence(entry.Evidence)
	if check := entry.Evidence.Check; check != nil && check.ExitCode == 0 {
		c.Printf("  the check passed: %s", c.fit(check.Command, len("  the check passed: ")))
	}
	if changes := entry.ChangesText(); changes != "" {
		c.Printf("  changes: %s", changes)
	}
}
