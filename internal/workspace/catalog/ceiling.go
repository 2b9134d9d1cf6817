package catalog

import (
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
)

// A Ceiling is the most that a tools list in a workspace's files may offer without trust. A nil Ceiling limits nothing.
type Ceiling struct {
	toolbox Toolbox
	allowed Toolset
	noList  bool // the user has no list, so only MCP servers are left out
}

// NewCeiling returns the ceiling that the user's tools list sets. An empty list leaves out only the MCP servers, which
// are offered by name alone. The servers in alsoServers are allowed whatever the list says.
func NewCeiling(toolbox Toolbox, usersList, alsoServers []string) *Ceiling {
	allowed := Toolset{Names: toolbox.everyTool()}
	if len(usersList) > 0 {
		allowed = toolbox.selectTools(usersList)
	}
	for _, alias := range alsoServers {
		allowed.Shared = append(allowed.Shared, alias+"__*")
	}
	return &Ceiling{toolbox: toolbox, allowed: allowed, noList: len(usersList) == 0}
}

// Has reports whether the built-in or Go tool of this name is under the ceiling.
func (c *Ceiling) Has(name string) bool {
	return name == "TeamSay" || slices.Contains(c.allowed.Names, name)
}

// HasTaskTools reports whether all the tools that come with seeded tasks are under the ceiling.
func (c *Ceiling) HasTaskTools() bool {
	return !slices.ContainsFunc(taskTools(), func(name string) bool { return !c.Has(name) })
}

// Exceeds reports whether a tools list would lose a tool, or some uses of one, to the ceiling.
func (c *Ceiling) Exceeds(list []string) bool {
	if c.noList && len(c.toolbox.Servers) == 0 { // This is the usual case, and is asked of every template at the start.
		return false
	}
	set := c.toolbox.selectTools(list)
	limited := c.Limit(set)
	// Memory comes with a template's memory, never with a list.
	lost := func(name string) bool { return name != "Memory" && !c.Has(name) }
	return slices.ContainsFunc(set.Names, lost) || !slices.Equal(set.Shared, limited.Shared) ||
		slices.ContainsFunc(limited.Ceiling, func(scope policy.Rule) bool { return c.narrows(scope, set) })
}

// narrows reports whether one of the user's scoped entries takes away uses that set allows.
func (c *Ceiling) narrows(scope policy.Rule, set Toolset) bool {
	own := slices.DeleteFunc(slices.Clone(set.Only), func(rule policy.Rule) bool { return !strings.EqualFold(rule.Tool, scope.Tool) })
	if len(own) > 0 {
		return slices.ContainsFunc(own, func(rule policy.Rule) bool { return !slices.Contains(c.allowed.Only, rule) })
	}
	// The limits on Read also hold for Glob and Grep, and those on Edit for Write.
	alsoLimited := map[string][]string{"read": {"Glob", "Grep"}, "edit": {"Write"}}[strings.ToLower(scope.Tool)]
	return slices.ContainsFunc(set.Names, func(name string) bool { return matches(scope.Tool, name) || slices.Contains(alsoLimited, name) })
}

// Limit returns the part of set that is under the ceiling.
func (c *Ceiling) Limit(set Toolset) Toolset {
	if c == nil {
		return set
	}
	limited := set
	limited.Shared = nil
	limited.Ceiling = c.allowed.Only
	limited.Names = slices.DeleteFunc(slices.Clone(set.Names), func(name string) bool { return !c.Has(name) })
	for _, wanted := range set.Shared {
		if slices.ContainsFunc(c.allowed.Shared, func(allowed string) bool { return policy.MatchesTool(allowed, wanted) }) {
			limited.Shared = append(limited.Shared, wanted)
			continue
		}
		for _, allowed := range c.allowed.Shared {
			if policy.MatchesTool(wanted, allowed) {
				limited.Shared = append(limited.Shared, allowed)
			}
		}
	}
	return limited
}
