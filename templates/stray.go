package templates

import (
	"slices"

	"github.com/mcpsubagents/mcp-subagents/internal/document"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
)

// stray reads an entry that does not belong in the map parent. That is a warning, but a restriction that has slipped
// there from the top of the file still holds.
func (r *reader) stray(parent, n *document.Node) {
	if n.Kind == document.Null || !r.isSlippedRestriction(parent, n) {
		r.warn(n, "unknown key %q is ignored", printable(n.Key))
		return
	}
	r.warn(n, "%s belongs at the top of the file; what it forbids holds all the same", printable(n.Key))
	stated := slices.Clone(r.statedModes)
	r.keyReader(n.Name())(r, n)
	if slices.Contains(r.statedModes, policy.Explore) { // Any other mode could be wider than the leader's.
		stated = append(stated, policy.Explore)
	}
	r.statedModes = stated
}

func (r *reader) isSlippedRestriction(parent, n *document.Node) bool {
	// Further down, as in an MCP server, most of these keys may be meant for that thing.
	underTopKey := slices.Contains(r.root.Items, parent)
	switch n.Name() {
	case "permissionmode", "sandboxmode":
		return true
	case "disallowedtools", "readonly", "permission", "disable":
		return underTopKey
	case "tools": // A second list would add to the first.
		return underTopKey && (n.Kind == document.Map || r.root.Get("tools").Kind == document.Null)
	}
	return false
}
