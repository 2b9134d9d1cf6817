// Package disk has the worktrees' dealings with the file system that need no git: locks between processes, a view of a folder
// that follows no link, and a trash for what is slow to delete.
package disk

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gofrs/flock"
)

// LockRetry is how often a lock that is held is tried again.
const LockRetry = 5 * time.Millisecond

// WithLock calls f under a lock that holds across processes. The system releases it if this process dies.
func WithLock(ctx context.Context, path string, f func() error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	lock := flock.New(path)
	if _, err := lock.TryLockContext(ctx, LockRetry); err != nil {
		return fmt.Errorf("lock %s: %w", path, err)
	}
	defer lock.Close()
	return f()
}

// WriteFile writes a private file, and makes its folder if need be.
func WriteFile(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o600)
}

// ModTime returns when a file was modified, or the zero time if it is missing.
func ModTime(path string) time.Time {
	info, err := os.Stat(path)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

// List returns the names in a folder, which may be missing.
func List(dir string) (names []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// HasEntries reports whether a folder, which may be missing, has anything in it. It reads no more than it must.
func HasEntries(dir string) bool {
	folder, err := os.Open(dir)
	if err != nil {
		return false
	}
	defer folder.Close()
	names, _ := folder.Readdirnames(1)
	return len(names) > 0
}

// RemoveAll is os.RemoveAll that also removes read-only folders, such as those of Go's module cache.
func RemoveAll(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	_ = filepath.WalkDir(path, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(name, 0o700) // The second RemoveAll reports what this misses.
		}
		return nil
	})
	return os.RemoveAll(path)
}

// ReadNonblocking opens a file for reading, without waiting if it is a named pipe.
const ReadNonblocking = os.O_RDONLY | syscall.O_NONBLOCK

// CertainlyBefore reports whether a file's time lies before moment, although a file system's clock goes in ticks. Those
// last up to two seconds where it keeps no fractions.
func CertainlyBefore(fileTime, moment time.Time) bool {
	tick := 20 * time.Millisecond
	if fileTime.Nanosecond() == 0 {
		tick = 2 * time.Second
	}
	return fileTime.Add(tick).Before(moment)
}

// OlderThan reports whether a file is missing, or has not been modified for age.
func OlderThan(path string, age time.Duration) bool { return time.Since(ModTime(path)) > age }

// ReadRegular returns the content of a regular file. Like git, it takes anything else, or an unreadable file, as empty.
func ReadRegular(path string) []byte { return readRegular(os.OpenFile, path) }

// ReadRegularIn is ReadRegular for a name in dir. It follows no link that leads out of dir.
func ReadRegularIn(dir, name string) []byte {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil
	}
	defer root.Close()
	return readRegular(root.OpenFile, name)
}

func readRegular(open func(string, int, fs.FileMode) (*os.File, error), name string) []byte {
	file, err := open(name, ReadNonblocking, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	data, _ := io.ReadAll(file)
	return data
}
