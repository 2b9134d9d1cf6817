package catalog

import (
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
)

// defaultTools returns the built-in tools that * gives, in the order in which a worker is offered them.
func defaultTools() []string {
	return []string{
		"Read", "Write", "Edit", "Glob", "Grep", "Bash", "WebFetch", "WebSearch", "TaskCreate", "TaskGet", "TaskList", "TaskUpdate",
		"Skill", "Memory", "TeamSay", "AgentCreate", "AgentWait", "AgentRead", "AgentStop",
	}
}

// taskTools returns the tools that come with seeded tasks.
func taskTools() []string { return matching("Task*", defaultTools()) }

// BuiltInTools returns the names of the tools that come with the program. Those after the default ones are offered only
// where a list names them.
func BuiltInTools() []string {
	return append(defaultTools(), "AgentList", "TemplateList", "ListTools", "TeamCreate", "TeamDelete", "AgentApprove", "AgentMerge")
}

// A Toolset is what a worker is offered. It is stored with the worker.
type Toolset struct {
	Names   []string      `json:"names,omitempty"`   // built-in and Go tools
	Shared  []string      `json:"shared,omitempty"`  // of the configuration's MCP servers: ALIAS__TOOL or ALIAS__*
	Without []string      `json:"without,omitempty"` // disallowed MCP tools, in the same form
	OnlyMCP []string      `json:"only_mcp,omitzero"` // if not nil, the only MCP tools, by name; from an imported filter
	Only    []policy.Rule `json:"only,omitempty"`    // from the scoped entries of tools
	Deny    []policy.Rule `json:"deny,omitempty"`    // from the scoped entries of disallowed_tools
	// Ceiling is the scoped entries of the user's tools, which hold on top of Only for a list that a [Ceiling] has capped.
	Ceiling []policy.Rule `json:"ceiling,omitempty"`
}

// A Toolbox is what a tools list can name besides the built-in tools.
type Toolbox struct {
	GoTools []string
	Servers []string // the aliases of the configuration's MCP servers
}

// LeaderTools returns what the configuration's tools name, for the leader's workers to inherit.
func (c *Catalog) LeaderTools() Toolset { return c.leader }

// UsersCeiling returns the ceiling that the user's own tools list sets, whatever the workspace's says.
func (c *Catalog) UsersCeiling() *Ceiling { return c.options.UsersCeiling }

// Tools returns what a worker of a template is offered.
func (c *Catalog) Tools(entry Entry, creator Toolset) Toolset {
	t := entry.Template
	set := creator
	if len(t.Tools) > 0 {
		set = entry.Ceiling.Limit(c.options.selectTools(t.Tools))
	}
	offered := map[string]bool{}
	for _, name := range set.Names {
		offered[name] = true
	}
	offered["WebSearch"] = offered["WebSearch"] && c.options.WebSearch
	offered["Memory"] = t.Memory != "" && t.Memory != "none"
	offered["Skill"] = (offered["Skill"] || len(t.Skills) > 0) && len(c.Skills(t)) > 0
	set.Without, set.Deny = slices.Clone(set.Without), slices.Clone(set.Deny)
	for _, rule := range toolRules(t.DisallowedTools) {
		if rule.Content != "" {
			set.Deny = append(set.Deny, rule)
			continue
		}
		for _, name := range matching(rule.Tool, c.options.everyTool()) {
			offered[name] = false
		}
		if pattern, ok := mcpPattern(rule.Tool); ok {
			set.Without = append(set.Without, pattern)
		}
	}
	for _, name := range taskTools() {
		offered[name] = offered[name] || len(t.TasksContext.Tasks) > 0
	}
	offered["TeamSay"] = true
	set.Names = slices.DeleteFunc(c.options.everyTool(), func(name string) bool { return !offered[name] })
	return set
}

// selectTools reads a tools list. An empty one is every default tool; one that names nothing known is none.
func (b Toolbox) selectTools(list []string) (set Toolset) {
	if len(list) == 0 {
		list = []string{"*"}
	}
	rules := toolRules(list)
	for _, rule := range rules {
		set.Names = append(set.Names, b.named(rule.Tool)...)
		set.Shared = append(set.Shared, onServers(rule.Tool, b.Servers)...)
		alsoWhole := slices.ContainsFunc(rules, func(other policy.Rule) bool {
			return other.Content == "" && strings.EqualFold(other.Tool, rule.Tool)
		})
		if rule.Content != "" && !alsoWhole {
			set.Only = append(set.Only, rule)
		}
	}
	set.Names = slices.DeleteFunc(b.everyTool(), func(name string) bool { return !slices.Contains(set.Names, name) })
	return set
}

func (b Toolbox) everyTool() []string {
	return append(BuiltInTools(), b.GoTools...)
}

// named returns the built-in and Go tools that an entry of a tools list names.
func (b Toolbox) named(pattern string) []string {
	if strings.HasSuffix(pattern, "*") {
		return matching(pattern, append(defaultTools(), b.GoTools...))
	}
	return matching(pattern, b.everyTool())
}

// toolRules parses a list of tools. An entry that is no rule names no tool of ours, which check has warned of.
func toolRules(list []string) (rules []policy.Rule) {
	for _, entry := range list {
		if rule, err := policy.ParseRule(entry); err == nil {
			rules = append(rules, rule)
		}
	}
	return rules
}

func matching(pattern string, names []string) []string {
	return slices.DeleteFunc(names, func(name string) bool { return !matches(pattern, name) })
}

// matches compares a tool's name with a pattern that may end in *, in any case.
func matches(pattern, name string) bool {
	if prefix, wild := strings.CutSuffix(pattern, "*"); wild {
		return len(name) >= len(prefix) && strings.EqualFold(name[:len(prefix)], prefix)
	}
	return strings.EqualFold(pattern, name)
}

// mcpPattern turns mcp__ALIAS, mcp__ALIAS__TOOL and ALIAS__TOOL into the last form.
func mcpPattern(entry string) (pattern string, ok bool) {
	if !matches("mcp__*", entry) {
		return entry, strings.Contains(entry, "__") || strings.HasSuffix(entry, "*")
	}
	pattern = entry[len("mcp__"):]
	if !strings.Contains(pattern, "__") && !strings.HasSuffix(pattern, "*") {
		pattern += "__*"
	}
	return pattern, true
}

// onServers returns the ALIAS__TOOL patterns that an entry of a tools list gives on the servers with these aliases. A
// bare * gives none, because a server is offered only by name.
func onServers(entry string, aliases []string) (patterns []string) {
	pattern, ok := mcpPattern(entry)
	if !ok || !strings.Contains(entry, "__") {
		return nil
	}
	for _, alias := range aliases {
		if prefix := alias + "__"; matches(prefix+"*", pattern) {
			patterns = append(patterns, prefix+pattern[len(prefix):])
		} else if matches(pattern, prefix) {
			patterns = append(patterns, prefix+"*")
		}
	}
	return patterns
}

// OffersMCP reports whether the tool ALIAS__TOOL is offered. fullName is that before a hash shortened it, or "". own
// says that its server is the template's own.
func (s Toolset) OffersMCP(name, fullName string, own bool) bool {
	covers := func(pattern string) bool {
		return policy.MatchesTool(pattern, name) || policy.MatchesTool(pattern, fullName)
	}
	if s.OnlyMCP != nil && !slices.ContainsFunc(s.OnlyMCP, func(only string) bool { return strings.EqualFold(only, name) }) {
		return false
	}
	return (own || slices.ContainsFunc(s.Shared, covers)) && !slices.ContainsFunc(s.Without, covers)
}

// SharedServers returns the aliases of the configuration's MCP servers that s needs.
func (s Toolset) SharedServers() (aliases []string) {
	for _, pattern := range s.Shared {
		if alias, _, _ := strings.Cut(pattern, "__"); !slices.Contains(aliases, alias) {
			aliases = append(aliases, alias)
		}
	}
	return aliases
}
