package mcpclient

import (
	"cmp"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/secret"
	"github.com/mcpsubagents/mcp-subagents/templates"
)

// expand fills in the variables in a server's settings, and returns the names of those that have no value.
func (p *Pool) expand(given templates.MCPServer, dir string) (settings templates.MCPServer, unset []string) {
	fill := func(s string) string {
		return substitute(s, func(name, fallback string) string {
			if name == "workspaceFolder" {
				return dir
			}
			value := p.getenv(name)
			if secret.IsName(name) {
				p.secrets.Add(value)
			}
			if value = cmp.Or(value, fallback); value == "" {
				unset = append(unset, name)
			}
			return value
		})
	}
	fillAll := func(values map[string]string) map[string]string {
		filled := map[string]string{}
		for name, value := range values {
			filled[name] = fill(value)
		}
		return filled
	}
	settings = templates.MCPServer{Type: given.Type, Command: fill(given.Command), URL: fill(given.URL), Env: fillAll(given.Env), Headers: fillAll(given.Headers)}
	for _, arg := range given.Args {
		settings.Args = append(settings.Args, fill(arg))
	}
	for name, value := range settings.Headers {
		if secret.IsName(name) {
			p.secrets.Add(value[strings.LastIndexByte(value, ' ')+1:]) // without a scheme such as Bearer
		}
	}
	slices.Sort(unset)
	return settings, slices.Compact(unset)
}

const variableCharacters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

// substitute replaces ${NAME}, ${env:NAME} and ${NAME:-fallback}. Any other $ stays, and so does one in a value.
func substitute(s string, value func(name, fallback string) string) string {
	var out strings.Builder
	for {
		before, rest, _ := strings.Cut(s, "${")
		inside, after, closed := strings.Cut(rest, "}")
		if !closed {
			return out.String() + s
		}
		out.WriteString(before)
		name, fallback, _ := strings.Cut(strings.TrimPrefix(inside, "env:"), ":-")
		if name != "" && strings.Trim(name, variableCharacters) == "" {
			out.WriteString(value(name, fallback))
		} else {
			out.WriteString("${" + inside + "}")
		}
		s = after
	}
}
