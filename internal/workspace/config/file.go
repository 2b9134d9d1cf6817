package config

import (
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/document"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/catalog"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/watch"
	"github.com/mcpsubagents/mcp-subagents/templates"
)

func readText(files *watch.Files, path string) (string, error) {
	data, err := files.Read(path)
	if err != nil {
		return "", err
	}
	return text.Decode(data)
}

// read fills l from the configuration file at l.path, which need not exist. Relative paths in it start at base.
func (l *layer) read(p *process, files *watch.Files, base string) error {
	source, err := readText(files, l.path)
	if watch.Missing(err) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("%s: %w", l.path, err)
	}
	if err := l.parse(source); err != nil {
		return fmt.Errorf("%s:%w", l.path, err)
	}
	if err := l.keys.validate(); err != nil {
		return fmt.Errorf("%s: %w", l.path, err)
	}
	l.resolveCommands(p, base)
	return l.resolveVariables(p, base)
}

// resolveCommands makes the paths in agent CLIs' command lines absolute, since those run in an empty folder. Links stay,
// because a program may act on the name that it is started by.
func (l *layer) resolveCommands(p *process, base string) {
	for name, provider := range l.keys.Providers {
		if provider.Command = strings.TrimSpace(provider.Command); strings.Contains(filepath.ToSlash(provider.Command), "/") {
			provider.Command = p.absolute(base, provider.Command)
		}
		for i, argument := range provider.Args {
			if first, _, more := strings.Cut(filepath.ToSlash(argument), "/"); more && slices.Contains([]string{"~", ".", ".."}, first) {
				provider.Args[i] = p.absolute(base, argument)
			}
		}
		l.keys.Providers[name] = provider
	}
}

func (l *layer) parse(source string) error {
	root, err := parseYAML(source)
	if err != nil {
		return err
	}
	if root.Kind != document.Map && root.Kind != document.Null {
		return root.errorf("expected keys with their values, such as model: anthropic")
	}
	known := []string{"agents", "strict_agent_validation"}
	for _, v := range Variables() {
		if v.Name != "CONFIG" {
			known = append(known, v.Key())
		}
	}
	for _, f := range root.children() {
		if err := l.parseKey(f, known); err != nil {
			return err
		}
	}
	return nil
}

func (l *layer) parseKey(f field, known []string) error {
	switch name := f.name(); {
	case name == "agents":
		return l.parseAgents(f)
	case name == "mcp_servers":
		return l.parseServers(f)
	case name == "strict_agent_validation":
		return l.parseVariable("STRICT", f)
	case slices.Contains(known, name):
		return l.parseVariable(strings.ToUpper(name), f)
	}
	if err := f.decodeField(reflect.ValueOf(&l.keys).Elem(), known); err != nil {
		return err
	}
	// permissions.mode is the variable MODE under another name.
	mode := &document.Node{Kind: document.String, Line: f.Line, Text: take(&l.keys.Permissions.Mode)}
	return l.parseVariable("MODE", field{mode, "permissions.mode"})
}

// parseVariable sets a variable to the text that the environment would hold. templates may also be a list, and tokens
// a map by user, or a list of such maps and of user:token.
func (l *layer) parseVariable(name string, f field) error {
	items := []string{f.Text}
	takesMany := name == "TOKENS" || (name == "TEMPLATES" && f.Kind == document.List)
	for _, item := range f.children() {
		switch {
		case !takesMany || item.Kind == document.List:
			return f.errorf("expected one value")
		case item.Kind == document.Map:
			for _, pair := range item.children() {
				items = appendPair(items, pair.Key, pair)
			}
		case f.Kind == document.Map:
			items = appendPair(items, item.Key, item)
		default:
			items = appendPair(items, "", item)
		}
	}
	value := cleanValue(strings.Join(items, "\n"))
	if earlier, set := l.values[name]; set && value != "" && !strings.EqualFold(earlier, value) {
		return f.errorf("the file sets %s twice: keep one", strings.ToLower(name))
	}
	l.set(name, value, fmt.Sprintf("%s:%d: %s", l.path, f.Line, f.path))
	return nil
}

// appendPair appends key:value, or with no key the value alone, if the value is a scalar that is set.
func appendPair(items []string, key string, value field) []string {
	if value.unset() || value.IsCollection() {
		return items
	}
	return append(items, strings.TrimPrefix(key+":"+value.Text, ":"))
}

func (l *layer) parseAgents(agents field) error {
	if !agents.unset() && agents.Kind != document.Map && (agents.Kind != document.List || len(agents.Items) > 0) {
		return agents.errorf("expected a template under each name")
	}
	for _, agent := range agents.children() {
		if agent.Kind != document.Map && agent.Kind != document.Null {
			return agent.errorf("expected keys with their values, such as description and tools")
		}
		if err := (templates.Template{Type: agent.Key}).Validate(); err != nil || agent.Key == "" {
			return agent.errorf("a template's name has only letters, digits, -, _ and .")
		}
		entries := []*document.Node{{Kind: document.String, Key: "type", Text: agent.Key}}
		for _, f := range agent.children() {
			if f.name() != "type" && f.name() != "name" {
				entries = append(entries, f.Node)
			} else if !f.unset() && strings.TrimSpace(f.Text) != agent.Key {
				return f.errorf("%q must match its key, %q: remove it, or make them the same", text.Shorten(f.Text, 64), agent.Key)
			}
		}
		t, warnings, err := parseTemplate(entries...)
		if err != nil {
			return err
		}
		l.agents = append(l.agents, catalog.Entry{Template: t, Source: l.path, Warnings: warnings})
	}
	return nil
}

// parseServers reads mcp_servers as a template's are read.
func (l *layer) parseServers(servers field) error {
	t, warnings, err := parseTemplate(servers.Node)
	if err == nil && len(warnings) > 0 {
		err = servers.errorf("%s", warnings[0])
	}
	l.keys.MCPServers = t.MCPServers
	return err
}

// parseTemplate reads entries of the configuration file as a template. Package templates is public and takes only
// files, so they are given to it as one.
func parseTemplate(entries ...*document.Node) (templates.Template, []string, error) {
	root := document.Node{Kind: document.Map, Items: entries}
	t, warnings, err := templates.Parse("config.json", root.Excerpt())
	if err != nil {
		return t, nil, errors.Unwrap(err) // Without the file's name, "line: cause" holds for the configuration file.
	}
	return t, warnings, nil
}
