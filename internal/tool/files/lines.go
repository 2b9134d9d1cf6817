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
	midLine bool   // the last line was cut, and its rest is still unread
	long    []byte // a buffer for a line that is longer than that of in
}

// reset starts on a new file, which a byte-order mark may declare to be UTF-16. It returns errBinary if that is not text,
// whose lines can be read all the same.
func (r *lineReader) reset(file io.Reader) error {
	r.in.Reset(file)
	r.midLine = false
	head, err := r.head()
	switch {
	case err != nil:
	case bytes.HasPrefix(head, []byte("\uFEFF")):
		_, _ = r.in.Discard(len("\uFEFF")) // it is in the buffer
		head, err = r.head()
	case bytes.HasPrefix(head, []byte("\xff\xfe")), bytes.HasPrefix(head, []byte("\xfe\xff")):
		whole := io.MultiReader(bytes.NewReader(bytes.Clone(r.buffered())), file)
		r.in.Reset(transform.NewReader(whole, unicode.BOMOverride(transform.Nop)))
		head, err = r.head()
	}
	if err == nil && (bytes.IndexByte(head, 0) >= 0 || bytes.HasPrefix(head, []byte("%PDF-"))) {
		return errBinary
	}
	return err
}

// head returns the next sniffSize bytes, or as many as there are, and leaves them unread.
func (r *lineReader) head() ([]byte, error) {
	head, err := r.in.Peek(min(sniffSize, r.in.Size()))
	if errors.Is(err, io.EOF) {
		return head, nil
	}
	return head, err
}

func (r *lineReader) buffered() []byte {
	data, _ := r.in.Peek(r.in.Buffered()) // this reads nothing
	return data
}

// ahead returns the whole lines that follow, with their ends, as far as they are in the buffer.
func (r *lineReader) ahead() []byte {
	if r.midLine {
		return nil
	}
	data := r.buffered()
	return data[:bytes.LastIndexByte(data, '\n')+1]
}

// skip passes over a start of what ahead has returned, and returns its number of lines.
func (r *lineReader) skip(lines []byte) int {
	_, _ = r.in.Discard(len(lines)) // they are in the buffer
	return bytes.Count(lines, []byte{'\n'})
}

// next returns the next line without its LF or CRLF, or io.EOF. The bytes are valid until the next call, and need not be
// UTF-8. A line of more than limit bytes may be cut, but only past the limit.
func (r *lineReader) next(ctx context.Context, limit int) (line []byte, err error) {
	for r.midLine {
		if _, err := r.readPart(ctx); err != nil {
			return nil, err
		}
	}
	if line, err = r.readPart(ctx); err != nil || !r.midLine || len(line) > limit {
		return line, err
	}
	r.long = append(r.long[:0], line...)
	for r.midLine && len(r.long) <= limit {
		part, err := r.readPart(ctx)
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		r.long = append(r.long, part...)
	}
	return r.long, nil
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
