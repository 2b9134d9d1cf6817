package policy

import (
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
)

// pathNames are the names under which rules see one file. A file in the worktree has its name in the workspace.
type pathNames struct {
	real       string   // the path after links, which is all that an allow rule matches
	normalized []string // that and the path before links, both normalized, for every check that restricts
	// credentials says that a command would be shown credentials from this file, since no sandbox takes them out.
	credentials bool
}

func (g *Guard) pathNames(target, given string) pathNames {
	p := pathNames{real: rebase(target, g.Worktree, g.Workspace)}
	p.normalized = []string{normalize(p.real)}
	if given != "" && given != target {
		p.normalized = append(p.normalized, normalize(rebase(given, g.Worktree, g.Workspace)))
	}
	return p
}

// within reports whether either name of the file lies in one of dirs, which must be normalized.
func (p pathNames) within(dirs []string) bool {
	return slices.ContainsFunc(p.normalized, func(name string) bool { return withinAny(dirs, name) })
}

func withinAny(dirs []string, path string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return fsx.Within(dir, path) })
}

// outermost returns the distinct directories that lie in no other, in order.
func outermost(dirs []string) []string {
	return slices.DeleteFunc(union(dirs, nil), func(dir string) bool {
		return dir == "" || slices.ContainsFunc(dirs, func(other string) bool { return other != dir && fsx.Within(other, dir) })
	})
}

// intersection returns the directories that hold exactly the files that both lists hold.
func intersection(first, second []string) []string {
	return outermost(slices.DeleteFunc(slices.Concat(first, second), func(dir string) bool {
		return !withinAny(first, dir) || !withinAny(second, dir)
	}))
}

// rebase moves path from the folder from to the folder to. It changes nothing if path is not in from, or to is empty.
func rebase(path, from, to string) string {
	if rest, ok := fsx.Rel(from, path); ok && to != "" {
		return filepath.Join(to, rest)
	}
	return path
}

// normalize gives one spelling, with forward slashes, to all the names that some file system takes for the same file.
// Restrictions compare normalized paths on every system, since any system can mount a disk that ignores case.
func normalize(path string) string {
	if runtime.GOOS == "windows" {
		path = plainWindowsNames(filepath.ToSlash(path))
	}
	return foldCase(path)
}

func foldCase(text string) string {
	if utf8.RuneCountInString(text) == len(text) { // a search decides on every file, and this is far quicker
		return strings.ToLower(text)
	}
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
