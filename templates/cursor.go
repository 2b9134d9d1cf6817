package templates

import (
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/document"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
)

// cursor is Cursor's format: Markdown in .cursor/agents. It has no tool lists.
var cursor = &format{
	paths:       []string{"/.cursor/agents/"},
	markerKeys:  []string{"readonly", "is_background"},
	finish:      (*reader).dropModelOptions,
	keys:        map[string]readFunc{"readonly": (*reader).readOnly},
	ignoredKeys: []string{"isbackground"},
}

func (r *reader) readOnly(n *document.Node) {
	if r.flag(n) {
		r.statedModes = append(r.statedModes, policy.Explore)
	}
}

// dropModelOptions reads a model such as sonnet[1m] as sonnet.
func (r *reader) dropModelOptions() {
	r.t.Model, _, _ = strings.Cut(r.t.Model, "[")
}
