package journal

import (
	"fmt"
	"html"
	"strings"
)

// The tags that tell a model whose words it reads.
const (
	messageTag = "team-message"
	resultTag  = "agent-result"
)

// WrapMessage marks content as a message from the named member.
func WrapMessage(from, content string) string {
	return fmt.Sprintf(`<%s from="%s">%s</%[1]s>`, messageTag, html.EscapeString(from), Defuse(content))
}

// WrapResult marks content as the named agent's response.
func WrapResult(from, status, content string) string {
	return fmt.Sprintf("<%s from=\"%s\" status=\"%s\">\n%s\n</%[1]s>", resultTag, html.EscapeString(from), status, Defuse(content))
}

// Defuse escapes each "<" that would open or close a wrapper. All other markup and code stays as it is.
func Defuse(content string) string {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(content, "<")
		out.WriteString(before)
		if !found {
			return out.String()
		}
		name := strings.TrimLeft(after, "/ \t\r\n")
		if startsWith(name, messageTag) || startsWith(name, resultTag) {
			out.WriteString("&lt;")
		} else {
			out.WriteString("<")
		}
		content = after
	}
}

func startsWith(s, tag string) bool {
	return len(s) >= len(tag) && strings.EqualFold(s[:len(tag)], tag)
}
