package policy

import (
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
)

const globChars = `*?[]{}\`

// glob is one interpretation of a path rule: a folder or file, and a pattern for what lies in it.
type glob struct {
	base, pattern string // as written; an empty pattern matches everything in base
	dir, match    string // the same as they are compared, which is normalized for a deny or ask rule
	needle        string // text that every match contains, to rule out most paths quickly
}

// compileGlobs returns the interpretations of a rule's path. A deny or ask rule gets every plausible one.
func (g *Guard) compileGlobs(content string, restricts bool, dirs []string) (globs []glob) {
	roots, content := g.anchor(filepath.ToSlash(content), restricts, dirs)
	prefix, pattern := splitGlob(content)
	for _, root := range roots {
		base := filepath.Join(root, prefix)
		globs = append(globs, newGlob(base, pattern, restricts))
		linked, rest := base, pattern // if the literal part is a link, the rule also covers its target
		if name, bare := strings.CutPrefix(pattern, "**/"); bare && !strings.ContainsAny(name, globChars) {
			linked, rest = filepath.Join(base, name), ""
		}
		// An allow rule follows only links outside the workspace: a cloned repository chooses where its own lead.
		if linked != g.Workspace && (restricts || !fsx.Within(g.Workspace, linked)) {
			if target := g.resolve(linked); target != linked && target != "" {
				globs = append(globs, newGlob(target, rest, restricts))
			}
		}
		if strings.ContainsAny(content, "[{") { // also a plain name, such as app/[id]
			globs = append(globs, newGlob(filepath.Join(root, strings.TrimSuffix(content, "/**")), "", restricts))
		}
	}
	return globs
}

// splitGlob splits a glob into its literal start and the pattern that follows, which is empty if it matches everything.
func splitGlob(content string) (prefix, pattern string) {
	prefix, pattern = doublestar.SplitPattern(content)
	if !strings.ContainsAny(pattern, globChars) {
		return path.Join(prefix, pattern), ""
	}
	if pattern == "**" {
		pattern = ""
	}
	return prefix, pattern
}

// isTopLevel recognises a path such as /lib/**, which is as likely to be the project's as the system's.
func isTopLevel(content string) bool {
	prefix, _ := splitGlob(content)
	return strings.HasPrefix(content, "/") && !strings.HasPrefix(content, "//") && strings.Count(prefix, "/") == 1
}

// anchor returns the folders at which a rule's path starts, and the path from there.
func (g *Guard) anchor(content string, restricts bool, dirs []string) (roots []string, rest string) {
	diskRoot, _ := fsx.SplitRoot(g.Workspace)
	if len(content) > 1 {
		content = strings.TrimSuffix(content, "/")
	}
	switch {
	case runtime.GOOS == "windows" && len(content) > 3 && content[:2] == "//" && content[3] == '/': // as in //c/data
		return []string{strings.ToUpper(content[2:3]) + `:\`}, content[4:]
	case filepath.VolumeName(content) != "":
		diskRoot, rest = fsx.SplitRoot(content)
		return []string{diskRoot}, strings.TrimPrefix(rest, "/")
	case strings.HasPrefix(content, "//"):
		return []string{diskRoot}, content[2:]
	case content == "~" || strings.HasPrefix(content, "~/"):
		return []string{g.Home}, "." + content[1:]
	case strings.HasPrefix(content, "/"):
		// To Claude Code this starts at the project, and to everyone else at the root of the disk.
		base, _ := splitGlob(content)
		if !isTopLevel(content) || (restricts && !fsx.Within(filepath.Join(diskRoot, base), g.Workspace)) {
			return []string{g.Workspace, diskRoot}, content[1:]
		}
		return []string{g.Workspace}, content[1:]
	case !strings.Contains(content, "/") && content != "." && content != "..": // a bare name matches at any depth
		content = "**/" + content
	}
	if restricts && strings.HasPrefix(content, "**/") {
		return outermost(union([]string{g.Workspace}, dirs)), content
	}
	return []string{g.Workspace}, content
}

func newGlob(base, pattern string, restricts bool) glob {
	g := glob{base: base, pattern: pattern, dir: base, match: pattern}
	if restricts {
		g.dir, g.match = normalize(base), foldCase(pattern)
	}
	if !strings.ContainsAny(pattern, `[{\`) {
		for _, run := range strings.FieldsFunc(g.match, func(r rune) bool { return strings.ContainsRune("*?/", r) }) {
			if len(run) > len(g.needle) {
				g.needle = run
			}
		}
	}
	// A folder stands for what is in it, except that an allow for src/* stops at src's own files.
	if pattern != "" && !strings.HasSuffix(pattern, "**") && (restricts || !strings.ContainsAny(path.Base(pattern), globChars)) {
		g.match += "/**"
	}
	return g
}

func (g *glob) matches(name string) bool {
	rest, ok := fsx.Rel(g.dir, name)
	if !ok || g.match == "" {
		return ok
	}
	return rest != "" && strings.Contains(rest, g.needle) && doublestar.MatchUnvalidated(g.match, filepath.ToSlash(rest))
}

func (r *rule) matchesPath(p pathNames) bool {
	names := p.normalized
	if !r.restricts() {
		names = []string{p.real}
	}
	return slices.ContainsFunc(r.globs, func(g glob) bool { return slices.ContainsFunc(names, g.matches) })
}

// HiddenGlobs returns the paths of the Read rules that deny or ask, as absolute doublestar patterns with forward
// slashes. A folder that matches stands for all that is in it. The caller must confirm each match with Hides.
func (g *Guard) HiddenGlobs() []string {
	escaper := strings.NewReplacer(`*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`, `{`, `\{`, `}`, `\}`, `\`, `\\`)
	hides := func(r *rule) bool { return r.restricts() && r.is("read") }
	var patterns []string
	for _, s := range g.compiled().scopes {
		for _, r := range filter(slices.Concat(s.deny, s.ask, s.patterns), hides) {
			for _, glob := range r.globs {
				if isTopLevel(r.Content) && !fsx.Within(g.Workspace, glob.base) {
					continue // no command would start without the system's /lib
				}
				for _, base := range []string{glob.base, rebase(glob.base, g.Workspace, g.Worktree)} {
					patterns = append(patterns, path.Join(escaper.Replace(filepath.ToSlash(base)), glob.pattern))
				}
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(patterns)))
}
