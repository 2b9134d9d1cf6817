package files

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

const searchTimeout = time.Minute

var errFull = errors.New("the listing is full")

// listing collects the lines of a search's result.
type listing struct {
	out                 strings.Builder
	linesLeft, maxBytes int
	limit               int // of the whole result
	offset              int // how many of the first lines to leave out
	count               int // the lines so far, with those
	omitted             omissions
	binaryMatches       names // the binary files that match, which have no lines to show
}

// notesSize is the number of a result's bytes that are reserved for the notes after a listing.
const notesSize = 1000

// newListing returns a listing of up to maxLines whose result keeps within limit bytes.
func newListing(maxLines, limit int) listing {
	return listing{linesLeft: maxLines, maxBytes: limit - min(notesSize, max(limit/4, footerSize)), limit: limit}
}

// add appends a line, or returns errFull if that would pass a limit.
func (l *listing) add(line string) error {
	if l.count < l.offset {
		l.count++
		return nil
	}
	if l.linesLeft == 0 || l.out.Len()+len(line) >= l.maxBytes {
		return errFull
	}
	l.count++
	l.linesLeft--
	l.out.WriteString(line + "\n")
	return nil
}

// collect runs a search that adds to l, and returns the lines with notes on what it left out.
func (l *listing) collect(
	ctx context.Context, whenNone string, whenFull func() string, search func(context.Context) error,
) (tool.Result, error) {
	timed, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	err := search(timed)
	found := l.out.Len() > 0 || l.binaryMatches.count > 0
	var notes []string
	switch {
	case errors.Is(err, errFull):
		found = true
		notes = append(notes, whenFull())
	case errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil:
		notes = append(notes, "[The search stopped after a minute: give a narrower path.]")
	case err != nil:
		return tool.Result{}, err
	case l.count > 0 && l.out.Len() == 0:
		notes = append(notes, "The offset is past the end: the results have "+plural(l.count, "line")+".")
	case !found:
		notes = append(notes, whenNone)
	}
	if l.binaryMatches.count > 0 {
		notes = append(notes, "[Binary files that match: "+l.binaryMatches.String()+".]")
	}
	if note := l.omitted.note(found); note != "" {
		notes = append(notes, note)
	}
	return tool.Result{Text: l.out.String() + text.Shorten(strings.Join(notes, "\n"), l.limit-l.out.Len())}, nil
}

// listedPath is shortPath, quoted if it holds control characters, such as a line break, or is not UTF-8.
func listedPath(guard *policy.Guard, path string) string {
	if path = shortPath(guard, path); strings.ContainsFunc(path, unicode.IsControl) || !utf8.ValidString(path) {
		return strconv.Quote(path)
	}
	return path
}
