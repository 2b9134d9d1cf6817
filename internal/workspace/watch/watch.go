// Package watch reads files that people write, and tells later whether any of what it read has changed.
//
// It polls the file system instead of subscribing to it. That works the same for a folder that does not exist yet, a
// link that is pointed elsewhere and a network drive, and it takes none of the watches that editors run short of.
package watch

import (
	"errors"
	"hash/crc32"
	"io/fs"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/document"
	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
)

// clockTick is the coarsest step in which a file system keeps modification times.
const clockTick = 2 * time.Second

var (
	errSpecial  = errors.New("it is not a regular file")
	errTooLarge = errors.New("the file passes the limit of 1 MiB")
)

// Files remembers every path that was read through it, missing ones too.
// The zero value is ready, and it is safe for concurrent use.
type Files struct {
	mu        sync.Mutex
	snapshots []snapshot
}

// A snapshot is how a path looked when it was read.
type snapshot struct {
	path string
	info fs.FileInfo // nil if it was missing
	// A write just after the read may leave size and time as they were, so a recently changed path is also compared by
	// the checksum of its content.
	recent bool
	sum    uint32
}

// Missing reports whether err only says that nothing is there.
func Missing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// Read returns a regular file's content. It never opens a pipe or a device. Errors do not repeat the path.
func (f *Files) Read(path string) ([]byte, error) {
	var data []byte
	info, err := os.Stat(path)
	if err == nil {
		data, err = readFile(path, info)
	}
	f.add(snapshot{path: path, info: info, recent: recent(info), sum: crc32.ChecksumIEEE(data)})
	return data, fsx.WithoutPath(err)
}

// List returns a folder's entries, sorted by name. Errors do not repeat the path.
func (f *Files) List(dir string) ([]fs.DirEntry, error) {
	var entries []fs.DirEntry
	info, err := os.Stat(dir)
	if err == nil {
		entries, err = os.ReadDir(dir)
	}
	f.add(snapshot{path: dir, info: info, recent: recent(info), sum: sumOfNames(entries)})
	return entries, fsx.WithoutPath(err)
}

// Stat is os.Stat for a path that Changed is to check. Errors do not repeat the path.
func (f *Files) Stat(path string) (fs.FileInfo, error) {
	info, err := os.Stat(path)
	f.add(snapshot{path: path, info: info})
	return info, fsx.WithoutPath(err)
}

func (f *Files) add(s snapshot) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.snapshots = append(f.snapshots, s)
}

// Changed reports whether reading the same paths again might give something else.
func (f *Files) Changed() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	for i := range f.snapshots {
		s := &f.snapshots[i]
		info, _ := os.Stat(s.path)
		if !sameMetadata(s.info, info) {
			return true
		}
		if s.recent {
			stillRecent := recent(info)
			if sumOf(s.path, info) != s.sum {
				return true
			}
			s.recent = stillRecent
		}
	}
	return false
}

func sameMetadata(a, b fs.FileInfo) bool {
	if a == nil || b == nil {
		return a == nil && b == nil
	}
	return a.Size() == b.Size() && a.Mode() == b.Mode() && a.ModTime().Equal(b.ModTime()) && os.SameFile(a, b)
}

func recent(info fs.FileInfo) bool {
	return info != nil && time.Since(info.ModTime()).Abs() < clockTick
}

func sumOf(path string, info fs.FileInfo) uint32 {
	if info.IsDir() {
		entries, _ := os.ReadDir(path)
		return sumOfNames(entries)
	}
	data, _ := readFile(path, info)
	return crc32.ChecksumIEEE(data)
}

func sumOfNames(entries []fs.DirEntry) (sum uint32) {
	for _, entry := range entries {
		sum = crc32.Update(sum, crc32.IEEETable, []byte(entry.Name()+"/"))
	}
	return sum
}

func readFile(path string, info fs.FileInfo) ([]byte, error) {
	switch {
	case !info.Mode().IsRegular():
		return nil, errSpecial
	case info.Size() > document.MaxSize:
		return nil, errTooLarge
	}
	return document.ReadFile(path, info)
}
