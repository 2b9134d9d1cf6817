package templates

import (
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/document"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
)

// claude is Claude Code's format: Markdown in .claude/agents.
var claude = &format{
	paths:      []string{"/.claude/agents/"},
	markerKeys: []string{"permissionmode", "maxturns"},
	tools:      claudeTools,
	finish:     (*reader).dropModelOptions,
	keys: map[string]readFunc{
		"permissionmode": (*reader).permissionMode,
		"maxturns":       (*reader).maxIters,
		"maxiters":       (*reader).maxIters,
		"effort":         (*reader).reasoningEffort,
		"omitclaudemd":   func(r *reader, n *document.Node) { r.t.ProjectInstructions = new(!r.flag(n)) },
		"allowedtools":   (*reader).allowedTools,
		"hooks":          (*reader).claudeHooks,
	},
	ignoredKeys: []string{"color", "background", "initialprompt", "experimental"},
}

var claudeTools = toolTable{
	"multiedit":    {"Edit"},
	"notebookedit": {"Edit(**/*.ipynb)"},
	"notebookread": {"Read(**/*.ipynb)"},
	"ls":           {"Glob"},
	"powershell":   {"Bash"},
	"agent":        {"AgentCreate"},
	"task":         {"AgentCreate"},
	"sendmessage":  {"TeamSay"},
	"todowrite":    taskTools(),
	"todoread":     {"TaskGet", "TaskList"},

	"askuserquestion": {}, "bashoutput": {}, "killbash": {}, "killshell": {}, "taskoutput": {}, "taskstop": {},
	"monitor": {}, "lsp": {}, "slashcommand": {}, "toolsearch": {}, "enterplanmode": {}, "exitplanmode": {},
	"enterworktree": {}, "exitworktree": {}, "croncreate": {}, "crondelete": {}, "cronlist": {}, "listmcpresourcestool": {},
	"readmcpresourcetool": {},
}

// allowedTools reads a key that belongs in a skill, but that people also write in agent files in place of tools.
func (r *reader) allowedTools(n *document.Node) {
	if r.root.Get("tools").Kind == document.Null {
		r.tools(n)
	}
}

func (r *reader) permissionMode(n *document.Node) {
	switch r.choice(n) {
	case "":
	case "manual":
		r.statedModes = append(r.statedModes, policy.Default)
	case "auto":
		r.warn(n, "no model judges calls here, so mode auto is read as default, which asks")
		r.statedModes = append(r.statedModes, policy.Default)
	default:
		r.statedModes = append(r.statedModes, r.mode(n))
	}
}

// claudeHooks adds an ask rule for each tool that a PreToolUse hook could have blocked, since a template runs no hooks.
func (r *reader) claudeHooks(n *document.Node) {
	var guarded []string
	for _, hook := range items(n.Get("pretooluse")) {
		for name := range strings.SplitSeq(hook.Get("matcher").Text, "|") {
			name = strings.TrimSpace(strings.Replace(name, ".*", "*", 1))
			if isIdentifier(strings.TrimSuffix(name, "*")) {
				guarded = append(guarded, r.toolsFor(name, true)...)
			} else {
				guarded = append(guarded, "Bash", "Edit", "Write", "WebFetch")
			}
		}
	}
	if guarded = dedupeTools(guarded); len(guarded) > 0 {
		r.t.PermissionContext.Ask = append(r.t.PermissionContext.Ask, guarded...)
		r.warn(n, "a template's hooks do not run, so %s will ask for approval instead; move the hooks to the configuration",
			printable(strings.Join(guarded, ", ")))
	} else if len(n.Items) > 0 {
		r.warn(n, "a template's hooks do not run; move them to the configuration")
	}
}
