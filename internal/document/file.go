package document

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"
)

// ReadFile returns the content of the regular file at path, which info describes. Of a file larger than [MaxSize] it
// returns only enough to tell so. It never waits for a pipe, even one that has taken the file's place since.
func ReadFile(path string, info fs.FileInfo) ([]byte, error) {
	if !info.Mode().IsRegular() {
		return nil, errors.New("not a regular file")
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data := make([]byte, min(info.Size(), MaxSize+1))
	size, err := io.ReadFull(file, data)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = nil // The file has shrunk, as it does while an editor saves it.
	}
	return data[:size], err
}
