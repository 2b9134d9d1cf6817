package policy

import (
	"path/filepath"
	"runtime"
	"strings"
	"unicode"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
)

const (
	separator = string(filepath.Separator)
	windows   = runtime.GOOS == "windows"
)

func withinAny(dirs []string, path string) bool {
	for _, dir := range dirs {
		if fsx.Within(dir, path) {
			return true
		}
	}
	return false
}

// moved returns path with its leading folder from replaced by to, if it has that folder and there is a to.
func moved(path, from, to string) string {
	if rest, ok := fsx.Rel(from, path); ok && to != "" {
		return filepath.Join(to, rest)
	}
	return path
}

// fold gives one spelling, with forward slashes, to all the names that some file system takes for the same file.
// Restrictions compare folded paths on every system, since any of them can mount one that ignores case.
func fold(path string) string {
	if windows {
		path = plainWindowsNames(filepath.ToSlash(path))
	}
	return foldCase(path)
}

func foldCase(text string) string {
	return strings.Map(func(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }, text)
}

// plainWindowsNames drops what Windows ignores in a path: a device prefix, stream names, and final dots and spaces.
func plainWindowsNames(path string) string {
	names := strings.Split(strings.TrimPrefix(strings.TrimPrefix(path, "//?/"), "//./"), "/")
	for i, name := range names[1:] {
		name, _, _ = strings.Cut(name, ":")
		names[i+1] = strings.TrimRight(name, ". ")
	}
	return strings.Join(names, "/")
}

// place is a file as rules see it. A file in the worktree goes by the name that it has in the workspace.
type place struct {
	exact  string   // where it really is, for whatever allows
	folded []string // that and the name by which it was reached, for whatever restricts
}

func (g *Guard) place(target, named string) place {
	p := place{exact: moved(target, g.Worktree, g.Workspace)}
	p.folded = []string{fold(p.exact)}
	if named != "" && named != target {
		p.folded = append(p.folded, fold(moved(named, g.Worktree, g.Workspace)))
	}
	return p
}

// in reports whether either name of the place lies in one of the folded paths.
func (p *place) in(paths []string) bool {
	for _, name := range p.folded {
		if withinAny(paths, name) {
			return true
		}
	}
	return false
}
