package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/mcpsubagents/mcp-subagents/internal/llm"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/hooks"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/catalog"
	"github.com/mcpsubagents/mcp-subagents/templates"
)

// A layer is what one source of settings says: the flags, the environment, the user's file or the workspace's files.
type layer struct {
	path    string            // of its file, if it has one
	values  map[string]string // the variables that it sets, by name
	origins map[string]string // where each was set, for an error to name
	keys    fileKeys
	agents  []catalog.Entry

	// Only a workspace's layer has these.
	ideRules        []policy.Rule
	ideServers      map[string]templates.MCPServer // those of .mcp.json
	disabledServers []string                       // those of them that Claude Code is told not to use
	notes           []string
}

// fileKeys are the settings that only a file can hold. A nil list is unset.
type fileKeys struct {
	FallbackModels  []string                       `json:"fallback_models,omitzero"`
	Aliases         map[string]string              `json:"model_aliases,omitempty"`
	Providers       map[string]llm.Provider        `json:"providers,omitempty"`
	Models          map[string]llm.ModelInfo       `json:"models,omitempty"`
	RetrySeconds    *float64                       `json:"retry_seconds,omitempty"`
	AutoResume      *bool                          `json:"auto_resume,omitempty"`
	Permissions     permissionKeys                 `json:"permissions,omitzero"`
	Forbid          []policy.Rule                  `json:"forbid,omitempty"`
	Tools           []string                       `json:"tools,omitzero"`
	MCPServers      map[string]templates.MCPServer `json:"mcp_servers,omitempty"`
	Hooks           hooks.Config                   `json:"hooks,omitempty"`
	WebSearch       searchKeys                     `json:"web_search,omitzero"`
	SandboxWritable []string                       `json:"sandbox_writable,omitempty"`
	SandboxNetwork  *bool                          `json:"sandbox_network,omitempty"`
	WorktreeCopy    []string                       `json:"worktree_copy,omitzero"`
	SandboxReadable []string                       `json:"sandbox_readable,omitempty"`
	EnvPass         []string                       `json:"env_pass,omitempty"`
	SandboxMemoryMB int                            `json:"sandbox_memory_mb,omitempty"`
}

type permissionKeys struct {
	Mode               string        `json:"mode,omitempty"`
	Allow              []policy.Rule `json:"allow,omitempty"`
	Ask                []policy.Rule `json:"ask,omitempty"`
	Deny               []policy.Rule `json:"deny,omitempty"`
	WorkingDirectories []string      `json:"working_directories,omitempty"`
}

type searchKeys struct {
	Engine    string `json:"engine,omitempty"`
	URL       string `json:"url,omitempty"`
	APIKeyEnv string `json:"api_key_env,omitempty"`
}

func newLayer(path string) *layer {
	return &layer{path: path, values: map[string]string{}, origins: map[string]string{}}
}

func (l *layer) set(name, value, origin string) {
	if value = cleanValue(value); value != "" {
		l.values[name] = value
		l.origins[name] = origin
	}
}

// resolveVariables checks the variables, also those that another layer will override, and resolves their paths against base.
func (l *layer) resolveVariables(p *process, base string) error {
	for _, name := range slices.Sorted(maps.Keys(l.values)) {
		switch value := l.values[name]; {
		case strings.Contains(value, "${"):
			return fmt.Errorf("%s: it holds a ${…} that nothing filled in: write the value itself", l.origins[name])
		case name == "WORKSPACE" || name == "STATE_DIR" || name == "CONFIG":
			l.values[name] = p.path(base, value)
		case name == "TEMPLATES":
			l.values[name] = strings.Join(p.paths(base, splitAny(value, ",\n"+string(os.PathListSeparator))), "\n")
		}
	}
	_, err := l.parseVariables()
	return err
}

func (l *layer) templateFolders() []string { return splitAny(l.values["TEMPLATES"], "\n") }

func (k fileKeys) models() llm.Config {
	models := llm.Config{Providers: k.Providers, Aliases: k.Aliases, Models: k.Models}
	if k.RetrySeconds != nil {
		// In llm.Config, 0 is the default. Here it is a person's "do not retry".
		models.RetrySeconds = max(*k.RetrySeconds, 0.001)
	}
	return models
}

func (k fileKeys) validate() error {
	return errors.Join(k.models().Validate(), k.Hooks.Validate(), k.WebSearch.validate(),
		validateEnvPass(k.EnvPass), validateReadable(k.SandboxReadable))
}

// validateEnvPass quotes no entry, since a wrong one may hold a variable's value.
func validateEnvPass(names []string) error {
	notInName := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_*.-()", r)
	}
	if i := slices.IndexFunc(names, func(name string) bool { return strings.ContainsFunc(name, notInName) }); i >= 0 {
		return fmt.Errorf("env_pass: entry %d is not a variable's name: write the name alone, such as NPM_TOKEN, "+
			"and set its value where the server is started", i+1)
	}
	return nil
}

// validateReadable refuses what a shell would expand, which would otherwise name a folder that does not exist.
func validateReadable(paths []string) error {
	for _, path := range paths {
		if strings.HasPrefix(path, "$") || strings.Contains(path, "${") || strings.Contains(path, "*") {
			return fmt.Errorf("sandbox_readable: %w", notValid(path, "a file or folder with no variable or *, such as ~/.sdkman"))
		}
	}
	return nil
}

func (s searchKeys) validate() error {
	if s == (searchKeys{}) {
		return nil
	}
	engine, err := oneOf[string]("searxng", "brave")(s.Engine)
	if err != nil {
		return fmt.Errorf("web_search.engine: %w", err)
	}
	if _, err := parseWebURL(s.URL); err != nil && (s.URL != "" || engine == "searxng") {
		return fmt.Errorf("web_search.url: %w", err)
	}
	return nil
}

// apply lays o on top of k. Rules, directories and hooks add up, maps merge by key, and the rest is replaced.
func (k *fileKeys) apply(o fileKeys) {
	k.MCPServers = merged(k.MCPServers, o.MCPServers)
	k.Aliases = merged(k.Aliases, o.Aliases)
	k.Providers = merged(k.Providers, o.Providers)
	k.Models = merged(k.Models, o.Models)
	k.Forbid = append(k.Forbid, o.Forbid...)
	k.Permissions.Allow = append(k.Permissions.Allow, o.Permissions.Allow...)
	k.Permissions.Ask = append(k.Permissions.Ask, o.Permissions.Ask...)
	k.Permissions.Deny = append(k.Permissions.Deny, o.Permissions.Deny...)
	k.Permissions.WorkingDirectories = append(k.Permissions.WorkingDirectories, o.Permissions.WorkingDirectories...)
	k.SandboxWritable = append(k.SandboxWritable, o.SandboxWritable...)
	k.SandboxReadable = append(k.SandboxReadable, o.SandboxReadable...)
	k.EnvPass = append(k.EnvPass, o.EnvPass...)
	for event, list := range o.Hooks {
		k.Hooks[event] = slices.Concat(k.Hooks[event], list)
	}
	k.RetrySeconds = cmp.Or(o.RetrySeconds, k.RetrySeconds)
	k.AutoResume = cmp.Or(o.AutoResume, k.AutoResume)
	k.SandboxMemoryMB = cmp.Or(o.SandboxMemoryMB, k.SandboxMemoryMB)
	k.SandboxNetwork = cmp.Or(o.SandboxNetwork, k.SandboxNetwork)
	replace(&k.FallbackModels, o.FallbackModels, o.FallbackModels != nil)
	replace(&k.Tools, o.Tools, len(o.Tools) > 0)
	replace(&k.WebSearch, o.WebSearch, o.WebSearch.Engine != "")
	replace(&k.WorktreeCopy, o.WorktreeCopy, o.WorktreeCopy != nil)
}

func replace[T any](target *T, value T, set bool) {
	if set {
		*target = value
	}
}

// merged returns a new map of both. Names match in any case, and over wins.
func merged[M ~map[string]V, V any](under, over M) M {
	all := M{}
	maps.Copy(all, under)
	for name := range over {
		maps.DeleteFunc(all, func(other string, _ V) bool { return strings.EqualFold(name, other) })
	}
	maps.Copy(all, over)
	return all
}

// merge returns a new layer of the keys' defaults, the given files and p.overrides. A later one wins.
func (p *process) merge(files ...*layer) *layer {
	all := newLayer("")
	all.keys = fileKeys{Hooks: hooks.Config{}, WorktreeCopy: []string{"node_modules", ".venv"}}
	for _, l := range files {
		maps.Copy(all.values, l.values)
		all.keys.apply(l.keys)
	}
	maps.Copy(all.values, p.overrides)
	return all
}
