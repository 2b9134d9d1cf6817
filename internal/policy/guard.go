package policy

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
)

// Guard holds everything that a decision needs. It is made once for a turn and is safe for concurrent use. It compiles
// its rules and paths at first use, so they must not change after that.
type Guard struct {
	// Chain is the worker's own context, then that of each worker above it.
	Chain  []Context
	Forbid []Rule
	Grants []Grant
	// AcceptEdits says that an edit of this worker's was approved with "always".
	AcceptEdits bool
	// WebOnly says that the worker has no file, shell or MCP tool, and holds no text from a worker that has.
	WebOnly bool
	// Workspace is a real path, and so is Worktree, the folder that takes its place, if there is one.
	Workspace, Worktree string
	// Worktrees is the parent folder of every worker's worktree, this worker's among them.
	Worktrees string
	Home      string
	// Private lists the state directory and the configuration files, which are always refused.
	Private []string
	// Protect lists more protected paths: hook programs and template folders.
	Protect []string
	// GitPaths returns the paths that git runs or obeys, by the configuration of the repositories that hold dirs. They are
	// protected too. It is called only for writes and commands; nil means none.
	GitPaths func(dirs ...string) []string
	// State is the state directory, where the shell keeps its ledger and what it has moved aside.
	State string
	// Skills lists the real paths of the folders of the worker's skills, which it may read wherever they lie.
	Skills []string
	// Confined refuses what lies outside this worker's directories and the system's, whatever is approved.
	Confined bool
	// Sandboxed reports whether commands run in a sandbox. It is called only for commands; nil means no.
	Sandboxed       func() bool
	SandboxRequired bool
	// SandboxWanted says that the user has not turned the sandbox off, whether or not one works.
	SandboxWanted bool
	// Resolve returns the clean, real form of an absolute path, which may hold ".." and need not exist. Nil means fsx.RealPath.
	Resolve func(string) string

	commandDir string // see In

	once  sync.Once
	cache compiled
}

// compiled is what a Guard derives from its fields at first use.
type compiled struct {
	scopes    []*scope        // one for each context of Chain
	dirs      []string        // see Guard.Directories
	dir       string          // see Guard.Dir
	workspace string          // normalized
	private   []string        // normalized, both before and after links
	protected func() []string // the same for protected paths, which are resolved only at the first write
}

// scope is one Context of the chain, compiled for matching. deny starts with the forbid rules.
type scope struct {
	mode                             Mode
	readOnlyCommands                 bool
	dirs                             []string
	deny, ask, allow, patterns, only []*rule
}

// WithGrants returns a copy of g with other values for Grants, AcceptEdits and WebOnly. It shares g's compiled rules.
func (g *Guard) WithGrants(grants []Grant, acceptEdits, webOnly bool) *Guard {
	granted := &Guard{
		Chain: g.Chain, Forbid: g.Forbid, Grants: grants, AcceptEdits: acceptEdits, WebOnly: webOnly, Workspace: g.Workspace,
		Worktree: g.Worktree, Worktrees: g.Worktrees, Home: g.Home, Private: g.Private, Protect: g.Protect, Skills: g.Skills,
		Confined: g.Confined, Sandboxed: g.Sandboxed, SandboxRequired: g.SandboxRequired, Resolve: g.Resolve,
		SandboxWanted: g.SandboxWanted, GitPaths: g.GitPaths, State: g.State, commandDir: g.commandDir,
	}
	granted.once.Do(func() { granted.cache = *g.compiled() })
	return granted
}

// In returns a guard for which command lines start in the real path dir, or in Dir if that is empty. Rules and the paths
// of other tools still start at Dir.
func (g *Guard) In(dir string) *Guard {
	if dir == g.commandDir {
		return g
	}
	moved := g.WithGrants(g.Grants, g.AcceptEdits, g.WebOnly)
	moved.commandDir = dir
	return moved
}

// CommandDir returns where command lines start.
func (g *Guard) CommandDir() string { return cmp.Or(g.commandDir, g.Dir()) }

func (g *Guard) compiled() *compiled {
	g.once.Do(g.compile)
	return &g.cache
}

func (g *Guard) compile() {
	chain := g.Chain
	if len(chain) == 0 {
		chain = []Context{{}}
	}
	c := &g.cache
	for _, context := range chain {
		c.scopes = append(c.scopes, g.compileScope(context))
	}
	c.dirs = c.scopes[0].dirs
	for _, ancestor := range c.scopes[1:] {
		c.dirs = intersection(c.dirs, ancestor.dirs)
	}
	c.dir = cmp.Or(g.Worktree, g.Workspace)
	if g.Worktree == "" && len(c.dirs) > 0 {
		if c.dir = g.resolve(chain[0].Directories[0]); !withinAny(c.dirs, c.dir) {
			c.dir = c.dirs[0]
		}
	}
	c.workspace = normalize(g.Workspace)
	c.private = g.withLinkTargets(g.Private)
	c.protected = sync.OnceValue(func() []string {
		return g.withLinkTargets(slices.Concat(g.Protect, protectedIn([]string{g.Workspace}), []string{filepath.Join(g.Workspace, ".env")}))
	})
}

func (g *Guard) compileScope(c Context) *scope {
	// Inner directories are dropped before links are followed, because a worker could have replaced one with a link.
	dirs := outermost(c.Directories)
	for i, dir := range dirs {
		dirs[i] = g.resolve(dir)
	}
	compile := func(rules []Rule, verdict Verdict, label string) (compiled []*rule) {
		for _, r := range rules {
			compiled = append(compiled, g.compileRule(r, verdict, label, dirs))
		}
		return compiled
	}
	s := &scope{
		mode: c.Mode, readOnlyCommands: c.ReadOnlyCommands,
		deny:  append(compile(g.Forbid, Refuse, "forbid rule"), compile(c.Deny, Refuse, "deny rule")...),
		ask:   compile(c.Ask, Ask, "ask rule"),
		allow: compile(c.Allow, Allow, ""),
		only:  compile(c.Only, Allow, ""),
	}
	for _, p := range c.Patterns {
		s.patterns = append(s.patterns, g.compileRule(p.Rule, p.Verdict, p.Verdict.String()+" pattern", dirs))
	}
	for _, dir := range dirs { // the worktree takes the workspace's place
		if g.Worktree != "" && fsx.Within(dir, g.Workspace) {
			s.dirs = append(s.dirs, g.Worktree)
		}
		if !fsx.Within(g.Worktree, dir) {
			dir = rebase(dir, g.Workspace, g.Worktree)
		}
		s.dirs = append(s.dirs, dir)
	}
	s.dirs = outermost(s.dirs)
	return s
}

// withLinkTargets returns each of paths and the real path that it leads to, all normalized.
func (g *Guard) withLinkTargets(paths []string) (names []string) {
	for _, path := range paths {
		names = append(names, normalize(path))
		// A link to the workspace or above it, such as .claude -> ., must not make every file a setting.
		if target := g.resolve(path); target != path && !fsx.Within(target, g.Workspace) {
			names = append(names, normalize(target))
		}
	}
	return names
}

func (g *Guard) resolve(path string) string {
	if g.Resolve == nil {
		return fsx.RealPath(path)
	}
	return g.Resolve(path)
}

func (g *Guard) sandboxed() bool { return g.Sandboxed != nil && g.Sandboxed() }

// Dir returns where relative paths start: the worktree, else the worker's first directory.
func (g *Guard) Dir() string { return g.compiled().dir }

// Directories returns where this worker may work: within every context of the chain, with the worktree in the
// workspace's place.
func (g *Guard) Directories() []string { return slices.Clone(g.compiled().dirs) }

// Relative returns a real path as the worker would write it: relative to Dir and with slashes, if it lies in Dir.
func (g *Guard) Relative(path string) string {
	if rest, ok := fsx.Rel(g.Dir(), path); ok {
		return cmp.Or(filepath.ToSlash(rest), ".")
	}
	return path
}

// File returns the Read or Write action for a path as a model gave it. Its Target is empty if links form a loop.
func (g *Guard) File(kind Kind, given string) Action {
	if rest, ok := strings.CutPrefix(given, "~"); ok && g.Home != "" && (rest == "" || os.IsPathSeparator(rest[0])) {
		given = g.Home + rest
	}
	return g.fileAt(kind, g.Dir(), given)
}

func (g *Guard) fileAt(kind Kind, dir, given string) Action {
	path := fsx.Abs(dir, given)
	return Action{Kind: kind, GivenPath: filepath.Clean(path), Target: g.resolve(path)}
}

// MayRead reports whether Read may read a real path without an approval.
func (g *Guard) MayRead(target string) bool {
	return g.Decide(Action{Kind: Read, Target: target}).Verdict == Allow
}

// Hides reports whether reading a real path is refused or asked about for another reason than where it lies: a rule,
// a name that marks a secret, or the server's own files.
func (g *Guard) Hides(target string) bool {
	c := g.newCall(Action{Kind: Read, Target: target})
	c.assumeInside = true
	return c.path.within(g.compiled().private) || g.decideChain(c).Verdict != Allow
}

// ReadsOnly reports whether a command line is known to only read. Where it reads is for Decide to judge.
func (g *Guard) ReadsOnly(line string) bool { return g.parse(line, g.sandboxed()).readsOnly() }

// RunsReadOnly reports whether a sandboxed command line is allowed only on condition that it can write nothing in the
// working directories. The caller must see to that.
func (g *Guard) RunsReadOnly(line string) bool {
	return slices.ContainsFunc(g.compiled().scopes, func(s *scope) bool {
		return s.readOnlyCommands && evaluator{guard: g, scope: s}.allowedIfReadOnly(g.newCall(Action{Kind: Command, Target: line}))
	})
}
