package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/document"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/trust"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/watch"
	"github.com/mcpsubagents/mcp-subagents/templates"
)

// mcpJSON is Claude Code's file of a project's MCP servers.
const mcpJSON = ".mcp.json"

// readMCPJSON sets l.ideServers to the servers in the workspace's .mcp.json, other than this one, and returns the parts
// to trust. What cannot be read becomes a note.
func (l *layer) readMCPJSON(files *watch.Files, fence *trust.Fence) (parts []trust.Part) {
	path := filepath.Join(fence.Root, mcpJSON)
	if !fence.Readable(files, path) {
		return nil
	}
	content, err := readText(files, path)
	if err == nil {
		l.ideServers, err = parseMCPJSON(content)
	}
	if err != nil {
		l.notes = append(l.notes, fmt.Sprintf("Not all of %s could be read for workers: %s", mcpJSON, text.Line(err.Error(), 400)))
	}
	for _, alias := range slices.Sorted(maps.Keys(l.ideServers)) {
		settings, _ := json.Marshal(l.ideServers[alias]) // It is plain data.
		parts = append(parts, trust.ServerPart(path, alias, string(settings)))
	}
	return parts
}

// parseMCPJSON returns the servers that can be read, and an error for the others. Keys that only an IDE knows are passed over.
func parseMCPJSON(content string) (map[string]templates.MCPServer, error) {
	if strings.TrimSpace(content) == "" {
		return nil, nil
	}
	root, err := document.ParseJSON(content, document.Large())
	if wrong, ok := errors.AsType[*document.Error](err); ok { // Its cause may quote the file, which may hold secrets.
		return nil, fmt.Errorf("line %d is not valid JSON", wrong.Line)
	}
	if err != nil {
		return nil, err
	}
	listed := root.Get("mcpservers")
	if root.Kind != document.Map || (listed.Kind != document.Map && listed.Kind != document.Null) {
		return nil, errors.New(`expected {"mcpServers": {"NAME": {…}}}`)
	}
	servers := map[string]templates.MCPServer{}
	var errs []error
	for _, entry := range listed.Items {
		entry.Key = serverAlias(entry.Key)
		if strings.EqualFold(entry.Key, appName) {
			continue
		}
		if entry.Kind != document.Map {
			errs = append(errs, fmt.Errorf("line %d: %s needs a command or a url", entry.Line, entry.Key))
			continue
		}
		t, _, err := parseTemplate(&document.Node{Kind: document.Map, Key: "mcp_servers", Line: entry.Line, Items: []*document.Node{entry}})
		if err != nil {
			errs = append(errs, fmt.Errorf("line %w", err))
		} else if server, enabled := t.MCPServers[entry.Key]; enabled && !startsThisProgram(server) {
			servers[entry.Key] = server
		}
	}
	return servers, errors.Join(errs...)
}

var (
	notInAlias = text.Regexp(`[^A-Za-z0-9_-]`)
	// launcherWord matches what may come before a program's name: another that starts it, a flag, or a variable.
	launcherWord = text.Regexp(`(?i)^(-.*|/c|\w+=.*|(.*[/\\])?(env|(ba|z|da)?sh|exec|cmd|wsl|npx|go|docker|podman|run|tool)(\.exe)?)$`)
	// thisProgram matches its name at the end of a path, a package, an image or a variable's default.
	thisProgram = text.Regexp(`(?i)(^|[/\\"']|:-)` + appName + `(\.exe)?([@:][^/\\]*)?[}"']*$`)
)

// serverAlias returns a server's name as Claude Code spells it in the names of its tools.
func serverAlias(name string) string { return notInAlias().ReplaceAllString(name, "_") }

// startsThisProgram reports whether a server's command is plainly this program. Behind a script or a URL, it is known only
// by its answer: see Config.IDEServers.
func startsThisProgram(server templates.MCPServer) bool {
	if thisProgram().MatchString(server.Command) {
		return true
	}
	words := append([]string{server.Command}, strings.Fields(strings.Join(server.Args, " "))...)
	program := slices.IndexFunc(words, func(word string) bool { return !launcherWord().MatchString(word) })
	return program >= 0 && thisProgram().MatchString(words[program])
}

// addIDEServers adds the approved servers of .mcp.json, except those that are disabled or that the configuration defines.
func (c *Config) addIDEServers(project *layer) {
	if !c.Trust.IDEApproved {
		return
	}
	for _, alias := range slices.Sorted(maps.Keys(project.ideServers)) {
		taken := slices.AppendSeq(slices.Clone(project.disabledServers), maps.Keys(c.MCPServers))
		if !slices.ContainsFunc(taken, func(name string) bool { return strings.EqualFold(serverAlias(name), alias) }) {
			c.MCPServers[alias] = project.ideServers[alias]
			c.IDEServers = append(c.IDEServers, alias)
		}
	}
}

// disabledServers returns the servers of .mcp.json that a Claude Code settings file turns off.
func disabledServers(content string) (names []string) {
	root, err := document.ParseJSON(content, document.Large())
	if err != nil {
		return nil // claudeRules reports it.
	}
	for _, item := range root.Get("disabledmcpjsonservers").Items {
		names = append(names, item.Text)
	}
	return names
}
