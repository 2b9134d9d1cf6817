package console

import (
	"cmp"
	"fmt"
	"io"
	"slices"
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
		c.table(&out, treeRows(r, now))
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

// The columns of the roster. The last one gets what the others leave of the terminal.
const (
	nameColumn = iota
	statusColumn
	changesColumn
	typeColumn
	tokensColumn
	costColumn
	updatedColumn
	taskColumn
)

type cell struct {
	text  string
	style style
}

// A row is one agent in the roster.
type row struct {
	cells  [taskColumn + 1]cell
	trunk  string // the lines of the tree that run down past it
	detail string // what it is doing, or why it is not
}

// treeRows returns a heading, and a row for each member with the branch of the tree in front of its name.
func treeRows(r team.Roster, now time.Time) []row {
	entries := map[string]team.Entry{}
	for _, entry := range r.Agents {
		entries[entry.ID] = entry
	}
	rows := []row{{cells: [...]cell{
		{"NAME", dim}, {"STATUS", dim}, {"CHANGES", dim}, {"TYPE", dim}, {"TOKENS", dim}, {"COST", dim}, {"UPDATED", dim}, {"TASK", dim},
	}}}
	trunks := map[string]string{} // for each agent, the lines that run down past its children
	for _, node := range dashboard.Tree(r.Members, false, func(*db.Agent) bool { return true }) {
		var branch string
		trunk := trunks[node.Parent]
		if node.Last {
			branch = trunk + "└─ "
			trunks[node.ID] = trunk + "   "
		} else if node.Level > 0 {
			branch = trunk + "├─ "
			trunks[node.ID] = trunk + "│  "
		}
		member := rowOf(branch, node.Agent, entries[node.ID], now)
		member.trunk = trunks[node.ID]
		rows = append(rows, member)
	}
	return rows
}

func rowOf(branch string, a *db.Agent, entry team.Entry, now time.Time) row {
	cost := "-"
	if a.Usage.CostUSD != nil {
		cost = team.Cost(*a.Usage.CostUSD, a.Usage.UnpricedSteps > 0)
	}
	task := cmp.Or(entry.Task, a.Description)
	if Address(a) != a.Name {
		task = a.Name + ": " + cmp.Or(task, "its name has passed on")
	}
	changes := cell{entry.ChangesText(), yellow}
	if !entry.IsUnmerged() {
		changes.style = dim
	}
	detail := cmp.Or(Explain(a.Problem), a.Activity)
	if a.Batch.Total > 0 {
		detail = strings.TrimSpace(team.CountsOf(a).Text() + ". " + Explain(a.Problem))
	}
	return row{detail: detail, cells: [...]cell{
		{branch + Address(a), bold}, {lifecycle.StatusText(a), statusStyle(a.Status)}, changes, {text.Line(a.Type, 40), normal},
		{dashboard.Compact(a.Usage.InputTokens + a.Usage.OutputTokens), normal}, {cost, normal},
		{age(now.Sub(time.UnixMilli(a.TouchedAt))) + " ago", normal}, {task, normal},
	}}
}

// layOut returns the width of each column before the task, which is 0 for one that is left out, and whether the task has room
// beside them. A column that no agent has a value for is left out, and so is what matters least in a narrow terminal.
func (c *Console) layOut(rows []row) (widths [taskColumn]int, beside bool) {
	const gap, taskRoom = 2, 24
	for i := range widths {
		if slices.ContainsFunc(rows[1:], func(r row) bool { return r.cells[i].text != "" }) {
			for _, r := range rows {
				widths[i] = max(widths[i], columns(r.cells[i].text)+gap)
			}
		}
	}
	leaves := func(room int) bool { return !c.IsTerminal() || sum(widths[:])+room <= c.Columns() }
	if leaves(taskRoom) {
		return widths, true
	}
	for _, column := range []int{tokensColumn, typeColumn, costColumn} {
		if !leaves(-gap) {
			widths[column] = 0
		}
	}
	return widths, false
}

func sum(numbers []int) (total int) {
	for _, n := range numbers {
		total += n
	}
	return total
}

// table aligns rows. A row's detail goes on a line below it, and so does its task if that has no room beside it.
func (c *Console) table(out *strings.Builder, rows []row) {
	widths, beside := c.layOut(rows)
	used := sum(widths[:])
	for i, r := range rows {
		var line strings.Builder
		for column, width := range widths {
			if cell := r.cells[column]; width > 0 {
				line.WriteString(c.paint(cell.style, cell.text) + strings.Repeat(" ", width-columns(cell.text)))
			}
		}
		task := r.cells[taskColumn]
		below := []cell{{r.detail, dim}}
		if beside {
			line.WriteString(c.paint(task.style, c.fit(task.text, used)))
		} else if i > 0 {
			below = slices.Insert(below, 0, task)
		}
		out.WriteString(strings.TrimRight(line.String(), " ") + "\n")
		indent := r.trunk + "    "
		for _, cell := range below {
			if cell.text != "" {
				out.WriteString(indent + c.paint(cell.style, c.fit(cell.text, columns(indent))) + "\n")
			}
		}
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
	if unmerged := len(slices.DeleteFunc(slices.Clone(r.Agents), func(e team.Entry) bool { return !e.IsUnmerged() })); unmerged > 0 {
		line += fmt.Sprintf(" %d with unmerged changes.", unmerged)
	}
	if r.TeamCostUSD != nil {
		line += " It has cost " + r.CostText() + "."
	}
	return line
}
