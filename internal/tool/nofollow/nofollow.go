// Package nofollow reads and replaces files by their real paths. It follows no link in any part of a path, so the file
// that is used is the one that the gate allowed, even if a link has been put there since. Each system has its own open.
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

// These errors say why a path cannot be opened.
var (
	ErrLink    = errors.New("its path now holds a link, which is not followed")
	ErrFolder  = errors.New("it is a folder")
	ErrSpecial = errors.New("it is a pipe, socket or device, not a regular file")
)

// Open opens a regular file for reading.
func Open(path string) (*os.File, fs.FileInfo, error) {
	// Merely opening a device or a pipe has effects, so look first.
	if _, err := requireRegular(os.Lstat(path)); err != nil {
		return nil, nil, err
	}
	file, err := open(path)
	if err != nil {
		return nil, nil, err
	}
	info, err := requireRegular(file.Stat())
	if err != nil {
		_ = file.Close()
		return nil, nil, err
	}
	// Some of the kernel's files look regular, yet block for ever. A file on disk ignores the deadline.
	_ = file.SetReadDeadline(time.Now().Add(2 * time.Second))
	return file, info, nil
}

// openSized is OpenListed by way of Open.
func openSized(path string) (io.ReadCloser, int64, error) {
	file, info, err := Open(path)
	if err != nil {
		return nil, 0, err
	}
	return file, info.Size(), nil
}

// requireRegular passes on the result of a stat, with an error for anything but a regular file.
func requireRegular(info fs.FileInfo, err error) (fs.FileInfo, error) {
	switch {
	case err != nil || info.Mode().IsRegular():
		return info, err
	case info.IsDir():
		return nil, ErrFolder
	case info.Mode()&fs.ModeSymlink != 0:
		return nil, ErrLink
	}
	return nil, ErrSpecial
}

// openChecked is open for a system that cannot refuse links itself. A link made just after its check is followed.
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
	Data    []byte // the whole file, or at most its start if it is Partial
	Partial bool
	Info    fs.FileInfo
}

// Load reads a regular file, up to a little past MaxWhole.
func Load(path string) (Content, error) { return load(path, true) }

// LoadWhole is Load, but reads nothing of a file that is too large to hold whole.
func LoadWhole(path string) (Content, error) { return load(path, false) }

func load(path string, wantsStart bool) (Content, error) {
	file, info, err := Open(path)
	if err != nil {
		return Content{}, err
	}
	defer file.Close()
	if info.Size() > MaxWhole && !wantsStart {
		return Content{Partial: true, Info: info}, nil
	}
	data := bytes.NewBuffer(make([]byte, 0, min(info.Size(), MaxWhole)+bytes.MinRead+1))
	_, err = data.ReadFrom(io.LimitReader(file, MaxWhole+1))
	return Content{Data: data.Bytes(), Partial: data.Len() > MaxWhole, Info: info}, err
}

// Version is a hash of the content, or the size and modification time of a file that is too large to hash.
func (c Content) Version() string {
	if c.Partial {
		return stampVersion(c.Info)
	}
	sum := sha256.Sum256(c.Data)
	return hashVersion(sum[:])
}

func stampVersion(info fs.FileInfo) string {
	return fmt.Sprintf("%d@%d", info.Size(), info.ModTime().UnixNano())
}

func hashVersion(sum []byte) string { return hex.EncodeToString(sum[:12]) }
