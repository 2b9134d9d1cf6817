// Package config gathers the settings from their layers: flags over the environment, over the workspace's file as far
// as it is trusted, over the user's file.
//
// read.go lays the layers over each other. They come from process.go (flags and environment), file.go with field.go and
// decode.go (a config.yaml), and project.go with ide.go and mcpjson.go (a workspace's files). variables.go and
// layer.go list the settings, bounds.go says which models and tools a workspace may choose, and logins.go
// keeps the keys that login stores.
package config

import (
	"cmp"
	"errors"
	"log/slog"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/db/dsn"
	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/llm"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/hooks"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/catalog"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/trust"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/watch"
	"github.com/mcpsubagents/mcp-subagents/templates"
)

// Prefix starts the name of each of our environment variables.
const Prefix = "MCP_SUBAGENTS_"

// Sources is what a process was started with.
type Sources struct {
	Flags   map[string]string // by lower-case key
	Environ []string
	Dir     string // the current directory
}

// Config is the settings that hold in one workspace. Paths are absolute, with their links followed.
type Config struct {
	Model       string
	Workspace   string // may hold {user}: see WorkspaceOf
	NoWorkspace bool   // none is known, so Workspace is a scratch folder
	StateDir    string
	DataDir     string
	CacheDir    string
	Home        string
	DatabaseURL string

	Detach, Strict bool
	LogLevel       slog.Level
	Sandbox        string // auto, required or off
	Approvals      string // leader or person

	MaxRunning, MaxAgents, MaxDepth int
	BudgetUSD, DailyUSD             float64
	BudgetTokens, DailyTokens       int64

	Tokens    map[string]string // user by token
	OIDC      OIDC
	PublicURL string

	Permissions      policy.Context // the leader's; its first directory is the workspace
	Forbid           []policy.Rule
	Private, Protect []string // for policy.Guard: the paths that are always refused, and the protected ones

	Models          llm.Config
	Logins          []Login
	FallbackModels  []string
	AutoResume      bool
	Tools           []string
	MCPServers      map[string]templates.MCPServer
	Hooks           hooks.Config
	WebSearch       WebSearch
	SandboxWritable []string
	SandboxReadable []string
	EnvPass         []string
	SandboxNetwork  bool
	SandboxMemoryMB int // 0 is the default
	WorktreeCopy    []string
	// IDEServers names those of MCPServers that are from .mcp.json. One of them may turn out to be this very server.
	IDEServers []string

	Templates TemplateSources
	Trust     *trust.Decision // whether the workspace's files were trusted
	Grants    trust.Store
	Withheld  []trust.Part // the workspace's settings that were left out for lack of trust
	Notes     []string     // what else was ignored, and why
	Files     *watch.Files // every path that was read, to tell when this Config is out of date

	process      *process
	bounds       trust.Bounds
	userStateDir string // the state directory by the user's own settings, which holds the logins and Grants
}

// TemplateSources says where templates come from, apart from the workspace's own folders.
type TemplateSources struct {
	WorkspaceAgents, UserAgents []catalog.Entry // under agents in each configuration file, not yet narrowed
	NamedFolders                []string        // those that the user has named in TEMPLATES
	// These return what NamedFolders hold, and what the usual folders in the user's directories do. Each reads only once.
	InNamedFolders, InUserFolders func() catalog.Found
}

// OIDC names an issuer whose tokens serve accepts.
type OIDC = struct{ Issuer, Audience, UserClaim, Scopes string }

// WebSearch is the engine behind the WebSearch tool. Engine is searxng, brave, or "" for none.
type WebSearch = struct{ Engine, URL, Key string }

// Load returns the process's settings, with its workspace's files applied as far as trust allows.
func Load(sources Sources) (*Config, error) {
	p, err := newProcess(sources)
	if err != nil {
		return nil, err
	}
	c, err := p.read("", nil)
	if err != nil {
		return nil, err
	}
	if c.MultiUser() && !strings.Contains(c.Workspace, userPlaceholder) {
		return nil, errors.New("with several users (TOKENS or OIDC_ISSUER), WORKSPACE must hold {user}, " +
			"as in /srv/work/{user}, so that each has a folder of their own")
	}
	return c, nil
}

// For returns the current settings of the workspace dir, which is c itself if dir is c's and no file has changed.
// Where the store is and who may connect stay as they were at the start.
func (c *Config) For(dir string) (*Config, error) {
	dir = c.Path(dir)
	if dir == c.Workspace && !c.Files.Changed() {
		return c, nil
	}
	return c.process.read(dir, c)
}

// Path returns the real path that a person means by given, which may start with ~ or be relative.
func (c *Config) Path(given string) string { return c.process.path(c.process.dir, given) }

// ClaudeDir returns the folder of the user's own files for Claude Code.
func (c *Config) ClaudeDir() string {
	return c.process.path(c.Home, cmp.Or(c.Getenv("CLAUDE_CONFIG_DIR"), ".claude"))
}

// StoreLocation returns where the store is: a PostgreSQL connection string, or else the state directory.
func (c *Config) StoreLocation() string { return cmp.Or(c.DatabaseURL, c.StateDir) }

// MultiUser reports whether more than one user can connect.
func (c *Config) MultiUser() bool {
	return c.OIDC.Issuer != "" || len(slices.Compact(slices.Sorted(maps.Values(c.Tokens)))) > 1
}

const userPlaceholder = "{user}"

// WorkspaceOf returns a user's workspace. The name is escaped, so that any name gives one folder of its own for {user}.
func (c *Config) WorkspaceOf(user string) string {
	folder := strings.ReplaceAll(url.PathEscape(user), ":", "%3A")
	if rest, hidden := strings.CutPrefix(folder, "."); hidden {
		folder = "%2E" + rest
	} else if folder == "" {
		folder = "%"
	}
	return fsx.RealPath(strings.ReplaceAll(c.Workspace, userPlaceholder, folder))
}

// Getenv returns a variable of the process, or "" if it is still spelled ${…}.
func (c *Config) Getenv(name string) string { return c.process.getenv(name) }

// Environ returns the environment that the process was started with.
func (c *Config) Environ() []string { return slices.Clone(c.process.environ) }

// Secrets returns the values among the settings that must reach no log, result or child process.
func (c *Config) Secrets() []string {
	secrets := slices.AppendSeq([]string{c.DatabaseURL, c.WebSearch.Key}, maps.Keys(c.Tokens))
	secrets = append(secrets, dsn.Password(c.DatabaseURL))
	for _, stored := range c.Logins {
		secrets = append(secrets, stored.Key)
	}
	return slices.DeleteFunc(secrets, func(s string) bool { return s == "" })
}
