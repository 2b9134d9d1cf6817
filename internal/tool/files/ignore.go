package files

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
)

// ignoreRule is one line of a .gitignore file.
type ignoreRule struct {
	dir      string // the folder of that file
	pattern  string
	anchored bool // it matches the path below dir, not just the last name
	folders  bool // it matches only folders
	negated  bool
}

// parseIgnore reads the text of the .gitignore file in dir. Like git, it skips a line that is no pattern.
func parseIgnore(dir, content string) []ignoreRule {
	var rules []ignoreRule
	for line := range strings.SplitSeq(content, "\n") {
		if strings.HasPrefix(line, "#") {
			continue
		}
		rule := ignoreRule{dir: dir}
		line, rule.negated = strings.CutPrefix(line, "!")
		line, rule.folders = strings.CutSuffix(asGlob(line), "/")
		rule.anchored = strings.Contains(line, "/")
		rule.pattern = strings.TrimPrefix(line, "/")
		if strings.HasSuffix(rule.pattern, "/**") {
			rule.pattern += "/*" // what is inside, and not the folder itself
		}
		if rule.pattern != "" && doublestar.ValidatePattern(rule.pattern) {
			rules = append(rules, rule)
		}
	}
	return rules
}

// asGlob drops the spaces that end a line unless they are escaped, and escapes braces, which mean nothing to git.
func asGlob(line string) string {
	var glob []byte
	end := 0
	for i := 0; i < len(line); i++ {
		c := line[i]
		if c == '\\' && i+1 < len(line) {
			i++
			glob = append(glob, '\\')
		} else if c == '{' || c == '}' {
			glob = append(glob, '\\')
		}
		glob = append(glob, line[i])
		if c != ' ' {
			end = len(glob)
		}
	}
	return string(glob[:end])
}

// ignored reports whether the last rule that matches file excludes it.
func ignored(rules []ignoreRule, file string, isFolder bool) bool {
	var dir, relative string
	for _, rule := range slices.Backward(rules) {
		if rule.dir != dir {
			dir = rule.dir
			relative, _ = fsx.Rel(dir, file)
			relative = filepath.ToSlash(relative)
		}
		name := relative
		if !rule.anchored {
			name = path.Base(relative)
		}
		if (isFolder || !rule.folders) && doublestar.MatchUnvalidated(rule.pattern, name) {
			return !rule.negated
		}
	}
	return false
}
