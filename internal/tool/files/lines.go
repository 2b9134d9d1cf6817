package files

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	sniffSize  = 8 << 10
	bufferSize = 64 << 10
)

var errBinary = errors.New("it is a binary file")

// lineReader gives the lines of a text file of any size in bounded memory.
type lineReader struct {
	in      *bufio.Reader
	long    []byte
	midLine bool // the rest of the last line is still unread
}

// start begins on what in holds, which is UTF-8, or UTF-16 with a byte-order mark.
func (r *lineReader) start(in *bufio.Reader) error {
	head, err := in.Peek(min(sniffSize, in.Size()))
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	switch code := encodingOf(head); {
	case code.order != nil:
		in = bufio.NewReader(transform.NewReader(in, unicode.BOMOverride(transform.Nop)))
	case bytes.IndexByte(head, 0) >= 0 || bytes.HasPrefix(head, []byte("%PDF-")):
		return errBinary
	default:
		_, _ = in.Discard(code.mark)
	}
	r.in, r.midLine = in, false
	return nil
}

// next returns a line without its ending, good until the next call, or io.EOF. Of a line that is longer than most
// bytes, it may return only a part that is too.
func (r *lineReader) next(ctx context.Context, most int) ([]byte, error) {
	r.long = r.long[:0]
	for skip := r.midLine; ; {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		line, err := r.in.ReadSlice('\n')
		r.midLine = errors.Is(err, bufio.ErrBufferFull)
		if skip && (err == nil || r.midLine) {
			skip = r.midLine
			continue
		}
		if r.midLine || len(r.long) > 0 {
			r.long = append(r.long, line...)
			line = r.long
		}
		switch {
		case r.midLine && len(line) <= most:
		case err == nil:
			return bytes.TrimSuffix(line[:len(line)-1], []byte("\r")), nil
		case r.midLine || errors.Is(err, io.EOF) && len(line) > 0 && !skip:
			return line, nil
		default:
			return nil, err
		}
	}
}

// readable replaces each byte that is not UTF-8 with U+FFFD, as Edit does when it looks for a match.
func readable(line []byte) []byte {
	if utf8.Valid(line) {
		return line
	}
	return []byte(string(bytes.Runes(line)))
}
