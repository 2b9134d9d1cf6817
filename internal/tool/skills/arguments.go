package skills

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

var word = text.Regexp(`"([^"]*)"|'([^']*)'|(\S+)`)

// withArguments fills in $ARGUMENTS, $ARGUMENTS[N], $N and $NAME as Claude Code does. names are those of the arguments,
// in order. Arguments for which the body has no place follow it.
func withArguments(body string, names []string, arguments string) string {
	var words []string
	for _, match := range word().FindAllStringSubmatch(arguments, -1) {
		words = append(words, strings.Join(match[1:], ""))
	}
	placed := false
	pattern := placeholders(names)
	body = pattern.ReplaceAllStringFunc(body, func(whole string) string {
		match := pattern.FindStringSubmatch(whole)
		backslashes, name := match[1], match[2]+match[3]
		if backslashes == `\` {
			return whole[1:]
		}
		value, ok := valueOf(name, names, words, arguments)
		if !ok {
			return whole
		}
		placed = true
		return backslashes + value
	})
	if !placed && arguments != "" {
		body += "\n\nARGUMENTS: " + arguments
	}
	return body
}

// placeholders matches a placeholder. Its groups are the backslashes before it, the N of $ARGUMENTS[N], and any other name.
func placeholders(names []string) *regexp.Regexp {
	choices := []string{"ARGUMENTS", `\d+`}
	for _, name := range names {
		choices = append(choices, regexp.QuoteMeta(strings.ToValidUTF8(name, "?")))
	}
	pattern := regexp.MustCompile(`(\\*)\$(?:ARGUMENTS\[(\d+)\]|(` + strings.Join(choices, "|") + `)\b)`)
	pattern.Longest()
	return pattern
}

// valueOf returns what a placeholder stands for. ok is false for a position beyond the last word, which stays as it is.
func valueOf(name string, names, words []string, all string) (value string, ok bool) {
	if name == "ARGUMENTS" {
		return all, true
	}
	position, err := strconv.Atoi(name)
	if err != nil {
		position = slices.Index(names, name)
	}
	if position >= 0 && position < len(words) {
		return words[position], true
	}
	return "", err != nil && position >= 0
}
