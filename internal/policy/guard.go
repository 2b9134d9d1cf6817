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

// Guard holds everything that a decision needs. It is made once for a turn and is safe for concurrent use. It prepares
// its rules and paths at first use, so they must not change after that.
type Guard struct {
	// Chain is the worker's own context, then that of each worker above it.
	Chain  []Context
	Forbid []Rule
	Grants []Grant
	// AcceptEdits says that an edit of this worker's was approved with "always".
	AcceptEdits bool
	// WebOnly says that the worker is offered no file, shell or MCP tool.
	WebOnly bool
	// Workspace is a real path, and so is Worktree, the folder that takes its place, if there is one.
	Workspace, Worktree string
	// Worktrees is the folder that has a folder for each worktree, this worker's among them.
	Worktrees string
	Home      string
	// Private lists the state directory and the configuration files, which are always refused.
	Private []string
	// Protect lists more protected paths: hook programs and template folders.
	Protect []string
	// Skills lists the real paths of the folders of the worker's skills, which it may read wherever they lie.
	Skills []string
	// Confined refuses what lies outside this worker's directories and the system's, whatever is approved.
	Confined bool
	// Sandboxed reports whether commands run in a sandbox. It is called only for commands; nil means no.
	Sandboxed       func() bool
	SandboxRequired bool
	// Resolve follows the links in an absolute path, which may hold ".." and need not exist. Nil means RealPath.
	Resolve func(string) string

	once  sync.Once
	ready prepared
}

// prepared is what a Guard works out once.
type prepared struct {
	levels    []level
	dirs      []string
	dir       string
	workspace string          // folded
	private   []string        // folded, by name and by where they lead
	protected func() []string // the same, worked out at the first write
}

// level is one context of the chain, ready for matching.
type level struct {
	mode                             Mode
	dirs                             []string
	deny, ask, allow, patterns, only []rule
}

// Granted returns a guard like g that has these answers of "always" too.
func (g *Guard) Granted(grants []Grant, acceptEdits bool) *Guard {
	granted := &Guard{
		Chain: g.Chain, Forbid: g.Forbid, Grants: grants, AcceptEdits: acceptEdits, WebOnly: g.WebOnly,
		Workspace: g.Workspace, Worktree: g.Worktree, Worktrees: g.Worktrees, Home: g.Home, Private: g.Private, Protect: g.Protect, Skills: g.Skills,
		Confined: g.Confined, Sandboxed: g.Sandboxed, SandboxRequired: g.SandboxRequired, Resolve: g.Resolve,
	}
	granted.once.Do(func() { granted.ready = *g.prepared() })
	return granted
}

func (g *Guard) prepared() *prepared {
	g.once.Do(g.prepare)
	return &g.ready
}

func (g *Guard) prepare() {
	p, chain := &g.ready, g.Chain
	if len(chain) == 0 {
		chain = []Context{{}}
	}
	for _, c := range chain {
		p.levels = append(p.levels, g.level(c))
	}
	p.dirs = p.levels[0].dirs
	for _, l := range p.levels[1:] {
		p.dirs = common(p.dirs, l.dirs)
	}
	p.dir = g.Worktree
	if p.dir == "" && len(p.dirs) > 0 {
		if p.dir = g.resolve(chain[0].Directories[0]); !withinAny(p.dirs, p.dir) {
			p.dir = p.dirs[0]
		}
	}
	p.dir = cmp.Or(p.dir, g.Workspace)
	p.workspace = fold(g.Workspace)
	p.private = g.bothNames(g.Private)
	p.protected = sync.OnceValue(func() []string {
		return g.bothNames(slices.Concat(g.Protect, protectedIn([]string{g.Workspace})))
	})
}

func (g *Guard) level(c Context) level {
	// Inner directories go before links are followed: a worker could have put a link in the place of one.
	var dirs []string
	for _, dir := range outermost(c.Directories) {
		dirs = append(dirs, g.resolve(dir))
	}
	compile := func(rules []Rule, verdict Verdict, label string) (compiled []rule) {
		for _, r := range rules {
			compiled = append(compiled, g.compile(r, verdict, label, dirs))
		}
		return compiled
	}
	l := level{
		mode:  c.Mode,
		deny:  append(compile(g.Forbid, Refuse, "forbid rule"), compile(c.Deny, Refuse, "deny rule")...),
		ask:   compile(c.Ask, Ask, "ask rule"),
		allow: compile(c.Allow, Allow, ""),
		only:  compile(c.Only, Allow, ""),
	}
	for _, p := range c.Patterns {
		l.patterns = append(l.patterns, g.compile(p.Rule, p.Verdict, p.Verdict.String()+" pattern", dirs))
	}
	for _, dir := range dirs {
		if g.Worktree != "" && fsx.Within(dir, g.Workspace) {
			l.dirs = append(l.dirs, g.Worktree)
		}
		if !fsx.Within(g.Worktree, dir) {
			dir = moved(dir, g.Workspace, g.Worktree)
		}
		l.dirs = append(l.dirs, dir)
	}
	l.dirs = outermost(l.dirs)
	return l
}

// outermost returns the distinct directories that lie in no other, in order.
func outermost(dirs []string) []string {
	return slices.DeleteFunc(union(dirs, nil), func(dir string) bool {
		return dir == "" || slices.ContainsFunc(dirs, func(other string) bool { return other != dir && fsx.Within(other, dir) })
	})
}

// common returns the directories that hold just what lies in both lists.
func common(first, second []string) []string {
	return outermost(slices.DeleteFunc(slices.Concat(first, second), func(dir string) bool {
		return !withinAny(first, dir) || !withinAny(second, dir)
	}))
}

func (g *Guard) bothNames(paths []string) []string {
	var names []string
	for _, path := range paths {
		names = append(names, fold(path))
		// A link to the workspace or above it, such as .claude -> ., does not make every file a setting.
		if target := g.resolve(path); target != path && !fsx.Within(target, g.Workspace) {
			names = append(names, fold(target))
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
func (g *Guard) Dir() string { return g.prepared().dir }

// Directories returns where this worker may work: within every context of the chain, with the worktree in the
// workspace's place.
func (g *Guard) Directories() []string { return slices.Clone(g.prepared().dirs) }

// File returns the Read or Write action for a path as a model gave it.
func (g *Guard) File(kind Kind, given string) Action {
	if rest, ok := strings.CutPrefix(given, "~"); ok && g.Home != "" && (rest == "" || os.IsPathSeparator(rest[0])) {
		given = g.Home + rest
	}
	return g.fileAt(kind, g.Dir(), given)
}

func (g *Guard) fileAt(kind Kind, dir, given string) Action {
	path := fsx.Abs(dir, given)
	action := Action{Kind: kind, Named: filepath.Clean(path)}
	if action.Target = g.resolve(path); action.Target != "" {
		action.Target = filepath.Clean(action.Target)
	}
	return action
}

// MayRead reports whether Read may read a real path unasked.
func (g *Guard) MayRead(target string) bool {
	return g.Decide(Action{Kind: Read, Target: target}).Verdict == Allow
}

// Hides reports whether reading a real path is refused or asked about for another reason than where it lies: a rule,
// a name that marks a secret, or the server's own files.
func (g *Guard) Hides(target string) bool {
	c := g.newCall(Action{Kind: Read, Target: target})
	c.anywhere = true
	return c.place.in(g.prepared().private) || g.strictest(c).Verdict != Allow
}

// ReadsOnly reports whether a command line is known to only read. Where it reads is for Decide to judge.
func (g *Guard) ReadsOnly(command string) bool {
	return g.parse(command, g.sandboxed()).readsOnly()
}

// GitReads returns, in order, the offsets in a line of the commands that run git and are known to only read. They are
// judged so on the understanding that variables put there keep git from running a program of its configuration.
func (g *Guard) GitReads(line string) []int {
	s := g.parse(line, g.sandboxed())
	if s.err != nil || s.opaque != "" { // no command of such a line is allowed for only reading
		return nil
	}
	slices.Sort(s.gitReads)
	return slices.Compact(s.gitReads)
}
