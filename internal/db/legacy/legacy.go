// Package legacy applies the persona and toolFilter of a record from an older system.
//
// They are applied once, to the agent's spec and to the setup of its conversation, when the record is imported or its
// store is upgraded. After that the agent is like any other. The fields themselves stay in the stored spec only so that
// an export can give them back.
package legacy

import (
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/tool"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/spec"
)

// StoredSpec is the JSON that the store holds as an agent's spec.
type StoredSpec struct {
	spec.Spec
	Fields
}

// Fields are the parts of an older record that templates have replaced.
type Fields struct {
	// Persona replaces the role in the system prompt.
	Persona    string      `json:"persona,omitempty"`
	ToolFilter *ToolFilter `json:"tool_filter,omitempty"`
}

// ToolFilter narrows an agent's tools, by their names in any letter case.
type ToolFilter struct {
	Allow []string `json:"allow,omitzero"` // nil allows all, and an empty list none
	Deny  []string `json:"deny,omitzero"`
}

// ApplyToSpec writes the fields into a spec's template and tools. Applying them again changes nothing.
func (f Fields) ApplyToSpec(s *spec.Spec) {
	if f.Persona != "" {
		s.Template.SystemPromptTemplate = strings.NewReplacer("{", "{{", "}", "}}").Replace(f.Persona)
		s.Template.Prompt = ""
	}
	if f.ToolFilter == nil {
		return
	}
	s.Tools.Names = slices.DeleteFunc(slices.Clone(s.Tools.Names), f.ToolFilter.removes)
	// The tools of MCP servers are known only once those are connected, so they are narrowed by name.
	if f.ToolFilter.Allow != nil {
		s.Tools.OnlyMCP = f.ToolFilter.Allow
	}
	for _, name := range f.ToolFilter.Deny {
		// A filter has no wildcards, so an entry with one names no tool. Without would take it as a pattern.
		if strings.Contains(name, "__") && !strings.Contains(name, "*") && !slices.Contains(s.Tools.Without, name) {
			s.Tools.Without = append(s.Tools.Without, name)
		}
	}
}

// ApplyToSetup writes the fields into the system prompt and tools of a conversation that has begun.
func (f Fields) ApplyToSetup(setup *journal.Setup) {
	if f.Persona != "" && !strings.HasPrefix(setup.System, f.Persona+"\n\n") {
		const afterRole = "\n\n# Environment\n\n"
		_, rest, _ := strings.Cut(setup.System, afterRole)
		setup.System = f.Persona + afterRole + rest
	}
	if f.ToolFilter != nil {
		setup.Tools = slices.DeleteFunc(setup.Tools, func(t tool.Definition) bool { return f.ToolFilter.removes(t.Name) })
	}
}

// removes reports whether the filter takes a tool away. Every worker keeps TeamSay.
func (f *ToolFilter) removes(name string) bool {
	named := func(listed string) bool { return strings.EqualFold(listed, name) }
	allowed := f.Allow == nil || slices.ContainsFunc(f.Allow, named)
	return name != "TeamSay" && (!allowed || slices.ContainsFunc(f.Deny, named))
}
