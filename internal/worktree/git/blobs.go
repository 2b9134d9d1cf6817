package git

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// WriteBlob stores content, and returns its blob.
func (g Git) WriteBlob(ctx context.Context, content string) (string, error) {
	return g.Stdin([]string{content}, "").Line(ctx, "hash-object", "-w", "--stdin")
}

// ReadBlobs returns the content of each of blobs. It holds all of that in memory, and so is for small files.
func (g Git) ReadBlobs(ctx context.Context, blobs []string) (map[string]string, error) {
	if len(blobs) == 0 {
		return nil, nil
	}
	output, err := g.Stdin(blobs, "\n").Run(ctx, "cat-file", batchFormat)
	if err != nil {
		return nil, err
	}
	spans, err := locateBlobs(strings.NewReader(output), blobs)
	contents := make(map[string]string, len(spans))
	for blob, s := range spans {
		contents[blob] = output[s.offset : s.offset+s.size]
	}
	return contents, err
}

// Blobs holds the contents of blobs in a temporary file, so that they take no memory however large they are.
type Blobs struct {
	file  *os.File
	spans map[string]span
}

// OpenBlobs copies blobs into a new file at tempPath, which Close removes.
func (g Git) OpenBlobs(ctx context.Context, tempPath string, blobs []string) (*Blobs, error) {
	if len(blobs) == 0 {
		return &Blobs{}, nil
	}
	if err := os.MkdirAll(filepath.Dir(tempPath), 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(tempPath, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	b := &Blobs{file: file}
	blobs = slices.Compact(slices.Sorted(slices.Values(blobs)))
	if err = g.Stdin(blobs, "\n").runInto(ctx, file, []string{"cat-file", "--buffer", batchFormat}); err == nil {
		b.spans, err = locateBlobs(file, blobs)
	}
	if err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

// Reader returns the content of one of the blobs. It is empty for the blob of an absent Entry.
func (b *Blobs) Reader(blob string) io.Reader {
	s := b.spans[blob]
	return io.NewSectionReader(b.file, s.offset, s.size)
}

// Close removes the temporary file.
func (b *Blobs) Close() error {
	if b.file == nil {
		return nil
	}
	return errors.Join(b.file.Close(), os.Remove(b.file.Name()))
}

// batchFormat makes cat-file print each blob as a line with its size, then its content and a newline.
const batchFormat = "--batch=%(objectsize)"

// span is where a blob's content lies in the output of cat-file.
type span struct{ offset, size int64 }

// locateBlobs finds each of blobs in what cat-file has printed for them. It fails if one is missing or cut short.
func locateBlobs(output io.ReaderAt, blobs []string) (map[string]span, error) {
	spans := make(map[string]span, len(blobs))
	buffer := make([]byte, 128) // The longest header is "BLOB missing".
	var offset int64
	for _, blob := range blobs {
		n, _ := output.ReadAt(buffer, offset) // A read that fails leaves no number.
		header, _, _ := strings.Cut(string(buffer[:n]), "\n")
		size, err := strconv.ParseInt(header, 10, 64)
		if err != nil {
			return nil, fmt.Errorf("git cat-file: %s", header)
		}
		offset += int64(len(header)) + 1
		if n, _ := output.ReadAt(buffer[:1], offset+size); n == 0 {
			return nil, fmt.Errorf("git cat-file: %s is cut short", blob)
		}
		spans[blob] = span{offset, size}
		offset += size + 1
	}
	return spans, nil
}
