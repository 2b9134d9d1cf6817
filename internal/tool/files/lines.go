package files

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
)

const (
	sniffSize  = 8 << 10 // how much of a file's start decides whether it is binary
	bufferSize = 64 << 10
)

var errBinary = errors.New("it is a binary file")

// lineReader reads the lines of a text file of any size in bounded memory.
type lineReader struct {
	in      *bufio.Reader
	midLine bool // the last line was cut, and its rest is still unread
}

// reset starts on a new file, which a byte-order mark may declare to be UTF-16. It returns errBinary if that is not text,
// whose lines can be read all the same.
func (r *lineReader) reset(file io.Reader) error {
	r.in.Reset(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	r.midLine = false
	head, err := r.in.Peek(min(sniffSize, r.in.Size()))
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if bytes.IndexByte(head, 0) >= 0 || bytes.HasPrefix(head, []byte("%PDF-")) {
		return errBinary
	}
	return nil
}

// next returns the next line without its LF or CRLF, or io.EOF. The bytes are valid until the next call, and need not be
// UTF-8. A line of more than limit bytes may be cut, but only past the limit.
func (r *lineReader) next(ctx context.Context, limit int) (line []byte, err error) {
	for r.midLine {
		if _, err := r.readPart(ctx); err != nil {
			return nil, err
		}
	}
	if line, err = r.readPart(ctx); err != nil || !r.midLine {
		return line, err
	}
	line = bytes.Clone(line)
	for r.midLine && len(line) <= limit {
		part, err := r.readPart(ctx)
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		line = append(line, part...)
	}
	return line, nil
}

// readPart reads to the end of the line or of the buffer, and sets midLine if more of the line follows.
func (r *lineReader) readPart(ctx context.Context) (part []byte, err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	part, r.midLine, err = r.in.ReadLine()
	return part, err
}

// toValidUTF8 shows each byte that is not UTF-8 as U+FFFD. Valid data is returned without a copy.
func toValidUTF8(data []byte) []byte {
	if utf8.Valid(data) {
		return data
	}
	return runes.ReplaceIllFormed().Bytes(data)
}
