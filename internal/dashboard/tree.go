package dashboard

import (
	"slices"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
)

// treeRow is an agent in its place in the tree of creators and children.
type treeRow struct {
	*db.Agent
	level   int
	last    bool // among its creator's agents
	context bool // it does not match the filter, and is shown because a descendant does
}

// tree lists the agents that match under their creators: the leader's own newest first, the others oldest first.
// The agents come newest first. One whose creator is gone counts as the leader's.
func tree(agents []*db.Agent, matches func(*db.Agent) bool) []treeRow {
	known := make(map[string]bool, len(agents))
	for _, a := range agents {
		known[a.ID] = true
	}
	children := map[string][]*db.Agent{}
	for _, a := range slices.Backward(agents) {
		children[a.Parent] = append(children[a.Parent], a)
	}
	var rows []treeRow
	var grow func(a *db.Agent, level int) bool
	grow = func(a *db.Agent, level int) bool {
		own := len(rows)
		lastChild := -1
		rows = append(rows, treeRow{Agent: a, level: level, context: !matches(a)})
		for _, child := range children[a.ID] {
			if at := len(rows); grow(child, level+1) {
				lastChild = at
			}
		}
		if lastChild >= 0 {
			rows[lastChild].last = true
		} else if rows[own].context {
			rows = rows[:own]
		}
		return len(rows) > own
	}
	for _, a := range agents {
		if !known[a.Parent] {
			grow(a, 0)
		}
	}
	return rows
}
