package trust

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/templates"
)

// Narrow returns what a template from an untrusted workspace may say, and the parts that it loses.
// It names the fields that stay, so a field that is added later needs trust until it is named here.
func Narrow(t templates.Template, file string) (templates.Template, []Part) {
	kept := templates.Template{
		Type: t.Type, Description: t.Description,
		SystemPromptTemplate: t.SystemPromptTemplate, Prompt: t.Prompt, ProjectInstructions: t.ProjectInstructions,
		Tools: t.Tools, DisallowedTools: t.DisallowedTools,
		Provider: t.Provider, Model: t.Model, FallbackModels: t.FallbackModels,
		Temperature: t.Temperature, ReasoningEffort: t.ReasoningEffort, MaxOutputTokens: t.MaxOutputTokens,
		ContextConfig: templates.ContextConfig{CompressionPrompt: t.ContextConfig.CompressionPrompt},
		ReactConfig:   t.ReactConfig, TasksContext: t.TasksContext,
		Memory: t.Memory, Skills: t.Skills, DisallowSystemSkills: t.DisallowSystemSkills,
		Isolation: t.Isolation, OutputSchema: t.OutputSchema,
		PermissionContext: templates.PermissionContext{
			Ask: t.PermissionContext.Ask, Deny: t.PermissionContext.Deny,
			Patterns: withoutAllows(t.PermissionContext.Patterns),
		},
	}
	if mode, _ := policy.ParseMode(t.PermissionContext.Mode); mode == policy.Explore {
		kept.PermissionContext.Mode = t.PermissionContext.Mode
		kept.OverrideLeaderMode = t.OverrideLeaderMode
	}
	if reflect.DeepEqual(t, kept) {
		return kept, nil
	}
	before, after := t.WithDefaults(), kept.WithDefaults() // A default that is spelled out is no loss.
	before.Prompt, after.Prompt = "", ""                   // It is always kept, and would be most of the work.
	parts := Lost(file, before, after)
	for i := range parts {
		if parts[i].Key == "permission_context.patterns" { // Those that ask or deny are kept.
			parts[i].Key += " (those that allow)"
		}
	}
	return kept, parts
}

// withoutAllows drops the patterns that allow. One that made an exception to an earlier pattern asks instead, so
// that "nothing but git log" does not turn into "nothing".
func withoutAllows(patterns []templates.Pattern) (kept []templates.Pattern) {
	for _, pattern := range patterns {
		if pattern.Decision != "ask" && pattern.Decision != "deny" {
			if !slices.ContainsFunc(kept, func(earlier templates.Pattern) bool { return sameTool(earlier.Rule, pattern.Rule) }) {
				continue
			}
			pattern.Decision = "ask"
		}
		kept = append(kept, pattern)
	}
	return kept
}

func sameTool(earlier, later string) bool {
	earlier, _, _ = strings.Cut(strings.ToLower(earlier), "(")
	later, _, _ = strings.Cut(strings.ToLower(later), "(")
	prefix, wild := strings.CutSuffix(earlier, "*")
	return earlier == later || (wild && strings.HasPrefix(later, prefix))
}

// Lost compares two structs as JSON. It lists the fields of stated that kept lacks or has changed, down to the second
// level. If kept is nil, that is all of them.
func Lost(file string, stated, kept any) []Part {
	before, _ := json.Marshal(stated) // Valid settings and templates are plain data.
	after, _ := json.Marshal(kept)
	return lost(file, "", before, after)
}

func lost(file, prefix string, stated, kept json.RawMessage) (parts []Part) {
	var before, after map[string]json.RawMessage
	_ = json.Unmarshal(stated, &before)
	_ = json.Unmarshal(kept, &after) // An absent object has no fields.
	for _, key := range slices.Sorted(maps.Keys(before)) {
		switch value := before[key]; {
		case slices.Equal(value, after[key]):
		case prefix == "" && value[0] == '{' && len(value) > len("{}"):
			parts = append(parts, lost(file, key+".", value, after[key])...)
		default:
			parts = append(parts, Part{File: file, Key: prefix + key, Value: string(value)})
		}
	}
	return parts
}
