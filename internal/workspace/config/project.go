package config

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/llm"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/catalog"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/trust"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/watch"
)

// readProject reads the layer of the workspace inside fence: its .mcp-subagents/config.yaml, and the IDEs' deny rules.
// It also returns what those files ask to be trusted with.
func (p *process) readProject(files *watch.Files, fence *trust.Fence) (*layer, trust.Request, error) {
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
	l.readIDERules(files, fence, p.home)

	request := trust.Request{Inline: l.agents}
	_, request.Settings = l.narrowed()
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
	_, request, err := c.process.readProject(files, fence)
	return request, err
}

// narrowed returns the settings that l may have without trust, and those that it loses. Its agents are not among
// either: they are narrowed as templates. It lists what stays, so a key that is added later needs trust by default.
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

// dropModelsNotSetUp removes from an untrusted layer the models of providers that the user has not set up.
func (l *layer) dropModelsNotSetUp(users llm.Config, c *Config) (lost []trust.Part) {
	if l.values["MODEL"] == "" && len(l.keys.FallbackModels) == 0 && len(l.keys.Aliases) == 0 {
		return nil
	}
	usable, aliases := llm.New(users, llm.Options{Getenv: c.Getenv, StoredKey: c.StoredKey}).Usable()
	unusable := func(model string) bool {
		return !slices.Contains(usable, llm.ProviderOf(model)) &&
			!slices.ContainsFunc(aliases, func(alias string) bool { return strings.EqualFold(alias, model) })
	}
	for _, alias := range slices.Sorted(maps.Keys(l.keys.Aliases)) {
		if unusable(l.keys.Aliases[alias]) {
			delete(l.keys.Aliases, alias)
			lost = append(lost, trust.Part{File: l.path, Key: "model_aliases." + alias})
		} else {
			aliases = append(aliases, alias)
		}
	}
	if model := l.values["MODEL"]; model != "" && unusable(model) {
		delete(l.values, "MODEL")
		lost = append(lost, trust.Part{File: l.path, Key: "model"})
	}
	if slices.ContainsFunc(l.keys.FallbackModels, unusable) {
		l.keys.FallbackModels = slices.DeleteFunc(l.keys.FallbackModels, unusable)
		lost = append(lost, trust.Part{File: l.path, Key: "fallback_models"})
	}
	return lost
}
