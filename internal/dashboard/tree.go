package dashboard

import (
	"slices"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
)

// TreeNode is an agent in its place in the tree of creators and children.
type TreeNode struct {
	*db.Agent
	Level        int
	Last         bool // among its creator's agents
	ancestorOnly bool // it does not match, and is shown because a descendant does
}

// Tree lists the agents that match, each under its creator. The agents come newest first, and children are listed oldest
// first. So are the leader's own, unless newestRootFirst is set. One whose creator is gone counts as the leader's.
func Tree(agents []*db.Agent, newestRootFirst bool, matches func(*db.Agent) bool) []TreeNode {
	seen := make(map[string]bool, len(agents))
	children := map[string][]*db.Agent{}
	for _, a := range slices.Backward(agents) {
		parent := a.Parent
		if !seen[parent] {
			parent = db.Leader
		}
		seen[a.ID] = true
		children[parent] = append(children[parent], a)
	}
	if newestRootFirst {
		slices.Reverse(children[db.Leader])
	}
	var rows []TreeNode
	var grow func(a *db.Agent, level int) bool
	grow = func(a *db.Agent, level int) bool {
		own := len(rows)
		lastChild := -1
		rows = append(rows, TreeNode{Agent: a, Level: level, ancestorOnly: !matches(a)})
		for _, child := range children[a.ID] {
			if at := len(rows); grow(child, level+1) {
				lastChild = at
			}
		}
		if lastChild >= 0 {
			rows[lastChild].Last = true
		} else if rows[own].ancestorOnly {
			rows = rows[:own]
		}
		return len(rows) > own
	}
	for _, a := range children[db.Leader] {
		grow(a, 0)
	}
	return rows
}
