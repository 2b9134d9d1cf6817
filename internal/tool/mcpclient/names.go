package mcpclient

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/templates"
)

const maxName = 64

// validName is ALIAS__TOOL in the characters that providers take.
func (t serverTool) validName() string {
	return strings.ReplaceAll(policy.ToolPattern(t.fullName()), "*", "_")
}

// allowedBy reports whether the tool passes the Tools and ExcludeTools of its server's settings.
func (t serverTool) allowedBy(server templates.MCPServer) bool {
	covers := func(pattern string) bool { return policy.MatchesTool(pattern, t.Name) }
	return (server.Tools == nil || slices.ContainsFunc(server.Tools, covers)) && !slices.ContainsFunc(server.ExcludeTools, covers)
}

// uniqueNames returns the validName of each tool. A name that is too long, or that collides with another, ends in a hash
// of the original, so that no name depends on the order of a list.
func uniqueNames(tools []serverTool) []string {
	list := make([]string, len(tools))
	wanted, exact := map[string]int{}, map[string]int{}
	for i, t := range tools {
		exact[t.fullName()]++
		list[i] = t.validName()
		wanted[list[i]]++
	}
	for i, t := range tools {
		if name := list[i]; len(name) > maxName || (wanted[name] > 1 && (name != t.fullName() || exact[name] > 1)) {
			sum := sha256.Sum256([]byte(t.server.alias + "\x00" + t.Name))
			list[i] = fmt.Sprintf("%s_%x", text.Head(name, maxName-9), sum[:4])
		}
	}
	return list
}
