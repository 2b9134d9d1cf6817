package templates

import (
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/document"
)

// copilot is GitHub Copilot's format, on GitHub and in VS Code: NAME.agent.md in .github/agents.
var copilot = &format{
	paths: []string{"/.github/agents/", "/.copilot/agents/", ".agent.md", ".chatmode.md"},
	markerKeys: []string{"handoffs", "target", "infer", "mcp-servers", "argument-hint",
		"user-invocable", "disable-model-invocation"},
	tools: copilotTools,
	toolSets: []string{"read", "edit", "search", "execute", "web", "agent", "vscode",
		"runcommands", "runtasks", "runnotebooks", "new"},
	emptyMeansNone: true,
	finish:         (*reader).finishCopilot,
	keys: map[string]readFunc{
		"agents": func(r *reader, n *document.Node) { r.deferred = append(r.deferred, func() { r.copilotAgents(n) }) },
	},
	ignoredKeys: []string{"handoffs", "target", "infer", "argumenthint", "userinvocable", "userinvokable", "disablemodelinvocation"},
}

var copilotTools = toolTable{
	"read": {"Read"}, "view": {"Read"}, "readfile": {"Read"}, "viewimage": {"Read"},
	"edit": {"Edit", "Write"}, "editfiles": {"Edit", "Write"},
	"create": {"Write"}, "createfile": {"Write"},
	"textsearch": {"Grep"}, "usages": {"Grep"},
	"filesearch": {"Glob"}, "listdirectory": {"Glob"}, "findtestfiles": {"Glob"},
	"execute": {"Bash"}, "shell": {"Bash"}, "runcommands": {"Bash"}, "runinterminal": {"Bash"},
	"terminalcommand": {"Bash"}, "createandruntask": {"Bash"}, "runtasks": {"Bash"},
	"agent": {"AgentCreate"}, "custom-agent": {"AgentCreate"}, "runsubagent": {"AgentCreate"},
	"todo": taskTools(), "todos": taskTools(),
	"editnotebook": {"Edit(**/*.ipynb)"},
	"search":       {"Grep", "Glob"},
	"codebase":     {"Read", "Grep", "Glob"}, // it shows the model whole files
	"web":          {"WebFetch", "WebSearch"},
	"fetch":        {"WebFetch"},

	"problems": {}, "changes": {}, "searchresults": {}, "testfailure": {}, "runtests": {}, "runtask": {},
	"gettaskoutput": {}, "getterminaloutput": {}, "terminallastcommand": {}, "terminalselection": {}, "githubrepo": {},
	"opensimplebrowser": {}, "extensions": {}, "vscode": {}, "vscodeapi": {}, "new": {}, "runnotebooks": {},
	"readcelloutput": {}, "createdirectory": {}, "think": {}, "browser": {},
}

// copilotMCPTool reads SERVER/TOOL and SERVER/*.
func copilotMCPTool(name string) string {
	at := strings.LastIndex(name, "/")
	if at <= 0 {
		return ""
	}
	return mcpTool(name[:at], name[at+1:])
}

// copilotAgents lets the worker create only the listed agents. It runs after the tool list has been read.
func (r *reader) copilotAgents(n *document.Node) {
	if n.Kind == document.Map {
		r.fail(n, "this file is an index of agents and no template; give each template a file of its own")
		return
	}
	types := r.names(n)
	switch {
	case slices.Contains(types, "*"):
		return
	case len(types) == 0:
		r.disallow("AgentCreate")
		return
	case len(r.t.Tools) == 0:
		r.t.Tools = []string{"*"}
	}
	if !slices.Contains(r.t.Tools, "AgentCreate") && !slices.Contains(r.t.Tools, "*") {
		return
	}
	r.t.Tools = slices.DeleteFunc(r.t.Tools, func(tool string) bool { return tool == "AgentCreate" })
	for _, typ := range types {
		r.t.Tools = append(r.t.Tools, r.rule(n, "AgentCreate", typ))
	}
}

func (r *reader) finishCopilot() {
	r.t.Model = copilotModel(r.t.Model)
	for i, model := range r.t.FallbackModels {
		r.t.FallbackModels[i] = copilotModel(model)
	}
	// Our Edit works only on a file that has been read, and Grep shows the same text anyway.
	if slices.Contains(r.t.Tools, "Edit") && slices.Contains(r.t.Tools, "Grep") {
		r.t.Tools = dedupeTools(append(r.t.Tools, "Read"))
	}
	// If the tool list names some tools of the file's own MCP server, the server offers only those.
	for alias, server := range r.t.MCPServers {
		if at := slices.Index(r.t.Tools, alias); at >= 0 {
			r.t.Tools[at] = mcpTool(alias, "*")
		}
		var picked []string
		for _, tool := range r.t.Tools {
			if name, ok := strings.CutPrefix(tool, mcpTool(alias, "")); ok {
				picked = append(picked, name)
			}
		}
		if len(picked) > 0 && !slices.Contains(r.t.Tools, mcpTool(alias, "*")) {
			server.limitTools(picked)
			r.t.MCPServers[alias] = server
		}
	}
}

// copilotModel turns a name from the model picker, "Claude Sonnet 4.5 (copilot)", into claude-sonnet-4.5.
func copilotModel(name string) string {
	if strings.Contains(name, "/") {
		return name
	}
	name, _, _ = strings.Cut(name, "(")
	name, _, _ = strings.Cut(name, "|")
	return strings.ToLower(strings.Join(strings.Fields(name), "-"))
}
