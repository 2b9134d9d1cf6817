package templates

import (
	"regexp"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/document"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
)

// mcpServers reads a map by alias, or Claude Code's list of such maps and of configured servers' names.
func (r *reader) mcpServers(n *document.Node) {
	for _, item := range items(n) {
		if item.Kind != document.Map {
			r.sharedServers(item)
			continue
		}
		for _, server := range item.Items {
			if server.Kind == document.Map || (server.Kind == document.Null && r.keyReader(server.Name()) == nil) {
				r.mcpServer(server)
			} else {
				r.stray(item, server)
			}
		}
	}
}

// sharedServers adds servers of the configuration to the tools, unless the file lists its tools by name.
func (r *reader) sharedServers(n *document.Node) {
	r.deferred = append(r.deferred, func() {
		for _, alias := range r.names(n) {
			if len(r.t.Tools) == 0 {
				r.t.Tools = []string{"*"}
			}
			if r.t.Tools[0] == "*" {
				r.t.Tools = append(r.t.Tools, mcpTool(alias, "*"))
			}
		}
	})
}

func (r *reader) mcpServer(parent *document.Node) {
	var s MCPServer
	enabled := true
	r.fields(parent, fieldTable{
		"type transport":                  func(n *document.Node) { s.Type = serverType(r.choice(n)) },
		"args":                            func(n *document.Node) { s.Args = append(s.Args, r.texts(n)...) },
		"env environment":                 func(n *document.Node) { s.Env = r.addTexts(s.Env, n) },
		"url":                             func(n *document.Node) { s.URL = r.word(n) },
		"headers httpheaders":             func(n *document.Node) { s.Headers = r.addTexts(s.Headers, n) },
		"enabled":                         func(n *document.Node) { enabled = r.flag(n) },
		"disabled":                        func(n *document.Node) { enabled = !r.flag(n) },
		"tools includetools enabledtools": func(n *document.Node) { s.limitTools(r.names(n)) },
		"excludetools disabledtools":      func(n *document.Node) { s.ExcludeTools = append(s.ExcludeTools, r.names(n)...) },
		"command": func(n *document.Node) {
			if words := r.texts(n); len(words) > 0 {
				s.Command = words[0]
				s.Args = slices.Concat(words[1:], s.Args)
			}
		},
		"httpurl": func(n *document.Node) {
			s.Type = "http"
			s.URL = r.word(n)
		},
		// With these three, Codex takes a server's secrets from the environment.
		"bearertokenenvvar": func(n *document.Node) { s.Headers = setEntry(s.Headers, "Authorization", "Bearer ${"+r.word(n)+"}") },
		"envhttpheaders": func(n *document.Node) {
			for header, variable := range r.addTexts(nil, n) {
				s.Headers = setEntry(s.Headers, header, "${"+variable+"}")
			}
		},
		"envvars": func(n *document.Node) {
			for _, variable := range r.names(n) {
				s.Env = setEntry(s.Env, variable, "${"+variable+"}")
			}
		},
	}, "description", "timeout", "trust", "startuptimeoutsec", "startuptimeoutms", "tooltimeoutsec", "required")
	if !enabled {
		r.disallow(mcpTool(parent.Key, "*"))
		return
	}
	r.check(parent, s.validate())
	if len(r.formats) > 0 {
		s.translateVariables()
	}
	r.t.MCPServers = setEntry(r.t.MCPServers, parent.Key, s)
}

func serverType(name string) string {
	switch document.Fold(name) {
	case "local":
		return "stdio"
	case "streamablehttp":
		return "http"
	case "remote":
		return ""
	}
	return name
}

// translateVariables writes other tools' references to the environment as ${NAME}: Copilot's
// ${{ secrets.NAME }} and bare COPILOT_MCP_NAME, VS Code's ${env:NAME}, opencode's {env:NAME}, and $NAME.
func (s *MCPServer) translateVariables() {
	reference := regexp.MustCompile(`\$\{\{\s*(?:secrets|vars?)\.(\w+)\s*\}\}|\$?\{env:(\w+)\}|^(COPILOT_MCP_\w+)$|\$([A-Z_][A-Z0-9_]+)\b`)
	translate := func(value string) string {
		value = strings.ReplaceAll(value, "${{ github.workspace }}", "${workspaceFolder}")
		return reference.ReplaceAllString(value, "$${${1}${2}${3}${4}}")
	}
	s.URL = translate(s.URL)
	for i, arg := range s.Args {
		if strings.ContainsAny(arg, "${") { // a bare name is one to pass on, as in docker run -e NAME
			s.Args[i] = translate(arg)
		}
	}
	for _, values := range []map[string]string{s.Env, s.Headers} {
		for key, value := range values {
			values[key] = translate(value)
		}
	}
}

// limitTools narrows the tools that the server may offer.
func (s *MCPServer) limitTools(tools []string) {
	if slices.Contains(tools, "*") {
		return
	}
	kept := []string{}
	for _, tool := range tools {
		if s.Tools == nil || slices.ContainsFunc(s.Tools, func(earlier string) bool { return policy.MatchesTool(earlier, tool) }) {
			kept = append(kept, tool)
		}
	}
	s.Tools = kept
}
