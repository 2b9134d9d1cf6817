package wire

import (
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

var (
	// endsInHighSurrogate matches the end of a JSON string. Its first group has what shows that the backslash is not itself escaped.
	endsInHighSurrogate    = text.Regexp(`([^\\](?:\\\\)*)(\\u[dD][89abAB][[:xdigit:]]{2})"`)
	startsWithLowSurrogate = text.Regexp(`"(\\u[dD][c-fC-F][[:xdigit:]]{2})`)
)

// A surrogateJoiner mends a character that is split between two events. A gateway that cuts a reply into pieces by UTF-16
// units, as JavaScript does, can end one piece with the first half of an emoji. Decoded apart, both halves would become U+FFFD,
// also in the text of a file that the model writes.
type surrogateJoiner struct {
	high string // the escape that was taken off the end of a string
}

// join returns an event's JSON with the first half of a split character moved on to the event that has the second.
func (j *surrogateJoiner) join(data string) string {
	if !strings.Contains(data, `\ud`) && !strings.Contains(data, `\uD`) { // nearly every event, at a fraction of a match's cost
		return data
	}
	data = startsWithLowSurrogate().ReplaceAllString(data, `"`+j.high+`$1`)
	if end := endsInHighSurrogate().FindStringSubmatch(data); end != nil {
		j.high = end[2]
		data = endsInHighSurrogate().ReplaceAllString(data, `$1"`)
	}
	return data
}
