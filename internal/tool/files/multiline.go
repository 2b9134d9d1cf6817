package files

import (
	"bytes"
	"context"
	"errors"
	"io"
	"iter"

	"github.com/mcpsubagents/mcp-subagents/internal/tool/nofollow"
)

// searchAcrossLines is searchLines for a pattern that may span lines. It has to hold the text, so it searches only the start
// of a very large file.
func (s *search) searchAcrossLines(ctx context.Context, found entry) (count int, err error) {
	content, whole, err := s.loadLines(ctx)
	if err != nil {
		return 0, err
	}
	if !whole {
		s.omit(tooLarge, found)
	}
	if s.pattern.mayMiss(content) {
		s.omit(notUTF8, found)
	}
	if !s.pattern.matches(content) {
		return 0, nil
	}
	if s.OutputMode == listFiles && !s.pattern.matches(nil) { // An empty match may lie after the last line, where it does not count.
		return 1, nil
	}
	nextMatch, stop := iter.Pull(s.pattern.all(ctx, content))
	defer stop()
	match, more := nextMatch()
	var number, start int
	for line := range bytes.Lines(content) {
		number++
		end := start + len(line)
		line = bytes.TrimSuffix(line, []byte("\n"))
		touched := false
		for more && match.start < end {
			part := span{max(match.start-start, 0), min(match.end-start, len(line))}
			// As in ripgrep, a match that spans lines counts once, and so does a line with several matches in it.
			if match.start >= start && (!touched || match.end > end) {
				count++
			}
			if s.OutputMode == listLines && (s.OnlyMatching || !touched) {
				if err := s.printMatch(number, line, part); err != nil {
					return 0, err
				}
			}
			touched = true
			if match.end > end {
				break
			}
			match, more = nextMatch()
		}
		if !touched {
			if err := s.printer.pass(number, line); err != nil {
				return 0, err
			}
		}
		start = end
	}
	return count, ctx.Err()
}

// loadLines returns the file's lines, each with an LF as its end, and whether all of them fit.
func (s *search) loadLines(ctx context.Context) (content []byte, whole bool, err error) {
	content = s.window[:0]
	defer func() { s.window = content }()
	for {
		if lines := s.lines.ahead(); len(content)+len(lines) <= nofollow.MaxWhole && bytes.IndexByte(lines, '\r') < 0 {
			content = append(content, lines...)
			s.lines.skip(lines)
		}
		line, err := s.lines.next(ctx, nofollow.MaxWhole-len(content))
		switch {
		case errors.Is(err, io.EOF):
			return content, true, nil
		case err != nil:
			return nil, false, err
		case len(content)+len(line) > nofollow.MaxWhole:
			return append(content, line...), false, nil
		}
		content = append(append(content, line...), '\n')
	}
}
