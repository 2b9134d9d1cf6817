package shell

import (
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/proc/toolchain"
)

func (s *shell) cacheVariables(g *policy.Guard) []string { return s.cacheVariablesFor(g, s.Network) }

func (box *sandbox) hint(output string, code int) string {
	if box == nil {
		return ""
	}
	action := policy.Action{Kind: policy.Command, Target: "true"}
	return (&connection{box: box, action: action, user: toolchain.User{Home: box.guard.Home}}).hint(output, code)
}
