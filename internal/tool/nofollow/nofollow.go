// Package nofollow reads and replaces files by their real paths. It follows no link in any part of a path, so the file
// that is used is the one that was judged, whatever has happened on disk since.
package nofollow

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// MaxWhole is the size of the largest file that Load holds whole.
const MaxWhole = 16 << 20

// Why a path cannot be opened.
var (
	ErrLink    = errors.New("its path now holds a link, which is not followed")
	ErrFolder  = errors.New("it is a folder")
	ErrSpecial = errors.New("it is a pipe, socket or device, not a regular file")
)

// Open opens a regular file for reading.
func Open(path string) (*os.File, fs.FileInfo, error) {
	// Merely opening a device or a pipe has effects, so look first.
	info, err := os.Lstat(path)
	if err == nil {
		err = regular(info)
	}
	if err != nil {
		return nil, nil, err
	}
	file, err := open(path)
	if err != nil {
		return nil, nil, err
	}
	if info, err = file.Stat(); err == nil {
		err = regular(info)
	}
	if err != nil {
		_ = file.Close()
		return nil, nil, err
	}
	// Some of the kernel's files pass for regular, yet wait for ever. A file on disk takes no deadline.
	_ = file.SetReadDeadline(time.Now().Add(2 * time.Second))
	return file, info, nil
}

func regular(info fs.FileInfo) error {
	switch mode := info.Mode(); {
	case mode.IsRegular():
		return nil
	case mode.IsDir():
		return ErrFolder
	case mode&fs.ModeSymlink != 0:
		return ErrLink
	}
	return ErrSpecial
}

// openChecked is open for a system that cannot refuse links itself. It has a short gap between looking and opening.
func openChecked(path string, flags int) (*os.File, error) {
	for part := path; part != filepath.Dir(part); part = filepath.Dir(part) {
		if _, err := os.Readlink(part); err == nil {
			return nil, ErrLink
		}
	}
	return os.OpenFile(path, flags, 0)
}

// ReadDir lists a folder, in no order.
func ReadDir(path string) ([]fs.DirEntry, error) {
	dir, err := open(path)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return dir.ReadDir(-1)
}

// Content is what a file held when it was read.
type Content struct {
	// Data is the whole file, or only its start if it is Partial.
	Data    []byte
	Partial bool
	Info    fs.FileInfo
}

// Read reads an open file, up to a little past MaxWhole.
func Read(file *os.File, info fs.FileInfo) (Content, error) {
	data := bytes.NewBuffer(make([]byte, 0, min(info.Size(), MaxWhole)+bytes.MinRead+1))
	_, err := data.ReadFrom(io.LimitReader(file, MaxWhole+1))
	return Content{Data: data.Bytes(), Partial: data.Len() > MaxWhole, Info: info}, err
}

// Load opens and reads a regular file.
func Load(path string) (Content, error) {
	file, info, err := Open(path)
	if err != nil {
		return Content{}, err
	}
	defer file.Close()
	return Read(file, info)
}

// Version changes when the content does. Times count only for a file too large to compare.
func (c Content) Version() string {
	if c.Partial {
		return fmt.Sprintf("%d@%d", c.Info.Size(), c.Info.ModTime().UnixNano())
	}
	sum := sha256.Sum256(c.Data)
	return hex.EncodeToString(sum[:12])
}
