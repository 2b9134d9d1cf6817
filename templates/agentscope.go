package templates

import (
	"cmp"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/document"
)

// AgentScope's SubAgentTemplate has our keys. It differs in how it writes rules and directories.

// agentScopeOnlyKeys are AgentScope's nested keys that have no meaning here.
var agentScopeOnlyKeys = []string{"contextbufferratio", "summarytemplate", "summaryschema", "compressionfallbacktotruncation",
	"compressiontoolenabled", "interruptionmessage", "interruptionraisecancellederror", "createdat"}

// workingDirectories reads a list of paths, or AgentScope's map of {path, source}.
func (r *reader) workingDirectories(n *document.Node) {
	var paths []string
	switch n.Kind {
	case document.List:
		paths = r.texts(n)
	case document.Map:
		paths = readEach(n.Items, func(entry *document.Node) string { return cmp.Or(r.word(entry.Get("path")), entry.Key) })
	default:
		paths = r.names(n)
	}
	r.t.PermissionContext.WorkingDirectories = append(r.t.PermissionContext.WorkingDirectories, paths...)
}

// agentScopeRules reads {tool_name, rule_content} entries, in a list or in lists by tool.
func (r *reader) agentScopeRules(n *document.Node, restricting bool) []string {
	var rules []string
	for _, group := range n.Items {
		for _, entry := range items(group) {
			name := r.word(entry.Get("toolname"))
			if n.Kind == document.Map {
				name = cmp.Or(name, group.Key)
			}
			content := entry
			if entry.Kind == document.Map {
				content = entry.Get("rulecontent")
			}
			if name == "" {
				r.fail(entry, "each rule needs a tool_name")
			}
			for _, tool := range r.toolsFor(name, restricting) {
				rules = append(rules, r.agentScopeRule(entry, tool, r.word(content), restricting)...)
			}
		}
	}
	return rules
}

// agentScopeRule keeps the reach of a deny or ask rule: in AgentScope plain text matches any part of a
// command, and * in a path crosses folders. An allow rule is read our way, which is never wider.
func (r *reader) agentScopeRule(n *document.Node, tool, content string, restricting bool) []string {
	switch {
	case content == "":
		return []string{tool}
	case restricting && tool == "Bash" && !strings.Contains(content, "*"):
		content = "*" + content + "*"
	case restricting && takesPaths(tool):
		return r.pathRules(n, tool, content)
	}
	return []string{r.rule(n, tool, content)}
}
