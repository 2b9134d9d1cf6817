package files

import (
	"fmt"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// reason says why a search left out a file or folder, or a part of one.
type reason int

// The reasons, in the order in which they are told.
const (
	unreadable reason = iota
	largeBinary
	tooLarge
	notUTF8
	linkedFolder
	forbidden
	// These are told only when nothing was found, since they hold in most searches and would bury the rest.
	gitIgnored
	onlyRawBytes
	credentials
	reasonCount
)

var reasonTexts = [reasonCount]string{
	unreadable:   "could not be read",
	largeBinary:  "large and binary, searched only if given as path",
	tooLarge:     "over 16 MB, searched to the end only without multiline",
	notUTF8:      "not UTF-8, so only ASCII can match",
	linkedFolder: "linked folders, searched only if given as path",
	forbidden:    "not yours to read without asking",
	gitIgnored:   "ignored by git, searched only if given as path",
	onlyRawBytes: "binary, so compressed text cannot match",
	credentials:  "their credentials",
}

// names counts paths, and keeps the first few.
type names struct {
	first []string
	count int
}

func (n *names) add(path string) {
	const maxNames, maxLength = 3, 80
	if n.count++; n.count <= maxNames {
		n.first = append(n.first, text.Shorten(path, maxLength))
	}
}

func (n *names) String() string {
	if more := n.count - len(n.first); more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(n.first, ", "), more)
	}
	return strings.Join(n.first, ", ")
}

// omissions records what a search left out, so that a miss is never taken for proof that the text is not there.
type omissions [reasonCount]names

// note returns the line that tells of them, or "" if there is nothing to tell. What the worker may not read is only counted.
func (o *omissions) note(foundAny bool) string {
	var parts []string
	for why := range reasonCount {
		switch {
		case o[why].count == 0, foundAny && why >= gitIgnored:
		case why == forbidden:
			parts = append(parts, fmt.Sprintf("%s (%s)", plural(o[why].count, "path"), reasonTexts[why]))
		default:
			parts = append(parts, fmt.Sprintf("%s (%s)", &o[why], reasonTexts[why]))
		}
	}
	if len(parts) == 0 {
		return ""
	}
	return "[Not searched, or only in part: " + strings.Join(parts, "; ") + ".]"
}
