package catalog

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/templates"
)

// check adds to entry the warnings that depend on what is set up here. It returns a problem if STRICT refuses the template.
func (c *Catalog) check(entry *Entry) []Problem {
	t := entry.Template
	var faults []string
	if strings.TrimSpace(t.Description) == "" {
		faults = append(faults, "the description is empty, so the leader cannot tell when to use this template")
	}
	if err := c.checkTools(slices.Concat(t.Tools, t.DisallowedTools), t.MCPServers); err != nil {
		faults = append(faults, err.Error())
	}
	entry.Warnings = slices.Concat(entry.Warnings, faults)
	if model := ModelOf(t); model != "" {
		if err := c.options.CheckModel(model); err != nil {
			entry.Warnings = append(entry.Warnings, fmt.Sprintf("it runs on its creator's model instead of %q: %v", model, err))
		}
	}
	if len(faults) == 0 || entry.Plugin != "" { // A plugin's files are not the user's to mend.
		return nil
	}
	message := fmt.Sprintf("%s: template %q: %s", entry.Source, t.Type, strings.Join(faults, "; "))
	return []Problem{{Source: entry.Source, Message: message}}
}

// checkTools names the entries of a tools list that match no tool and no server. own is a template's own servers.
func (c *Catalog) checkTools(list []string, own map[string]templates.MCPServer) error {
	servers := slices.AppendSeq(slices.Clone(c.options.Servers), maps.Keys(own))
	unknown := slices.DeleteFunc(slices.Clone(list), func(entry string) bool {
		rule, err := policy.ParseRule(entry)
		return err == nil && (len(c.options.named(rule.Tool)) > 0 || len(onServers(rule.Tool, servers)) > 0)
	})
	if len(unknown) == 0 {
		return nil
	}
	return fmt.Errorf("no such tool: %s (the tools are %s, and ALIAS__TOOL for a server under mcp_servers)",
		text.Line(strings.Join(unknown, ", "), 400), strings.Join(c.options.everyTool(), ", "))
}

// ModelOf returns the name of the model that a template asks for, or "" for its creator's.
func ModelOf(t templates.Template) string {
	if t.Provider != "" && !strings.HasPrefix(t.Model, t.Provider+"/") {
		return strings.TrimSuffix(t.Provider+"/"+t.Model, "/")
	}
	return t.Model
}
