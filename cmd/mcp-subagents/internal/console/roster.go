package console

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/dashboard"
	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// Roster writes a team as a tree, oldest first, so that the newest agents and what waits for an answer stay on the screen.
func (c *Console) Roster(r team.Roster, now time.Time) error {
	var out strings.Builder
	if len(r.Members) == 0 {
		fmt.Fprintf(&out, "Team %s has no agents in this workspace. Ask your IDE's assistant for one, or try:\n  %s\n",
			c.paint(normal, r.Team), c.paint(normal, c.Command("run", "What does this project do?")))
	} else {
		c.table(&out, treeRows(r.Members, now))
		fmt.Fprintf(&out, "\n%s\n", c.paint(normal, total(r)))
	}
	for _, m := range r.Messages {
		fmt.Fprintf(&out, "\n%s to the leader, unread:\n%s", c.paint(bold, m.From), c.block(normal, text.Shorten(m.Content, 2000)))
	}
	for _, approval := range r.Approvals {
		fmt.Fprintf(&out, "\n%s%s", c.request(approval), c.howToAnswer(approval))
	}
	_, err := io.WriteString(c.Out, out.String())
	return err
}

// treeRows returns a heading, and a row for each member with the branch of the tree in front of its name.
func treeRows(members []*db.Agent, now time.Time) [][]cell {
	rows := [][]cell{{{"NAME", dim}, {"STATUS", dim}, {"TYPE", dim}, {"TOKENS", dim}, {"COST", dim}, {"AGE", dim}, {"ACTIVITY", dim}}}
	trunks := map[string]string{} // for each agent, the lines that run down past its children
	for _, node := range dashboard.Tree(members, false, func(*db.Agent) bool { return true }) {
		var branch string
		trunk := trunks[node.Parent]
		if node.Last {
			branch = trunk + "└─ "
			trunks[node.ID] = trunk + "   "
		} else if node.Level > 0 {
			branch = trunk + "├─ "
			trunks[node.ID] = trunk + "│  "
		}
		rows = append(rows, row(branch, node.Agent, now))
	}
	return rows
}

type cell struct {
	text  string
	style style
}

func row(branch string, a *db.Agent, now time.Time) []cell {
	cost := "-"
	activity := cmp.Or(Explain(a.Problem), a.Activity, a.Description)
	if a.Usage.CostUSD != nil {
		cost = team.Dollars(*a.Usage.CostUSD)
		if a.Usage.UnpricedSteps > 0 {
			cost += " + unpriced"
		}
	}
	if Address(a) != a.Name {
		activity = a.Name + ": " + cmp.Or(activity, "its name has passed on")
	}
	return []cell{
		{branch + Address(a), bold}, {lifecycle.StatusText(a), statusStyle(a.Status)}, {text.Line(a.Type, 40), normal},
		{dashboard.Compact(a.Usage.InputTokens + a.Usage.OutputTokens), normal}, {cost, normal},
		{age(now.Sub(time.UnixMilli(a.CreatedAt))), normal}, {activity, dim},
	}
}

// table aligns rows. The last column gets what is left of the terminal.
func (c *Console) table(out *strings.Builder, rows [][]cell) {
	const gap = 2
	last := len(rows[0]) - 1
	widths := make([]int, last)
	used := 0
	for i := range widths {
		for _, row := range rows {
			widths[i] = max(widths[i], columns(row[i].text)+gap)
		}
		used += widths[i]
	}
	for _, row := range rows {
		var line strings.Builder
		for i, width := range widths {
			line.WriteString(c.paint(row[i].style, row[i].text) + strings.Repeat(" ", width-columns(row[i].text)))
		}
		line.WriteString(c.paint(row[last].style, c.fit(row[last].text, used)))
		out.WriteString(strings.TrimRight(line.String(), " ") + "\n")
	}
}

func total(r team.Roster) string {
	counts := map[db.Status]int{}
	for _, a := range r.Members {
		counts[a.Status]++
	}
	var parts []string
	for _, status := range []db.Status{db.NeedsApproval, db.Running, db.Queued, db.Paused, db.Done, db.Failed, db.Stopped} {
		if counts[status] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[status], status))
		}
	}
	line := fmt.Sprintf("Team %s: %s.", r.Team, strings.Join(parts, ", "))
	if r.TeamCostUSD != nil {
		line += " " + r.CostText() + "."
	}
	return line
}
