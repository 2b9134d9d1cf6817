package console

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/dashboard"
	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

// Transcript writes lines of a conversation. Unless it is to be full, the system prompt is left out, a call takes one
// line, and what a tool gave is cut. A draft's last row stays open, for the next line to go on with.
func (c *Console) Transcript(lines []team.Line, full bool) error {
	var out strings.Builder
	for _, line := range lines {
		heading := strings.TrimSpace(string(line.Kind) + " " + text.Line(line.Subject, 100))
		headingStyle := dim
		if line.Failed {
			headingStyle = red
			heading += ", failed"
		}
		if line.At > 0 {
			heading = time.UnixMilli(line.At).Format(time.TimeOnly) + " " + heading
		}
		switch {
		case line.Kind == team.MessageLine:
			out.WriteString(c.paint(yellow, heading) + "\n" + c.block(normal, unwrap(line)))
		case line.Kind == team.DraftLine && line.Seen == 0:
			heading = strings.TrimSpace(time.Now().Format(time.TimeOnly) + " reply " + line.Subject)
			out.WriteString(c.paint(green, heading) + "\n" + blockIndent + c.unseen(line))
		case line.Kind == team.DraftLine:
			out.WriteString(c.unseen(line))
		case line.Kind == team.DroppedLine:
			out.WriteString("\n" + c.paint(red, line.Text) + "\n")
		case line.Kind == team.ReplyLine && line.Seen > 0:
			out.WriteString(c.unseen(line) + "\n")
			if line.Subject != "" { // its heading was written before its defect was known
				out.WriteString(c.paint(dim, "("+line.Subject+")") + "\n")
			}
		case line.Kind == team.ReplyLine:
			out.WriteString(c.paint(green, heading) + "\n" + c.block(normal, line.Text))
		case line.Kind == team.CallLine && full:
			out.WriteString(c.paint(cyan, heading) + "\n" + c.block(normal, line.Text))
		case line.Kind == team.CallLine:
			out.WriteString(c.paint(cyan, heading) + " " + c.fit(mainArgument(line.Text), columns(heading)+1) + "\n")
		case full:
			out.WriteString(c.paint(headingStyle, heading) + "\n" + c.block(dim, line.Text))
		case line.Kind != team.SystemLine:
			out.WriteString(c.paint(headingStyle, heading) + "\n" + c.block(dim, excerpt(line.Text)))
		}
	}
	_, err := io.WriteString(c.Out, out.String())
	return err
}

// unseen returns what a line adds to the draft before it, as the rest of a block.
func (c *Console) unseen(line team.Line) string {
	return c.paint(normal, hangingIndent(line.Text[line.Seen:], blockIndent))
}

// unwrap returns a message without its <team-message> tag. The heading already names the sender.
func unwrap(line team.Line) string {
	const mark = "\x00"
	start, end, _ := strings.Cut(journal.WrapMessage(strings.TrimPrefix(line.Subject, "from "), mark), mark)
	if rest, ok := strings.CutPrefix(line.Text, start); ok {
		return strings.TrimSuffix(rest, end)
	}
	return line.Text
}

// excerpt keeps the first and last lines of a long text, which is where failures show.
func excerpt(s string) string {
	const kept, longest = 4, 400
	lines := strings.Split(strings.TrimRight(s, "\n"), "\n")
	if left := len(lines) - 2*kept; left > 1 {
		lines = append(append(lines[:kept:kept], fmt.Sprintf("… %d more lines, which --full shows …", left)), lines[len(lines)-kept:]...)
	}
	for i := range lines {
		lines[i] = text.Shorten(lines[i], longest)
	}
	return strings.Join(lines, "\n")
}

// mainArgument returns the argument that says most about a call, or else all of them.
func mainArgument(arguments string) string {
	var fields map[string]any
	_ = json.Unmarshal([]byte(arguments), &fields) // a model may write anything
	for _, name := range []string{"command", "file_path", "pattern", "url", "query", "name", "skill", "subject", "content"} {
		if value, _ := fields[name].(string); value != "" {
			return value
		}
	}
	return arguments
}

// State writes an agent's status, the usage of it and the given descendants, and its error if it has one.
func (c *Console) State(a *db.Agent, descendants ...*db.Agent) {
	line := c.paint(bold, a.Name) + " " + c.paint(statusStyle(a.Status), lifecycle.StatusText(a))
	if a.Batch.Total > 0 {
		line += " · " + team.CountsOf(a).Text()
	}
	if a.Usage.Steps > 0 || a.Usage.InputTokens > 0 {
		line += c.paint(dim, " · "+usageSummary(append([]*db.Agent{a}, descendants...)...))
	}
	fmt.Fprint(c.Out, line, "\n", c.block(normal, Explain(a.Problem)))
}

// Evidence writes what the server saw a worker do.
func (c *Console) Evidence(e journal.Evidence) {
	if len(e.FilesChanged) > 0 {
		c.Printf("  changed: %s", c.fit(strings.Join(e.FilesChanged, ", "), len("  changed: ")))
	}
	for _, call := range e.Refused {
		c.Printf("  refused: %s", c.fit(call, len("  refused: ")))
	}
	for _, path := range e.MovedAside {
		c.Printf("  moved aside: %s", path)
	}
	if check := e.Check; check != nil && len(check.Tampered) > 0 {
		c.Printf("  the check fails with these files as they were: %s", strings.Join(check.Tampered, ", "))
	}
	if check := e.Check; check != nil && check.ExitCode != 0 {
		fmt.Fprint(c.Out, "  the check's last output:\n", c.block(dim, text.Tail(check.Output, 2000)))
	}
}

// usageSummary sums what an agent and its descendants, which follow it, have used. It shows no cost where no price is known.
func usageSummary(agents ...*db.Agent) string {
	var steps, unpriced, tokens int64
	var usd float64
	priced := false
	for i, a := range agents {
		if i > 0 && a.IsMember() { // its batch has the sum
			continue
		}
		steps += a.Usage.Steps
		unpriced += a.Usage.UnpricedSteps
		tokens += a.Usage.InputTokens + a.Usage.OutputTokens
		if a.Usage.CostUSD != nil {
			usd += *a.Usage.CostUSD
			priced = true
		}
	}
	summary := Count(steps, "step") + " · " + dashboard.Compact(tokens) + " tokens"
	if priced {
		summary += " · " + team.Cost(usd, unpriced > 0)
	}
	return summary
}
