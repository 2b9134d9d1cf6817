package policy

import (
	"slices"
	"strings"
	"unicode"
)

// commandPatterns expands a rule's content into wildcard patterns, of which a command must match one. The suffix ":*"
// means "this, alone or with more after it", and the suffix " *" also matches the command with no arguments.
func commandPatterns(content string, restricts bool) (patterns []string) {
	space := innerSpace
	if restricts {
		space = " "
	}
	for _, text := range slices.Compact([]string{content, unquote(content, space)}) {
		if prefix, ok := strings.CutSuffix(text, ":*"); ok {
			prefix = strings.TrimSpace(prefix)
			patterns = append(patterns, prefix, prefix+" *", prefix+":*")
			if strings.HasSuffix(prefix, "/") || strings.HasSuffix(prefix, "=") {
				patterns = append(patterns, prefix+"*")
			}
		} else if bare, ok := strings.CutSuffix(text, " *"); ok {
			patterns = append(patterns, text, bare)
		} else {
			patterns = append(patterns, text)
		}
	}
	return patterns
}

// unquote spells a rule's content as join spells a command: with no quotes, one space between tokens, and space for each
// space within quotes. Content with an unclosed quote is returned as it is.
func unquote(content, space string) string {
	var text strings.Builder
	var quote, previous rune
	for _, r := range content {
		switch {
		case r == quote:
			quote = 0
		case quote == 0 && (r == '"' || r == '\''):
			quote = r
		case quote != 0 && r == ' ':
			text.WriteString(space)
		case quote != 0 || !unicode.IsSpace(r):
			text.WriteRune(r)
		case !unicode.IsSpace(previous):
			text.WriteByte(' ')
		}
		previous = r
	}
	if quote != 0 {
		return content
	}
	return text.String()
}

// matchesCommand matches a deny or ask rule against every variant of a command, and an allow rule against its exact text.
func (r *rule) matchesCommand(c *command) bool {
	return slices.ContainsFunc(r.commands, func(pattern string) bool {
		if r.restricts() {
			return slices.ContainsFunc(c.variants, func(variant string) bool { return wildcard(pattern, variant) })
		}
		// A rule for a wrapper covers the wrapped program only by naming it: Bash(env:*) does not allow "env rm x".
		namesProgram := pattern == "*" || c.unwrapped == c.written ||
			strings.Contains(pattern, " "+c.program) || strings.Contains(pattern, "/"+c.program)
		return (c.unwrapped != "" && wildcard(pattern, c.unwrapped)) || (namesProgram && wildcard(pattern, c.written))
	})
}
