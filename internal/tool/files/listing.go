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
)

const searchTime = time.Minute

var errFull = errors.New("the listing is full")

// listing collects the lines of a search's result, within a number of lines and of bytes.
type listing struct {
	out         strings.Builder
	lines, room int
}

func (l *listing) add(line string) error {
	if l.lines == 0 || l.out.Len()+len(line) >= l.room {
		return errFull
	}
	l.lines--
	l.out.WriteString(line)
	l.out.WriteByte('\n')
	return nil
}

// collect runs a search that adds to l, and returns the lines with a word on why they end early, if they do.
func (l *listing) collect(ctx context.Context, whenNone, whenFull string, search func(context.Context) error) (string, error) {
	timed, cancel := context.WithTimeout(ctx, searchTime)
	defer cancel()
	switch err := search(timed); {
	case errors.Is(err, errFull):
		return l.out.String() + whenFull, nil
	case errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil:
		return l.out.String() + "[The search stopped after a minute: give a narrower path.]", nil
	case err != nil:
		return "", err
	case l.out.Len() == 0:
		return whenNone, nil
	}
	return l.out.String(), nil
}

// listed returns a path for a listing, quoted if it could pass for several lines or is no text.
func listed(guard *policy.Guard, path string) string {
	if path = shown(guard, path); strings.ContainsFunc(path, unicode.IsControl) || !utf8.ValidString(path) {
		return strconv.Quote(path)
	}
	return path
}
