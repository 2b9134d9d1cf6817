package policy

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
)

const globSigns = `*?[]{}\`

// glob is one reading of a path rule: a folder or file, and a pattern for what lies in it.
type glob struct {
	base, pattern string // as written; an empty pattern takes in all of base
	dir, match    string // the same, in the spelling that paths are compared in
	needle        string // text that every match holds, to pass over most paths quickly
}

// globs returns the readings of a rule's content. A restriction gets every plausible one.
func (g *Guard) globs(content string, restricts bool, dirs []string) []glob {
	roots, content := g.anchor(filepath.ToSlash(content), restricts, dirs)
	prefix, pattern := splitGlob(content)
	var globs []glob
	for _, root := range roots {
		base := filepath.Join(root, prefix)
		globs = append(globs, newGlob(base, pattern, restricts))
		linked, rest := base, pattern
		if name, bare := strings.CutPrefix(pattern, "**/"); bare && !strings.ContainsAny(name, globSigns) {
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

// splitGlob parts the literal start of a glob from the pattern that follows, which is empty if it takes in everything.
func splitGlob(content string) (prefix, pattern string) {
	prefix, pattern = doublestar.SplitPattern(content)
	if !strings.ContainsAny(pattern, globSigns) {
		return path.Join(prefix, pattern), ""
	}
	if pattern == "**" {
		pattern = ""
	}
	return prefix, pattern
}

// topLevel recognises a path such as /lib/**, which is as likely to be the project's as the system's.
func topLevel(content string) bool {
	prefix, _ := splitGlob(content)
	return strings.HasPrefix(content, "/") && !strings.HasPrefix(content, "//") && strings.Count(prefix, "/") == 1
}

// anchor returns the folders at which a rule's path starts, and the path from there.
func (g *Guard) anchor(content string, restricts bool, dirs []string) (roots []string, rest string) {
	top, _ := fsx.SplitRoot(g.Workspace)
	if len(content) > 1 {
		content = strings.TrimSuffix(content, "/")
	}
	switch {
	case windows && len(content) > 3 && content[:2] == "//" && content[3] == '/':
		return []string{strings.ToUpper(content[2:3]) + `:\`}, content[4:]
	case filepath.VolumeName(content) != "":
		top, rest = fsx.SplitRoot(content)
		return []string{top}, strings.TrimPrefix(rest, "/")
	case strings.HasPrefix(content, "//"):
		return []string{top}, content[2:]
	case content == "~" || strings.HasPrefix(content, "~/"):
		return []string{g.Home}, "." + content[1:]
	case strings.HasPrefix(content, "/"):
		// To Claude Code this starts at the project, and to everyone else at the root of the disk.
		base, _ := splitGlob(content)
		if !topLevel(content) || restricts && !fsx.Within(filepath.Join(top, base), g.Workspace) {
			return []string{g.Workspace, top}, content[1:]
		}
		return []string{g.Workspace}, content[1:]
	case !strings.Contains(content, "/") && content != "." && content != "..":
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
		g.dir, g.match = fold(base), foldCase(pattern)
	}
	if !strings.ContainsAny(pattern, `[{\`) {
		for _, run := range strings.FieldsFunc(g.match, func(r rune) bool { return strings.ContainsRune("*?/", r) }) {
			if len(run) > len(g.needle) {
				g.needle = run
			}
		}
	}
	// A folder stands for what is in it, except that an allow for src/* stops at src's own files.
	if pattern != "" && !strings.HasSuffix(pattern, "**") && (restricts || !strings.ContainsAny(path.Base(pattern), globSigns)) {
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

func (r *rule) fitsPlace(p *place) bool {
	for i := range r.globs {
		if g := &r.globs[i]; r.restricts() && slices.ContainsFunc(p.folded, g.matches) || !r.restricts() && g.matches(p.exact) {
			return true
		}
	}
	return false
}

// HiddenGlobs returns the paths of the Read rules that deny or ask, as absolute doublestar patterns with forward
// slashes. A folder that matches stands for all that is in it. Hides has the last word on each match.
func (g *Guard) HiddenGlobs() []string {
	var patterns []string
	for _, l := range g.prepared().levels {
		for _, r := range slices.Concat(l.deny, l.ask, l.patterns) {
			if !r.restricts() || !r.is("read") {
				continue
			}
			for _, glob := range r.globs {
				if topLevel(r.Content) && !fsx.Within(g.Workspace, glob.base) {
					continue // no command would start without the system's /lib
				}
				for _, base := range []string{glob.base, moved(glob.base, g.Workspace, g.Worktree)} {
					patterns = append(patterns, path.Join(escapeGlob(filepath.ToSlash(base)), glob.pattern))
				}
			}
		}
	}
	slices.Sort(patterns)
	return slices.Compact(patterns)
}

func escapeGlob(name string) string {
	var escaped strings.Builder
	for i := range len(name) {
		if strings.IndexByte(globSigns, name[i]) >= 0 {
			escaped.WriteByte('\\')
		}
		escaped.WriteByte(name[i])
	}
	return escaped.String()
}
