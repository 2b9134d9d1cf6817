package templates

import (
	"cmp"
	"path"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/document"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
)

// codex is Codex's format: TOML in .codex/agents, with the keys of its configuration.
var codex = &format{
	paths:      []string{"/.codex/agents/"},
	markerKeys: []string{"developer_instructions", "sandbox_mode"},
	tools:      codexTools,
	keys: map[string]readFunc{
		"developerinstructions": (*reader).instructions,
		"instructions":          (*reader).instructions,
		"modelprovider":         (*reader).provider,
		"modelreasoningeffort":  (*reader).reasoningEffort,
		"tooloutputtokenlimit":  func(r *reader, n *document.Node) { r.t.ContextConfig.ToolResultLimit = r.count(n, 1) },
		"sandboxmode":           (*reader).sandboxMode,
		"approvalpolicy":        (*reader).approvalPolicy,
		"features":              (*reader).codexFeatures,
		"defaultpermissions": func(r *reader, n *document.Node) {
			r.fail(n, "Codex's permission profiles cannot be translated; use sandbox_mode, or rules under permission_context")
		},
		"websearch": func(r *reader, n *document.Node) {
			if choice := r.choice(n); choice == "disabled" || choice == "false" {
				r.disallow("WebSearch", "WebFetch")
			}
		},
	},
	ignoredKeys: []string{"nicknamecandidates", "personality", "modelverbosity", "modelreasoningsummary", "modelcontextwindow",
		"modelautocompacttokenlimit", "servicetier", "sandboxworkspacewrite"},
}

var codexTools = toolTable{
	"shell_command": {"Bash"}, "exec_command": {"Bash"}, "shell_tool": {"Bash"},
	"spawn_agent": {"AgentCreate"}, "multi_agent": {"AgentCreate"},
	"apply_patch": {"Edit", "Write"},
	"web_search":  {"WebSearch"},
	"update_plan": taskTools(),
	"view_image":  {},
}

func (r *reader) instructions(n *document.Node) {
	r.t.Prompt = trimBody(r.t.Prompt + "\n\n" + r.text(n))
}

func (r *reader) sandboxMode(n *document.Node) {
	switch document.Fold(r.word(n)) {
	case "readonly":
		r.statedModes = append(r.statedModes, policy.Explore)
	case "workspacewrite":
		r.statedModes = append(r.statedModes, policy.AcceptEdits)
	case "dangerfullaccess":
		r.statedModes = append(r.statedModes, policy.Bypass)
	default:
		r.check(n, oneOf(n.Text, "read-only", "workspace-write", "danger-full-access"))
	}
}

// approvalPolicy reads approval_policy, which can only narrow the mode that sandbox_mode gives.
func (r *reader) approvalPolicy(n *document.Node) {
	switch sandbox := document.Fold(r.root.Get("sandboxmode").Text); {
	case document.Fold(n.Text) == "untrusted":
		r.statedModes = append(r.statedModes, policy.Default)
	case document.Fold(n.Text) == "never" && sandbox == "workspacewrite":
		r.statedModes = append(r.statedModes, policy.DontAsk)
	}
}

// codexFeatures reads the features that switch a tool off.
func (r *reader) codexFeatures(n *document.Node) {
	for _, feature := range n.Items {
		if feature.Text == "false" {
			r.disallow(codexTools.lookUp(feature.Key)...)
		}
	}
}

// codexSkills reads [[skills.config]]. A template lists the skills that it keeps, so one that is switched
// off leaves those that are switched on.
func (r *reader) codexSkills(n *document.Node) {
	kept := []string{}
	restricted := false
	for _, skill := range items(n.Get("config")) {
		if skill.Get("enabled").Text == "false" {
			restricted = true
		} else {
			name, file := r.word(skill.Get("name")), r.word(skill.Get("path"))
			kept = append(kept, cmp.Or(name, path.Base(strings.TrimSuffix(file, "/SKILL.md"))))
		}
	}
	if restricted {
		r.t.Skills = kept
		r.warn(n, "a skill is switched off, so the worker gets only those that are listed as enabled")
	}
}
