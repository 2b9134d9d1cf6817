package catalog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/templates"
)

// check adds the warnings that depend on what is set up here. fault is not nil if STRICT refuses the template.
func (c *Catalog) check(entry Entry) (checked Entry, fault *Problem) {
	t := entry.Template
	var faults []string
	if strings.TrimSpace(t.Description) == "" {
		faults = append(faults, "the description is empty, so the leader cannot tell when to use this template")
	}
	if unknown := c.unknownTools(slices.Concat(t.Tools, t.DisallowedTools), t.MCPServers); len(unknown) > 0 {
		faults = append(faults, c.unknownToolsMessage(unknown))
	}
	entry.Warnings = slices.Concat(entry.Warnings, faults, c.modelWarnings(t))
	if len(faults) > 0 {
		message := fmt.Sprintf("%s: template %q: %s", entry.Source, t.Type, strings.Join(faults, "; "))
		fault = &Problem{Source: entry.Source, Message: message}
	}
	return entry, fault
}

func (c *Catalog) unknownToolsMessage(unknown []string) string {
	return fmt.Sprintf("no such tool: %s (the tools are %s, and ALIAS__TOOL for a server under mcp_servers)",
		text.Line(strings.Join(unknown, ", "), 400), strings.Join(c.everyTool(), ", "))
}

// ModelOf returns the name of the model that a template asks for, or "" for its creator's.
func ModelOf(t templates.Template) string {
	if t.Provider != "" && !strings.HasPrefix(t.Model, t.Provider+"/") {
		return strings.TrimSuffix(t.Provider+"/"+t.Model, "/")
	}
	return t.Model
}

func (c *Catalog) modelWarnings(t templates.Template) []string {
	model := ModelOf(t)
	if model == "" || c.options.CheckModel == nil {
		return nil
	}
	if err := c.options.CheckModel(model); err != nil {
		return []string{fmt.Sprintf("it runs on its creator's model instead of %q: %v", model, err)}
	}
	return nil
}
