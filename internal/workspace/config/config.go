// Package config gathers the settings: flags over the environment, over the workspace's file as far as it is trusted,
// over the user's file.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/db/dsn"
	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/llm"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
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
	Private, Protect []string // for policy.Guard

	Models          llm.Config
	FallbackModels  []string
	Tools           []string
	MCPServers      map[string]templates.MCPServer
	Hooks           hooks.Config
	WebSearch       WebSearch
	SandboxWritable []string
	SandboxNetwork  bool
	WorktreeCopy    []string

	process  *process
	files    *watch.Files
	user     *layer
	site     *site
	folders  []catalog.Folder // those of TEMPLATES that the user named
	ownState string           // the state directory by the user's own settings, which keeps keys and trust
	keys     []storedKey
	notes    []string
	withheld []trust.Part
}

// OIDC names an issuer whose tokens serve accepts.
type OIDC = struct{ Issuer, Audience, UserClaim string }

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
	if c.MultiUser() && !strings.Contains(c.Workspace, userMark) {
		return nil, errors.New("with several users (TOKENS or OIDC_ISSUER), WORKSPACE must hold {user}, as in /srv/work/{user}, so that each has a folder of their own")
	}
	return c, nil
}

// For returns the settings of the workspace dir as its files are now: c itself, if that is what c still is.
// Where the store is and who may connect stay as they were at the start.
func (c *Config) For(dir string) (*Config, error) {
	dir = c.process.path(c.process.dir, dir)
	if dir == c.Workspace && !c.Changed() {
		return c, nil
	}
	return c.process.read(dir, c)
}

// Changed reports whether any file that c or its catalog was read from has changed since.
func (c *Config) Changed() bool { return c.files.Changed() }

// StoreLocation returns where the store is: a PostgreSQL connection string, or else the state directory.
func (c *Config) StoreLocation() string { return cmp.Or(c.DatabaseURL, c.StateDir) }

// MultiUser reports whether more than one user can connect.
func (c *Config) MultiUser() bool {
	return c.OIDC.Issuer != "" || len(slices.Compact(slices.Sorted(maps.Values(c.Tokens)))) > 1
}

const userMark = "{user}"

// WorkspaceOf returns a user's workspace. Any name gives one folder of its own, in the place of {user}.
func (c *Config) WorkspaceOf(user string) string {
	folder := strings.ReplaceAll(url.PathEscape(user), ":", "%3A")
	if rest, hidden := strings.CutPrefix(folder, "."); hidden {
		folder = "%2E" + rest
	} else if folder == "" {
		folder = "%"
	}
	return fsx.RealPath(strings.ReplaceAll(c.Workspace, userMark, folder))
}

// Getenv returns a variable of the process, or "" if it is still spelled ${…}.
func (c *Config) Getenv(name string) string { return c.process.getenv(name) }

// Environ returns the environment that the process was started with.
func (c *Config) Environ() []string { return slices.Clone(c.process.environ) }

// Secrets returns the values among the settings that must reach no log, result or child process.
func (c *Config) Secrets() []string {
	secrets := slices.AppendSeq([]string{c.DatabaseURL, c.WebSearch.Key}, maps.Keys(c.Tokens))
	secrets = append(secrets, dsn.Password(c.DatabaseURL))
	for _, stored := range c.keys {
		secrets = append(secrets, stored.Key)
	}
	return slices.DeleteFunc(secrets, func(s string) bool { return s == "" })
}

// Catalog reads the workspace's templates. Of o, the caller gives what Go code has a say in: Sources, GoTools and
// CheckModel.
func (c *Config) Catalog(o catalog.Options) (*catalog.Catalog, error) {
	o.Sources = slices.Concat(o.Sources, []catalog.Found{
		{Entries: c.site.file.agents, Untrusted: !c.site.trusted},
		{Entries: c.user.agents},
		catalog.Discover(c.files, nil, c.folders),
		c.site.templates(),
		catalog.Discover(c.files, nil, c.process.userFolders()),
	})
	o.Workspace, o.Home, o.Files, o.Fence = c.Workspace, c.Home, c.files, c.site.fence
	o.LeaderTools, o.Servers, o.WebSearch = c.Tools, slices.Sorted(maps.Keys(c.MCPServers)), c.WebSearch.Engine != ""
	return catalog.New(o)
}

// Notes says what is ignored in the settings and in the catalog that was read with them, and why.
func (c *Config) Notes(found *catalog.Catalog) []remedy.Problem {
	notes := c.site.trustNotes(slices.Concat(c.withheld, found.Withheld()))
	for _, note := range c.notes {
		notes = append(notes, remedy.Problem{Cause: note})
	}
	return notes
}

// Review reads what needs trust in the workspace dir, following every link.
func (c *Config) Review(dir string) (trust.Review, error) {
	dir = c.process.path(c.process.dir, dir)
	if err := isFolder(dir); err != nil {
		return trust.Review{}, err
	}
	s, err := c.process.readSite(new(watch.Files), dir, trust.OpenFence(dir), true)
	if err != nil {
		return trust.Review{}, err
	}
	return trust.NewReview(s.parts(), s.fence), nil
}

// Trust records the grant of a review. Servers that are running see it as they see any other change.
func (c *Config) Trust(grant trust.Grant) error {
	if err := writeJSON(grantPath(c.ownState, grant.Workspace), grant); err != nil {
		return fmt.Errorf("cannot record the trust: %w", err)
	}
	return nil
}

// Distrust withdraws the trust in the workspace dir.
func (c *Config) Distrust(dir string) error {
	return remove(grantPath(c.ownState, c.process.path(c.process.dir, dir)))
}
