package config

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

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

// readFile reads a configuration file, which need not exist. Its variables' paths start at base.
func (p *process) readFile(files *watch.Files, path, base string) (*layer, error) {
	l := newLayer(path)
	source, err := readText(files, path)
	if watch.Missing(err) {
		return l, nil
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if err := l.parse(source); err != nil {
		return nil, fmt.Errorf("%s:%w", path, err)
	}
	if err := l.keys.validate(); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return l, l.finish(p, base)
}

func (l *layer) parse(source string) error {
	root, err := parseYAML(source)
	if err != nil {
		return err
	}
	if root.kind != mapNode && root.kind != nullNode {
		return root.errorf("expected keys with their values, such as model: anthropic")
	}
	known := []string{"agents", "mcp_servers", "strict_agent_validation"}
	for _, v := range Variables() {
		if v.Name != "CONFIG" {
			known = append(known, v.Key())
		}
	}
	for _, n := range root.children {
		if err := l.parseKey(n, known); err != nil {
			return err
		}
	}
	return nil
}

func (l *layer) parseKey(n node, known []string) (err error) {
	switch name := n.name(); {
	case name == "agents":
		return l.parseAgents(n)
	case name == "mcp_servers":
		return l.parseServers(n)
	case name == "strict_agent_validation":
		return l.parseVariable("STRICT", n)
	case slices.Contains(known, name):
		return l.parseVariable(strings.ToUpper(name), n)
	}
	if err := n.decodeField(reflect.ValueOf(&l.keys).Elem(), known); err != nil {
		return err
	}
	// permissions.mode is the variable MODE under another name.
	mode := node{kind: scalarNode, line: n.line, path: "permissions.mode", text: l.keys.Permissions.Mode}
	l.keys.Permissions.Mode = ""
	return l.parseVariable("MODE", mode)
}

// parseVariable takes a list, and for tokens a mapping, as the text that the environment would hold.
func (l *layer) parseVariable(name string, n node) error {
	items := []string{n.text}
	for _, item := range n.children {
		if item.kind == listNode || name != "TOKENS" && (name != "TEMPLATES" || n.kind == mapNode) {
			return n.errorf("expected one value")
		}
		for _, pair := range append(item.children, item) {
			if !pair.unset() && pair.kind == scalarNode {
				items = append(items, strings.TrimPrefix(pair.key+":"+pair.text, ":"))
			}
		}
	}
	value := pasted(strings.Join(items, "\n"))
	if earlier, set := l.values[name]; set && value != "" && !strings.EqualFold(earlier, value) {
		return n.errorf("the file sets %s twice: keep one", strings.ToLower(name))
	}
	l.set(name, value, fmt.Sprintf("%s:%d: %s", l.path, n.line, n.path))
	return nil
}

func (l *layer) parseAgents(agents node) error {
	if !agents.unset() && agents.kind != mapNode && (agents.kind != listNode || len(agents.children) > 0) {
		return agents.errorf("expected a template under each name")
	}
	for _, agent := range agents.children {
		if agent.kind != mapNode && agent.kind != nullNode {
			return agent.errorf("expected keys with their values, such as description and tools")
		}
		if err := (templates.Template{Type: agent.key}).Validate(); err != nil || agent.key == "" {
			return agent.errorf("a template's name has only letters, digits, -, _ and .")
		}
		fields := []node{{kind: scalarNode, key: "type", text: agent.key, quoted: true}}
		for _, field := range agent.children {
			if field.name() != "type" && field.name() != "name" {
				fields = append(fields, field)
			} else if !field.unset() && strings.TrimSpace(field.text) != agent.key {
				return field.errorf("%q must match its key, %q: remove it, or make them the same", text.Shorten(field.text, 64), agent.key)
			}
		}
		t, warnings, err := parseTemplate(fields)
		if err != nil {
			return err
		}
		l.agents = append(l.agents, catalog.Entry{Template: t, Source: l.path, Warnings: warnings})
	}
	return nil
}

// parseServers reads mcp_servers as a template's are read.
func (l *layer) parseServers(servers node) error {
	description := node{kind: scalarNode, key: "description", text: "servers", quoted: true}
	t, warnings, err := parseTemplate([]node{description, servers})
	if err == nil && len(warnings) > 0 {
		err = servers.errorf("%s", warnings[0])
	}
	l.servers = t.MCPServers
	return err
}

func parseTemplate(fields []node) (templates.Template, []string, error) {
	const name = "config.json"
	t, warnings, err := templates.Parse(name, node{kind: mapNode, children: fields}.appendJSON(nil, new(1)))
	if err != nil {
		// What is left, "line: cause", holds for the configuration file too.
		return t, nil, errors.New(strings.TrimPrefix(err.Error(), name+":"))
	}
	return t, warnings, nil
}
