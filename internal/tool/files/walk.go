package files

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/nofollow"
)

// entry is a file or folder that a search may show.
type entry struct {
	path     string // the path by which the walk reached it
	real     string // path with its links resolved
	named    string // path as the worker would name it, from the root as that was given
	relative string // below the folder that is searched, with slashes
	isFolder bool
}

// walker goes through a folder that the gate has allowed, in the order of names. It leaves out, unopened, what git
// ignores and what the guard hides, and it enters no linked folder.
type walker struct {
	guard *policy.Guard
	root  policy.Action
	// wants reports whether an entry may be or hold what is looked for. The walk passes over the others in silence.
	wants func(entry) bool
	// enters reports whether the walk goes into a folder that it wants.
	enters func(entry) bool
	// visit is given each entry that is wanted and may be read. An error ends the walk.
	visit   func(entry) error
	omitted *omissions
}

func (w walker) omit(why reason, found entry) {
	name := listedPath(w.guard, found.path)
	if found.isFolder {
		name += "/"
	}
	w.omitted[why].add(name)
}

func (w walker) walk(ctx context.Context) error {
	entries, err := nofollow.ReadDir(w.root.Target)
	if err != nil {
		return err
	}
	var rules []ignoreRule
	for _, dir := range w.parents() {
		rules = w.rulesIn(dir, rules)
	}
	return w.walkFolder(ctx, w.root.Target, entries, rules)
}

// parents returns the folders above the root whose ignore files apply in it, outermost first: up to the top of the
// repository, or without one, to the top of the working directory.
func (w walker) parents() []string {
	var dirs []string
	for dir := w.root.Target; ; {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return dirs
		}
		if dir == filepath.Dir(dir) {
			return slices.DeleteFunc(dirs, func(dir string) bool {
				within := func(top string) bool { return fsx.Within(top, dir) }
				return !slices.ContainsFunc(w.guard.Directories(), within) || !w.guard.MayRead(dir)
			})
		}
		dir = filepath.Dir(dir)
		dirs = slices.Insert(dirs, 0, dir)
	}
}

// rulesIn returns the rules that hold in dir, given those from above it.
func (w walker) rulesIn(dir string, above []ignoreRule) []ignoreRule {
	rules := slices.Clip(above)
	for _, name := range []string{".git/info/exclude", ".gitignore"} {
		path := filepath.Join(dir, name)
		if w.guard.Hides(path) {
			continue
		}
		if name != ".gitignore" {
			path = filepath.Join(w.gitDirOf(dir), "info", "exclude")
		}
		content, _ := nofollow.Load(path) // most folders have none
		lines, _ := text.Decode(content.Data)
		rules = append(rules, parseIgnore(dir, lines)...)
	}
	return rules
}

// gitDirOf returns the git directory of a working tree. In a worktree or a submodule .git is a file that names it. With
// several users, only the server's own worktrees may lead elsewhere in that way.
func (w walker) gitDirOf(top string) string {
	dotGit := filepath.Join(top, ".git")
	if info, err := os.Lstat(dotGit); err != nil || info.IsDir() || (w.guard.Confined && !fsx.Within(top, w.guard.Worktree)) {
		return dotGit
	}
	if repository, ok := secret.FindRepository(top); ok && repository.Top == top {
		return repository.Common
	}
	return dotGit
}

func (w walker) walkFolder(ctx context.Context, dir string, entries []fs.DirEntry, rules []ignoreRule) error {
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	has := func(name string) bool {
		return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == name })
	}
	if has(".git") {
		rules = w.rulesIn(dir, nil)
	} else if has(".gitignore") {
		rules = w.rulesIn(dir, rules)
	}
	for _, item := range entries {
		if err := ctx.Err(); err != nil {
			return err
		}
		found, ok := w.admit(child(dir, item.Name()), item, rules)
		if !ok {
			continue
		}
		if err := w.visit(found); err != nil {
			return err
		}
		if err := w.enter(ctx, found, rules); err != nil {
			return err
		}
	}
	return nil
}

// child is filepath.Join for a clean folder and a name in it, which need no cleaning.
func child(dir, name string) string {
	return strings.TrimSuffix(dir, string(filepath.Separator)) + string(filepath.Separator) + name
}

// enter walks through an entry if that is a folder to search.
func (w walker) enter(ctx context.Context, found entry, rules []ignoreRule) error {
	if !found.isFolder || !w.enters(found) {
		return nil
	}
	if found.real != found.path {
		if !fsx.Within(w.root.Target, found.real) { // else the walk comes to it under its own name
			w.omit(linkedFolder, found)
		}
		return nil
	}
	inside, err := nofollow.ReadDir(found.path)
	if err != nil { // it must not end the search
		w.omit(unreadable, found)
	}
	return w.walkFolder(ctx, found.path, inside, rules)
}

// admit returns the entry for a folder's item, and whether the search wants it and may show it.
func (w walker) admit(path string, item fs.DirEntry, rules []ignoreRule) (entry, bool) {
	relative, _ := fsx.Rel(w.root.Target, path)
	found := entry{path: path, real: path, named: path, relative: filepath.ToSlash(relative)}
	if w.root.GivenPath != w.root.Target {
		found.named = filepath.Join(w.root.GivenPath, relative)
	}
	mode := item.Type()
	if mode&fs.ModeSymlink != 0 {
		found.real = fsx.RealPath(path)
		if info, err := os.Lstat(found.real); err == nil {
			mode = info.Mode()
		}
	}
	found.isFolder = mode.IsDir()
	leadsOut := !fsx.Within(w.root.Target, found.real)
	switch {
	case item.Name() == ".git", !mode.IsDir() && !mode.IsRegular(), !w.wants(found):
	case ignored(rules, path, item.IsDir()):
		w.omit(gitIgnored, found)
	case (leadsOut && !w.guard.MayRead(found.real)) || !w.mayRead(found):
		w.omit(forbidden, found)
	default:
		return found, true
	}
	return entry{}, false
}

// mayRead reports whether Read may read an entry, given that the gate has allowed the root.
func (w walker) mayRead(found entry) bool {
	decision := w.guard.Decide(policy.Action{Kind: policy.Read, Target: found.real, GivenPath: found.named})
	switch {
	case w.guard.InOtherWorktree(found.real):
		return false
	case decision.Verdict == policy.Allow:
		return true
	case decision.Verdict == policy.Ask && decision == w.guard.Decide(w.root):
		// This ask rule was approved for the root. That approval does not cover the secret files in it.
		ruleless := policy.Guard{Chain: []policy.Context{{}}, Workspace: w.guard.Workspace, Home: w.guard.Home, Resolve: w.guard.Resolve}
		return !ruleless.Hides(found.real)
	case decision.Verdict == policy.Refuse && !found.isFolder: // a tool list may keep Read to some files of a folder
		return false
	}
	return !w.guard.Hides(found.real) && !w.guard.Hides(found.named)
}
