package instructions

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/mcpsubagents/mcp-subagents/internal/document"
	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// maxFiles bounds the rules of one folder, and the imports that are given at one time.
const maxFiles = 200

// A file is an instruction file, or one that it imports.
type file struct {
	path    string // with its links followed, if it was read
	name    string // as the worker is told it: relative to the workspace, if it lies in the repository
	content string
	problem string   // why it has no content
	globs   []string // for a rule, the files that it is limited to
	// above says that it is in a folder above the workspace, or imported from there, where no worker writes.
	above    bool
	imported bool
}

func (f file) isConditional() bool { return len(f.globs) > 0 }

// matches reports whether a rule's globs name a file, or a folder that holds it. As in .gitignore, a glob without a
// slash matches at any depth.
func (f file) matches(relative string) bool {
	return slices.ContainsFunc(f.globs, func(glob string) bool {
		if glob = strings.TrimSuffix(glob, "/"); !strings.Contains(glob, "/") {
			glob = "**/" + glob
		}
		glob = strings.TrimPrefix(strings.TrimPrefix(glob, "./"), "/")
		matched, _ := doublestar.Match(glob+"/**", filepath.ToSlash(relative)) // A malformed glob matches nothing.
		return matched
	})
}

// MainFiles returns the usual instruction files of a folder.
func MainFiles(dir string) []string {
	return []string{filepath.Join(dir, "AGENTS.md"), filepath.Join(dir, "CLAUDE.md")}
}

// folder returns a folder's instruction files: Codex's or else Claude Code's, then its rules, then the personal one.
func (r *Reader) folder(dir string) []file {
	if files, known := r.folders[dir]; known {
		return files
	}
	above := !fsx.Within(r.guard.Workspace, dir)
	var files []file
	add := func(name string) (hasContent bool) {
		path := filepath.Join(dir, name)
		f, found := r.read(path, path, above)
		if found {
			files = append(files, f)
		}
		return f.content != ""
	}
	if !add("AGENTS.override.md") && !add("AGENTS.md") {
		add("CLAUDE.md")
		add(".claude/CLAUDE.md")
	}
	for _, name := range r.rulesIn(dir) {
		// A rule that may not be read is not even named, since the folder may be a link to a private one.
		path := filepath.Join(dir, name)
		if rule, _ := r.read(path, path, above); rule.content != "" {
			rule.globs, rule.content = splitRule(rule.content)
			files = append(files, rule)
		}
	}
	add("CLAUDE.local.md")
	r.folders[dir] = files
	return files
}

// rulesIn returns the Markdown files under a folder's .claude/rules, relative to the folder.
func (r *Reader) rulesIn(dir string) (names []string) {
	const rules, maxEntries = ".claude/rules", 10 * maxFiles
	entries := 0
	visit := func(name string, _ fs.DirEntry) error {
		if entries++; entries > maxEntries || len(names) == maxFiles {
			return fs.SkipAll
		}
		if strings.HasSuffix(name, ".md") {
			names = append(names, filepath.Join(rules, name))
		}
		return nil
	}
	if root := r.locate(filepath.Join(dir, rules)); root != "" {
		_ = doublestar.GlobWalk(os.DirFS(root), "**", visit) // What cannot be listed has no rules.
	}
	slices.Sort(names)
	return names
}

// splitRule returns the globs under paths in a rule's header, and its text without that header. A rule whose header
// cannot be read always applies.
func splitRule(content string) (globs []string, body string) {
	rest, opened := strings.CutPrefix(content, "---\n")
	header, body, closed := strings.Cut(rest+"\n", "\n---\n")
	if !opened || !closed {
		return nil, content
	}
	reader := document.YAMLReader{Limits: document.Small()}
	root, err := reader.Parse(bareGlob().ReplaceAllString(header, `$1"$2"`), 1)
	if err != nil || root.Kind != document.Map {
		return nil, content
	}
	paths := root.Get("paths")
	for _, item := range append([]*document.Node{paths}, paths.Items...) {
		for _, glob := range listedGlob().FindAllString(item.Text, -1) {
			globs = append(globs, strings.TrimSpace(glob))
		}
	}
	return globs, strings.TrimSpace(body)
}

var (
	// bareGlob matches a value that YAML would take for an alias or a map, and that people write without quotes.
	bareGlob = text.Regexp(`(?m)^(paths: +| *- +)([*{].*)$`)
	// listedGlob matches one of several globs between commas. A comma in braces belongs to the glob.
	listedGlob = text.Regexp(`(?:[^,{]|\{[^}]*\})+`)
)
