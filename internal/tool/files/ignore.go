package files

import (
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
	// Every match starts and ends with these, which rules out most names quickly.
	prefix, suffix string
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
		line, rule.folders = strings.CutSuffix(escapeBraces.Replace(trimSpaces(line)), "/")
		rule.anchored = strings.Contains(line, "/")
		rule.pattern = strings.TrimPrefix(line, "/")
		if strings.HasSuffix(rule.pattern, "/**") {
			rule.pattern += "/*" // what is inside, and not the folder itself
		}
		if rule.pattern != "" && doublestar.ValidatePattern(rule.pattern) {
			rule.prefix, rule.suffix = literalEnds(rule.pattern)
			rules = append(rules, rule)
		}
	}
	return rules
}

// literalEnds returns the plain text at the start and the end of a pattern, without a slash that ** can stand in for.
func literalEnds(pattern string) (prefix, suffix string) {
	const special = `*?[]\`
	first := strings.IndexAny(pattern, special)
	if first < 0 {
		return pattern, pattern
	}
	return strings.TrimSuffix(pattern[:first], "/"), strings.TrimPrefix(pattern[strings.LastIndexAny(pattern, special)+1:], "/")
}

// escapeBraces puts a backslash before each brace that has none, since braces mean nothing to git.
var escapeBraces = strings.NewReplacer(`\\`, `\\`, `\{`, `\{`, `\}`, `\}`, `{`, `\{`, `}`, `\}`)

// trimSpaces drops the spaces that end a line, but for one that is escaped.
func trimSpaces(line string) string {
	trimmed := strings.TrimRight(line, " ")
	if backslashes := len(trimmed) - len(strings.TrimRight(trimmed, `\`)); backslashes%2 == 1 && trimmed != line {
		return trimmed + " "
	}
	return trimmed
}

// ignored reports whether the last rule that matches file excludes it.
func ignored(rules []ignoreRule, file string, isFolder bool) bool {
	base := filepath.Base(file)
	var dir, below string // the path below the folder of the last anchored rule, which the next one most likely shares
	for i := range slices.Backward(rules) {
		rule, name := &rules[i], base
		if rule.anchored {
			if dir != rule.dir {
				below, _ = fsx.Rel(rule.dir, file)
				dir, below = rule.dir, filepath.ToSlash(below)
			}
			name = below
		}
		if (isFolder || !rule.folders) && strings.HasPrefix(name, rule.prefix) && strings.HasSuffix(name, rule.suffix) &&
			doublestar.MatchUnvalidated(rule.pattern, name) {
			return !rule.negated
		}
	}
	return false
}
