package templates

import "github.com/mcpsubagents/mcp-subagents/internal/document"

// agentixKeys are those of Agentix's format: Markdown in .agentix/agents. Its keys and tool names are also ours, so
// the format needs no detection.
var agentixKeys = keyTable{readers: map[string]readFunc{
	"memory":               func(r *reader, n *document.Node) { r.t.Memory = r.choice(n) },
	"skills":               (*reader).skills,
	"disallowsystemskills": func(r *reader, n *document.Node) { r.t.DisallowSystemSkills = r.names(n) },
	"agenttype":            func(r *reader, n *document.Node) { r.t.AgentType = r.word(n) },
}}

func (r *reader) skills(n *document.Node) {
	if n.Kind == document.Map {
		r.codexSkills(n)
	} else if n.Kind == document.List || r.word(n) != "" {
		r.t.Skills = append([]string{}, r.names(n)...)
	}
}
