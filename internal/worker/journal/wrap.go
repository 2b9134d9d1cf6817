package journal

import (
	"fmt"
	"html"
	"regexp"
	"strings"
)

// These tags tell a model which agent wrote a text.
const (
	messageTag = "team-message"
	resultTag  = "agent-result"
)

// tagStart matches the start of an opening or closing tag, in any letter case and spacing.
var tagStart = regexp.MustCompile(`<([/ \t\r\n]*(?i:` + messageTag + `|` + resultTag + `))`)

// WrapMessage marks content as a message from the named member.
func WrapMessage(from, content string) string {
	return fmt.Sprintf(`<%s from="%s">%s</%[1]s>`, messageTag, html.EscapeString(from), EscapeTags(content))
}

// UnwrapMessage returns the content that WrapMessage marked, with its escapes. Any other text comes back as it is.
func UnwrapMessage(from, text string) string {
	opening, closing, _ := strings.Cut(WrapMessage(from, "\n"), "\n")
	if content, wrapped := strings.CutPrefix(text, opening); wrapped {
		return strings.TrimSuffix(content, closing)
	}
	return text
}

// WrapResult marks content as the named agent's response.
func WrapResult(from, status, content string) string {
	return fmt.Sprintf("<%s from=\"%s\" status=\"%s\">\n%s\n</%[1]s>", resultTag, html.EscapeString(from), status, EscapeTags(content))
}

// EscapeTags escapes each "<" that would open or close one of the tags, so that content cannot pose as another sender's.
// All other markup and code stays as it is.
func EscapeTags(content string) string {
	return tagStart.ReplaceAllString(content, "&lt;$1")
}
