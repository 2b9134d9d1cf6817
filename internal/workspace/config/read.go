package config

import (
	"cmp"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/watch"
)

// read gathers the settings of a workspace, or with "" of the process's own. started is nil at the start.
func (p *process) read(workspace string, started *Config) (c *Config, err error) {
	c = &Config{process: p, files: new(watch.Files), Home: p.home, DataDir: p.userDir("DATA"), CacheDir: p.userDir("CACHE")}
	if c.user, err = p.readUserFile(c.files); err != nil {
		return nil, err
	}
	own := stack(c.user, p.fromEnv, p.flagged)
	if workspace == "" {
		if workspace, err = p.workspace(own.values["WORKSPACE"]); err != nil {
			return nil, err
		}
	}
	c.Workspace, c.NoWorkspace = workspace, workspace == p.scratch()
	// A workspace has no say in where its own trust is looked up, or in where the keys are.
	c.ownState = cmp.Or(own.values["STATE_DIR"], p.userDir("STATE"))
	if c.keys, err = readKeys(c.files, c.ownState); err != nil {
		return nil, err
	}
	if c.site, err = p.openSite(c.files, c.ownState, workspace); err != nil {
		return nil, err
	}
	c.notes = slices.Concat(p.notes, c.site.notes)
	local := c.site.file
	if !c.site.trusted {
		local, c.withheld = local.narrowed()
		c.withheld = append(c.withheld, local.dropModelsNotSetUp(own.keys.models(), c)...)
	}
	if err := c.fill(stack(c.user, local, p.fromEnv, p.flagged)); err != nil {
		return nil, err
	}
	if started != nil {
		c.StateDir, c.DatabaseURL = started.StateDir, started.DatabaseURL
		c.Tokens, c.OIDC, c.PublicURL = started.Tokens, started.OIDC, started.PublicURL
	}
	if c.MultiUser() {
		c.Sandbox = cmp.Or(c.Sandbox, "required")
	}
	c.Sandbox = cmp.Or(c.Sandbox, "auto")
	c.folders = own.templateFolders()
	if local.values["TEMPLATES"] != "" && stack(p.fromEnv, p.flagged).values["TEMPLATES"] == "" {
		c.folders = nil // The workspace's list replaces the user's, and is read with the workspace's files.
	}
	c.guard(local)
	return c, nil
}

func (p *process) readUserFile(files *watch.Files) (*layer, error) {
	named := cmp.Or(p.flagged.values["CONFIG"], p.fromEnv.values["CONFIG"])
	path := cmp.Or(named, filepath.Join(p.userDir("CONFIG"), "config.yaml"))
	if _, err := files.Stat(path); err != nil && named != "" {
		return nil, fmt.Errorf("CONFIG: %s: %w", path, err)
	}
	return p.readFile(files, path, filepath.Dir(path))
}

func (c *Config) fill(all *layer) error {
	v, err := parseVariables(all.values, func(name string) string { return name })
	if err != nil {
		return err
	}
	c.Model, c.StateDir, c.DatabaseURL = string(v.Model), cmp.Or(v.StateDir, c.ownState), string(v.DatabaseURL)
	if c.Model == "" && len(c.keys) > 0 {
		c.Model = c.keys[0].Provider
	}
	c.Detach, c.Strict, c.LogLevel, c.Approvals = v.Detach, v.Strict, slog.Level(v.LogLevel), string(v.Approvals)
	c.MaxRunning, c.MaxAgents, c.MaxDepth = int(v.MaxRunning), int(v.MaxAgents), int(v.MaxDepth)
	c.BudgetUSD, c.BudgetTokens, c.DailyUSD, c.DailyTokens = v.BudgetUSD, v.BudgetTokens, v.DailyUSD, v.DailyTokens
	c.Tokens, c.PublicURL = v.Tokens, strings.TrimRight(string(v.PublicURL), "/")
	c.OIDC = OIDC{Issuer: string(v.OIDCIssuer), Audience: v.OIDCAudience, UserClaim: v.OIDCUserClaim}
	c.Sandbox = string(v.Sandbox)

	k := all.keys
	c.Models, c.FallbackModels, c.Tools, c.MCPServers, c.Hooks = k.models(), k.FallbackModels, k.Tools, all.servers, k.Hooks
	c.SandboxWritable = c.process.paths(c.Workspace, k.SandboxWritable)
	c.SandboxNetwork = k.SandboxNetwork != nil && *k.SandboxNetwork
	if c.WorktreeCopy = k.WorktreeCopy; c.WorktreeCopy == nil {
		c.WorktreeCopy = []string{"node_modules", ".venv"}
	}
	c.Forbid = k.Forbid
	c.Permissions = policy.Context{
		Mode: v.Mode, Allow: k.Permissions.Allow, Ask: k.Permissions.Ask,
		Deny:        slices.Concat(k.Permissions.Deny, c.site.deny),
		Directories: append([]string{c.Workspace}, c.process.paths(c.Workspace, k.Permissions.WorkingDirectories)...),
	}
	c.setUpSearch(k.WebSearch)
	return nil
}

func (c *Config) setUpSearch(k searchKeys) {
	c.WebSearch = WebSearch{Engine: strings.ToLower(k.Engine), URL: strings.TrimRight(k.URL, "/"), Key: c.Getenv(k.APIKeyEnv)}
	if c.WebSearch.Engine != "brave" {
		return
	}
	variable := cmp.Or(k.APIKeyEnv, "BRAVE_API_KEY")
	if c.WebSearch.Key = c.Getenv(variable); c.WebSearch.Key == "" {
		c.WebSearch = WebSearch{}
		c.notes = append(c.notes, "WebSearch is not offered, because Brave needs a key: set BRAVE_API_KEY, or the variable that web_search.api_key_env names.")
	}
}

// guard lists the paths that decide what workers may do, and which they therefore must not touch.
func (c *Config) guard(local *layer) {
	c.Private = []string{c.StateDir, c.ownState, c.user.path, fsx.RealPath(c.user.path), local.path, fsx.RealPath(local.path),
		c.process.userDir("STATE"), filepath.Join(c.process.userDir("CONFIG"), "config.yaml")}
	slices.Sort(c.Private)
	c.Private = slices.Compact(c.Private)
	c.Protect = c.Hooks.Programs(c.Workspace)
	for _, folder := range slices.Concat(c.folders, local.templateFolders()) {
		c.Protect = append(c.Protect, folder.Path, filepath.Join(filepath.Dir(folder.Path), "skills"))
	}
}
