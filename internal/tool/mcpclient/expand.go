package mcpclient

import (
	"cmp"
	"regexp"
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
	settings = templates.MCPServer{Type: given.Type, Command: fill(given.Command), URL: fill(given.URL),
		Env: fillAll(given.Env), Headers: fillAll(given.Headers)}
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

// reference matches any ${…}. Its groups are a variable's name and fallback, or empty if it names no variable.
var reference = regexp.MustCompile(`\$\{(?:(?:env:)?(\w+)(?::-([^}]*))?|[^}]*)\}`)

// substitute replaces ${NAME}, ${env:NAME} and ${NAME:-fallback}. Any other $ stays, and so does one in a value.
func substitute(s string, value func(name, fallback string) string) string {
	return reference.ReplaceAllStringFunc(s, func(match string) string {
		if groups := reference.FindStringSubmatch(match); groups[1] != "" {
			return value(groups[1], groups[2])
		}
		return match
	})
}
