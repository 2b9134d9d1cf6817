package config

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/catalog"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/plugins"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/trust"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/watch"
)

// readProject reads the layer of the workspace inside fence: its .mcp-subagents/config.yaml, and the IDEs' deny rules
// and MCP servers. It also returns what those files ask to be trusted with.
func (c *Config) readProject(files *watch.Files, fence *trust.Fence) (*layer, trust.Request, error) {
	p := c.process
	l := newLayer(filepath.Join(fence.Root, ".mcp-subagents", "config.yaml"))
	if fence.Readable(files, l.path) {
		if err := l.read(p, files, fence.Root); err != nil {
			return nil, trust.Request{}, err
		}
	}
	if origin, set := l.origins["WORKSPACE"]; set {
		delete(l.values, "WORKSPACE")
		l.notes = append(l.notes, origin+" is ignored: a workspace's own file cannot name another.")
	}
	l.readIDERules(files, fence, filepath.Join(p.home, ".claude"), c.ClaudeDir())

	request := trust.Request{Inline: l.agents, Settings: l.choices(), Bounds: c.bounds, Home: p.home}
	request.IDE = l.readMCPJSON(files, fence)
	_, request.Parts = l.narrowed()
	enabled, _ := plugins.Enabled(files, c.ClaudeDir(), fence.Root) // The catalog reports what is wrong with them.
	for _, plugin := range enabled {
		if plugin.EnabledBy != "" {
			request.IDE = append(request.IDE, trust.Part{File: plugin.EnabledBy, Key: plugin.Key(), Value: "true"})
		}
	}
	if p.overrides["TEMPLATES"] == "" {
		request.Named = l.templateFolders()
	}
	if fence.Root != p.home { // In the home directory these folders are the user's own.
		request.Usual = catalog.WorkspaceFolders(fence.Root)
	}
	return l, request, nil
}

// TrustRequest reads what the settings of the workspace inside fence ask to be trusted with. It is a [trust.ReadFunc].
func (c *Config) TrustRequest(files *watch.Files, fence *trust.Fence) (trust.Request, error) {
	if err := isFolder(fence.Root); err != nil {
		return trust.Request{}, err
	}
	_, request, err := c.readProject(files, fence)
	return request, err
}

// narrowed returns the settings that l may have without trust, and those that it loses. Its agents are not among
// either: they are narrowed as templates. It lists what stays, so a key that is added later needs trust by default.
// The models and tools that stay are then held to the user's bounds.
func (l *layer) narrowed() (kept *layer, lost []trust.Part) {
	kept = newLayer(l.path)
	rest := l.keys
	kept.keys.FallbackModels = take(&rest.FallbackModels)
	kept.keys.Aliases = take(&rest.Aliases)
	kept.keys.Tools = take(&rest.Tools)
	kept.keys.Forbid = take(&rest.Forbid)
	kept.keys.Permissions.Ask = take(&rest.Permissions.Ask)
	kept.keys.Permissions.Deny = take(&rest.Permissions.Deny)
	for _, name := range slices.Sorted(maps.Keys(l.values)) {
		value := l.values[name]
		if mode, _ := policy.ParseMode(value); name == "MODEL" || (name == "MODE" && mode == policy.Explore) {
			kept.values[name] = value
		} else {
			lost = append(lost, trust.Part{File: l.path, Key: strings.ToLower(name), Value: value})
		}
	}
	// Stored grants hold a digest of these keys as JSON, so a change to their form withdraws them.
	return kept, append(lost, trust.Lost(l.path, rest, nil)...)
}

// take returns the value at from, and leaves the zero value there.
func take[T any](from *T) T {
	value := *from
	*from = *new(T)
	return value
}
