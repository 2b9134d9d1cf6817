package policy

import (
	"path/filepath"
	"slices"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
)

// Lock says why a sandboxed command may neither change nor make a path.
type Lock int

// The reasons for a lock.
const (
	Unlocked     Lock = iota
	LockedByRule      // an Edit or Write rule denies the path, or asks about it
	LockedByName      // its name is protected
)

// Lock returns the lock on a real path, as far as its name and the rules say; ProtectedPaths lists the other locked
// paths. A folder is locked if everything in it is.
func (g *Guard) Lock(path string, isDir bool) Lock {
	if isDir {
		path = filepath.Join(path, "any name")
	}
	c := g.newCall(Action{Kind: Write, Tool: "edit", Target: path})
	if g.hasProtectedName(c.path) {
		return LockedByName
	}
	for _, s := range g.compiled().scopes {
		if (evaluator{guard: g, scope: s, useGrants: true}).locks(c, isDir) {
			return LockedByRule
		}
	}
	return Unlocked
}

// locks reports whether a rule keeps commands from the file that c writes. With whole, it must also keep them from
// everything else in that file's folder.
func (e evaluator) locks(c *call, whole bool) bool {
	applies := func(r *rule) bool { return r.bindsCommands() && c.matches(r) && (r.verdict == Refuse || !e.granted(c)) }
	if slices.ContainsFunc(e.deny, applies) || slices.ContainsFunc(e.ask, applies) {
		return true
	}
	pattern := e.lastPattern(c)
	if pattern == nil || !applies(pattern) {
		return false
	}
	later := e.patterns[slices.Index(e.patterns, pattern)+1:]
	return !whole || !slices.ContainsFunc(later, func(r *rule) bool {
		return !r.bindsCommands() && c.matchesTool(r) && r.reaches(filepath.Dir(c.path.real))
	})
}

// bindsCommands reports whether a rule restricts what commands write. A Read rule does not, since it often names what
// a build makes. Nor does a rule that asks about every edit: it singles out no path, and would leave no build a place to write.
func (r *rule) bindsCommands() bool {
	if r.verdict == Ask && (r.isCatchAll() || r.Content == "**") {
		return false
	}
	return r.restricts() && (r.is("edit") || (r.is("write") && !r.isCatchAll()))
}

// reaches reports whether a rule may match something in dir.
func (r *rule) reaches(dir string) bool {
	return slices.ContainsFunc(r.globs, func(g glob) bool { return fsx.Within(dir, g.base) || fsx.Within(g.base, dir) })
}

// LockRoots returns the path at which each rule that binds commands starts to match. It need not exist.
func (g *Guard) LockRoots() []string {
	var roots []string
	for _, s := range g.compiled().scopes {
		for _, r := range filter(slices.Concat(s.deny, s.ask, s.patterns), (*rule).bindsCommands) {
			for _, glob := range r.globs {
				roots = append(roots, rebase(glob.base, g.Workspace, g.Worktree))
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(roots)))
}
