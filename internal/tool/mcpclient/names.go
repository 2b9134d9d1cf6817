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
func (o offer) validName() string {
	return strings.ReplaceAll(policy.ToolPattern(o.fullName()), "*", "_")
}

// wantedBy reports whether a server's own lists let the tool through.
func (o offer) wantedBy(server templates.MCPServer) bool {
	covers := func(pattern string) bool { return policy.MatchesTool(pattern, o.name) }
	return (server.Tools == nil || slices.ContainsFunc(server.Tools, covers)) && !slices.ContainsFunc(server.ExcludeTools, covers)
}

// names returns ALIAS__TOOL for each offer, with _ for what providers refuse in a name. One that is then too long, or
// another's, ends in a hash of the original, so that no name depends on the order of a list.
func names(offers []offer) []string {
	list := make([]string, len(offers))
	wanted, exact := map[string]int{}, map[string]int{}
	for i, o := range offers {
		exact[o.fullName()]++
		list[i] = o.validName()
		wanted[list[i]]++
	}
	for i, o := range offers {
		if name := list[i]; len(name) > maxName || wanted[name] > 1 && (name != o.fullName() || exact[name] > 1) {
			sum := sha256.Sum256([]byte(o.server.alias + "\x00" + o.name))
			list[i] = fmt.Sprintf("%s_%x", text.Head(name, maxName-9), sum[:4])
		}
	}
	return list
}
