package files

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

const searchTimeout = time.Minute

var errFull = errors.New("the listing is full")

// listing collects the lines of a search's result.
type listing struct {
	out                 strings.Builder
	linesLeft, maxBytes int
}

// add appends a line, or returns errFull if that would pass a limit.
func (l *listing) add(line string) error {
	if l.linesLeft == 0 || l.out.Len()+len(line) >= l.maxBytes {
		return errFull
	}
	l.linesLeft--
	l.out.WriteString(line + "\n")
	return nil
}

// collect runs a search that adds to l, and returns the lines with a footer if it filled up or timed out.
func (l *listing) collect(ctx context.Context, whenNone, whenFull string, search func(context.Context) error) (tool.Result, error) {
	timed, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	switch err := search(timed); {
	case errors.Is(err, errFull):
		return tool.Result{Text: l.out.String() + whenFull}, nil
	case errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil:
		return tool.Result{Text: l.out.String() + "[The search stopped after a minute: give a narrower path.]"}, nil
	default:
		return tool.Result{Text: cmp.Or(l.out.String(), whenNone)}, err
	}
}

// listedPath is shortPath, quoted if it holds control characters, such as a line break, or is not UTF-8.
func listedPath(guard *policy.Guard, path string) string {
	if path = shortPath(guard, path); strings.ContainsFunc(path, unicode.IsControl) || !utf8.ValidString(path) {
		return strconv.Quote(path)
	}
	return path
}
