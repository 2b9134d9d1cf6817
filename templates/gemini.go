package templates

import (
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/document"
)

// gemini is Gemini CLI's format: Markdown in .gemini/agents.
var gemini = &format{
	paths:          []string{"/.gemini/agents/"},
	markerKeys:     []string{"kind", "timeout_mins"},
	tools:          geminiTools,
	emptyMeansNone: true,
	keys: map[string]readFunc{
		"kind": func(r *reader, n *document.Node) {
			if r.choice(n) == "remote" {
				r.fail(n, "a remote agent runs elsewhere and cannot be a template; only local ones can")
			}
		},
		"policy": func(r *reader, n *document.Node) {
			r.fail(n, "Gemini CLI's policies cannot be translated; write them as rules under permission_context")
		},
	},
	ignoredKeys: []string{"displayname", "timeoutmins"},
}

var geminiTools = toolTable{
	"read_file": {"Read"}, "read_many_files": {"Read"},
	"grep_search": {"Grep"}, "search_file_content": {"Grep"},
	"run_shell_command": {"Bash"}, "shelltool": {"Bash"},
	"tracker_list_tasks": {"TaskList"}, "tracker_visualize": {"TaskList"},
	"tracker_update_task": {"TaskUpdate"}, "tracker_add_dependency": {"TaskUpdate"},
	"tracker_create_task": {"TaskCreate"},
	"tracker_get_task":    {"TaskGet"},
	"write_todos":         taskTools(),
	"write_file":          {"Write"},
	"replace":             {"Edit"},
	"list_directory":      {"Glob"},
	"web_fetch":           {"WebFetch"},
	"google_web_search":   {"WebSearch"},
	"activate_skill":      {"Skill"},
	// The Memory tool comes with the key memory, and never from a tool list.
	"save_memory": {}, "ask_user": {}, "get_internal_docs": {}, "enter_plan_mode": {}, "exit_plan_mode": {},
	"complete_task": {}, "update_topic": {},
}

// geminiMCPTool reads mcp_SERVER_TOOL, mcp_SERVER_* and mcp_*. A server's name has no underscore there.
func geminiMCPTool(name string) string {
	rest, ok := strings.CutPrefix(name, "mcp_")
	if !ok || rest == "" || rest[0] == '_' {
		return ""
	}
	if alias, tool, ok := strings.Cut(rest, "_"); ok {
		return mcpTool(alias, tool)
	}
	return mcpTool(rest, "*")
}

// geminiContent turns the git of run_shell_command(git) into git:*, because Gemini CLI reads it as a prefix.
func geminiContent(tool, content string) string {
	tool = strings.ToLower(tool)
	if (tool == "run_shell_command" || tool == "shelltool") && !strings.Contains(content, "*") {
		return strings.TrimSpace(content) + ":*"
	}
	return content
}
