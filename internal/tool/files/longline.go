package files

import (
	"cmp"
	"context"
	"errors"
	"io"
	"unicode/utf8"

	"github.com/mcpsubagents/mcp-subagents/internal/tool/nofollow"
)

// longestLine returns the bytes of a line that are held. -o lists every match in a line, and so needs all that it can get.
func (s *search) longestLine() int {
	if s.OnlyMatching && s.OutputMode == listLines {
		return nofollow.MaxWhole
	}
	return 4 * bufferSize
}

// matchLongLine searches a line that is too long to hold, of which head has been read. It returns what to show of the first
// match, or "" if there is none.
func (s *search) matchLongLine(ctx context.Context, head []byte, clean func([]byte) []byte) (string, error) {
	window := head // the latest part of the line, after some of what came before
	progress, searched := s.pattern.start(), 0
	for {
		end := len(window)
		if s.lines.midLine { // leave what follows a match to show with it
			end = max(startOfCharacter(window, end-excerptSize), searched)
		}
		var n int
		progress, n = s.pattern.feed(progress, window[searched:end])
		searched += n
		if progress == matched || (!s.lines.midLine && s.pattern.accepts(progress)) {
			return s.excerptBefore(window, searched), nil
		}
		if !s.lines.midLine {
			return "", nil
		}
		dropped := max(searched-2*excerptSize, 0)
		s.window = append(s.window[:0], window[dropped:]...)
		part, err := s.lines.readPart(ctx)
		if err != nil && !errors.Is(err, io.EOF) {
			return "", err
		}
		s.window = append(s.window, clean(part)...)
		window, searched = s.window, searched-dropped
	}
}

// startOfCharacter returns where the character at an offset starts.
func startOfCharacter(text []byte, offset int) int {
	for start := offset; start >= max(offset-utf8.UTFMax+1, 0) && start < len(text); start-- {
		if utf8.RuneStart(text[start]) {
			return start
		}
	}
	return offset
}

// excerptBefore returns what to show of a match that ends at an offset: its start if that is near, and else its end.
func (s *search) excerptBefore(line []byte, end int) string {
	from := max(end-excerptSize, 0)
	if match, ok := s.pattern.findFrom(line[:min(end+excerptSize, len(line))], startOfCharacter(line, from)); ok {
		end = min(match.start, end)
	}
	return cmp.Or(excerptAt(line, end), "…")
}
