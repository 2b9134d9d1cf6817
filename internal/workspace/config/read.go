package config

import (
	"cmp"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/llm"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/catalog"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/trust"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/watch"
)

// read gathers the settings of a workspace, or with "" of the one that the process is set to. started is the Config
// whose store and users stay in force, and is nil for the first reading.
func (p *process) read(workspace string, started *Config) (*Config, error) {
	c := &Config{process: p, Files: new(watch.Files), Home: p.home, DataDir: p.userDir("DATA"), CacheDir: p.userDir("CACHE")}
	userFile, err := p.readUserFile(c.Files)
	if err != nil {
		return nil, err
	}
	// Only the user's own settings say where trust and logins are kept. A workspace must have no say in that.
	user := p.merge(userFile)
	c.userStateDir = cmp.Or(user.values["STATE_DIR"], p.userDir("STATE"))
	c.Grants = trust.Store{StateDir: c.userStateDir}
	if workspace == "" {
		if workspace, err = p.workspace(user.values["WORKSPACE"]); err != nil {
			return nil, err
		}
	}
	c.Workspace = workspace
	c.NoWorkspace = workspace == p.scratch()
	if c.Logins, err = readLogins(c.Files, c.userStateDir); err != nil {
		return nil, err
	}
	c.setUsersTemplates(userFile.agents, user.templateFolders())
	c.setBounds(user)

	var project *layer
	readProject := func(files *watch.Files, fence *trust.Fence) (request trust.Request, err error) {
		project, request, err = c.readProject(files, fence)
		return request, err
	}
	if c.Trust, err = c.Grants.Decide(c.Files, workspace, readProject); err != nil {
		return nil, err
	}
	c.Notes = slices.Concat(p.notes, project.notes)
	allowed := project
	if !c.Trust.Trusted {
		allowed, c.Withheld = project.narrowed()
	}
	c.Withheld = append(c.Withheld, allowed.limitModels(c.Trust)...)

	all := p.merge(userFile, allowed)
	if err := c.setVariables(all, started); err != nil {
		return nil, err
	}
	c.setKeys(all.keys, project.ideRules)
	c.addIDEServers(project)
	c.Models.DollarLimit = c.dollarLimitIn(all)
	if provider := c.UsersProvider(); llm.IsCloud(provider) {
		c.Models.Cloud = provider
	}
	c.Templates.WorkspaceAgents = project.agents
	// A workspace's list of folders replaces the one in the user's file, and is among c.Trust.Templates.
	if allowed.values["TEMPLATES"] != "" && p.overrides["TEMPLATES"] == "" {
		c.setUsersTemplates(userFile.agents, nil)
	}
	c.setGuardedPaths(userFile, allowed)
	return c, nil
}

// setUsersTemplates sets the sources of the user's own templates: those under agents, and the named and usual folders.
func (c *Config) setUsersTemplates(agents []catalog.Entry, named []string) {
	p := c.process
	xdgConfig := p.path(p.home, cmp.Or(p.getenv("XDG_CONFIG_HOME"), ".config"))
	usual := catalog.UserFolders(p.home, p.userDir("CONFIG"), xdgConfig)
	if p.getenv("CLAUDE_CONFIG_DIR") != "" {
		usual = append(usual, filepath.Join(c.ClaudeDir(), "agents"))
	}
	c.Templates.UserAgents = agents
	c.Templates.NamedFolders = named
	c.Templates.InNamedFolders = sync.OnceValue(func() catalog.Found { return catalog.Discover(c.Files, catalog.FollowAll, named, nil) })
	c.Templates.InUserFolders = sync.OnceValue(func() catalog.Found { return catalog.Discover(c.Files, catalog.FollowAll, nil, usual) })
}

// dollarLimitIn names a limit in dollars that the settings give themselves, or returns "" if there are only defaults.
func (c *Config) dollarLimitIn(all *layer) string {
	switch {
	case all.values["BUDGET_USD"] != "" && c.BudgetUSD > 0:
		return Prefix + "BUDGET_USD"
	case all.values["DAILY_USD"] != "" && c.DailyUSD > 0:
		return Prefix + "DAILY_USD"
	}
	return ""
}

func (p *process) readUserFile(files *watch.Files) (*layer, error) {
	named := p.overrides["CONFIG"]
	path := cmp.Or(named, filepath.Join(p.userDir("CONFIG"), "config.yaml"))
	if _, err := files.Stat(path); err != nil && named != "" {
		return nil, fmt.Errorf("CONFIG: %s: %w", path, err)
	}
	l := newLayer(path)
	return l, l.read(p, files, filepath.Dir(path))
}

// setVariables stores the variables in c, and fills in the defaults that depend on other settings.
func (c *Config) setVariables(all *layer, started *Config) error {
	v, err := all.parseVariables()
	if err != nil {
		return err
	}
	c.Model = c.orFirstLogin(string(v.Model))
	c.Detach = v.Detach
	c.Strict = v.Strict
	c.LogLevel = slog.Level(v.LogLevel)
	c.Approvals = string(v.Approvals)
	c.Sandbox = string(v.Sandbox)
	c.Permissions.Mode = v.Mode
	c.MaxRunning, c.MaxAgents, c.MaxDepth = int(v.MaxRunning), int(v.MaxAgents), int(v.MaxDepth)
	c.BudgetUSD, c.BudgetTokens = v.BudgetUSD, v.BudgetTokens
	c.DailyUSD, c.DailyTokens = v.DailyUSD, v.DailyTokens
	c.StateDir = cmp.Or(v.StateDir, c.userStateDir)
	c.DatabaseURL = string(v.DatabaseURL)
	c.Tokens = v.Tokens
	c.OIDC = OIDC{Issuer: string(v.OIDCIssuer), Audience: v.OIDCAudience, UserClaim: v.OIDCUserClaim, Scopes: v.OIDCScopes}
	c.PublicURL = strings.TrimRight(string(v.PublicURL), "/")
	if started != nil {
		c.StateDir, c.DatabaseURL = started.StateDir, started.DatabaseURL
		c.Tokens, c.OIDC, c.PublicURL = started.Tokens, started.OIDC, started.PublicURL
	}
	if c.Sandbox == "" && c.MultiUser() {
		c.Sandbox = "required"
	}
	c.Sandbox = cmp.Or(c.Sandbox, "auto")
	return nil
}

func (c *Config) setKeys(k fileKeys, ideRules []policy.Rule) {
	c.Models = k.models()
	c.FallbackModels = k.FallbackModels
	c.AutoResume = k.AutoResume == nil || *k.AutoResume
	c.Tools = k.Tools
	c.MCPServers = k.MCPServers
	c.Hooks = k.Hooks
	c.SandboxWritable = c.process.paths(c.Workspace, k.SandboxWritable)
	c.SandboxReadable = c.process.paths(c.Workspace, k.SandboxReadable)
	c.EnvPass = k.EnvPass
	c.SandboxNetwork = k.SandboxNetwork != nil && *k.SandboxNetwork
	c.SandboxMemoryMB = k.SandboxMemoryMB
	c.WorktreeCopy = k.WorktreeCopy
	c.Forbid = k.Forbid
	c.Permissions.Allow = k.Permissions.Allow
	c.Permissions.Ask = k.Permissions.Ask
	c.Permissions.Deny = slices.Concat(k.Permissions.Deny, ideRules)
	c.Permissions.Directories = append([]string{c.Workspace}, c.process.paths(c.Workspace, k.Permissions.WorkingDirectories)...)
	c.setUpSearch(k.WebSearch)
}

func (c *Config) setUpSearch(k searchKeys) {
	c.WebSearch = WebSearch{Engine: strings.ToLower(k.Engine), URL: strings.TrimRight(k.URL, "/"), Key: c.Getenv(k.APIKeyEnv)}
	if c.WebSearch.Engine != "brave" {
		return
	}
	c.WebSearch.Key = c.Getenv(cmp.Or(k.APIKeyEnv, "BRAVE_API_KEY"))
	if c.WebSearch.Key == "" {
		c.WebSearch = WebSearch{}
		c.Notes = append(c.Notes, "WebSearch is not offered, because Brave needs a key: "+
			"set BRAVE_API_KEY, or the variable that web_search.api_key_env names.")
	}
}

// setGuardedPaths lists the paths that decide what workers may do, and which they therefore must not touch.
func (c *Config) setGuardedPaths(user, project *layer) {
	c.Private = []string{c.StateDir, c.userStateDir, user.path, fsx.RealPath(user.path), project.path, fsx.RealPath(project.path),
		c.process.userDir("STATE"), filepath.Join(c.process.userDir("CONFIG"), "config.yaml")}
	slices.Sort(c.Private)
	c.Private = slices.Compact(c.Private)
	c.Protect = c.Hooks.Programs(c.Workspace)
	if c.Getenv("CLAUDE_CONFIG_DIR") != "" { // The usual folder is protected by its name.
		c.Protect = append(c.Protect, c.ClaudeDir())
	}
	for _, folder := range slices.Concat(c.Templates.NamedFolders, project.templateFolders()) {
		c.Protect = append(c.Protect, folder, catalog.SkillsBeside(folder))
	}
}
