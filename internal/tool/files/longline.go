package files

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
)

// lineRest reads what is left of a line that lineReader.next has cut. It keeps the part that it read last.
type lineRest struct {
	readPart func() ([]byte, error)
	lines    *lineReader
	recent   []byte // the end of what has been read from the file
	unread   int    // how much of recent has not been passed on
	total    int
	err      error // why the line could not be read to its end
}

func (r *lineRest) Read(p []byte) (int, error) {
	for r.unread == 0 {
		if !r.lines.midLine {
			return 0, io.EOF
		}
		part, err := r.readPart()
		if err != nil {
			if !errors.Is(err, io.EOF) {
				r.err = err
			}
			return 0, err
		}
		r.recent = append(r.recent[max(len(r.recent)-bufferSize, 0):], part...)
		r.unread = len(part)
		r.total += len(part)
	}
	n := copy(p, r.recent[len(r.recent)-r.unread:])
	r.unread -= n
	return n, nil
}

// matchLongLine searches a line that is too long to hold, of which head has been read. It returns what to show of the first
// match, or "" if there is none.
func (s *search) matchLongLine(ctx context.Context, head []byte) (string, error) {
	rest := &lineRest{lines: &s.lines, readPart: func() ([]byte, error) { return s.lines.readPart(ctx) }}
	match := s.pattern.FindReaderIndex(bufio.NewReader(io.MultiReader(bytes.NewReader(head), rest)))
	recentStart := len(head) + rest.total - len(rest.recent)
	switch {
	case rest.err != nil || match == nil:
		return "", rest.err
	case match[0] < len(head):
		return excerptAt(head, match[0]), nil
	case match[0] >= recentStart:
		return excerptAt(rest.recent, match[0]-recentStart), nil
	}
	return fmt.Sprintf("[a match from byte %d of this line]", match[0]+1), nil
}
