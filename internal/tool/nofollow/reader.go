package nofollow

import (
	"crypto/sha256"
	"hash"
	"io"
	"io/fs"
	"os"
)

// Reader reads a regular file in order, and tells its version without holding it.
type Reader struct {
	Info fs.FileInfo

	file *os.File
	hash hash.Hash // of what has been read
	size int64     // likewise
}

// NewReader opens a regular file. The caller must close it.
func NewReader(path string) (*Reader, error) {
	file, info, err := Open(path)
	if err != nil {
		return nil, err
	}
	return &Reader{Info: info, file: file, hash: sha256.New()}, nil
}

func (r *Reader) Read(p []byte) (int, error) {
	n, err := r.file.Read(p)
	if r.size += int64(n); !r.tooLarge() {
		r.hash.Write(p[:n])
	}
	return n, err
}

func (r *Reader) tooLarge() bool { return max(r.Info.Size(), r.size) > MaxWhole }

// Version returns the [Content.Version] of the very bytes that Read has returned, with those that follow. Nothing can be read
// after it.
func (r *Reader) Version() (string, error) {
	if !r.tooLarge() {
		if _, err := io.Copy(io.Discard, io.LimitReader(r, MaxWhole+1)); err != nil {
			return "", err
		}
	}
	if r.tooLarge() {
		return stampVersion(r.Info), nil
	}
	return hashVersion(r.hash.Sum(nil)), nil
}

// Close closes the file.
func (r *Reader) Close() error { return r.file.Close() }
