package worktree

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
)

const lockRetry = 5 * time.Millisecond

// withFileLock calls f under a lock that holds across processes. The system releases it if this process dies.
func withFileLock(ctx context.Context, path string, f func() error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	lock := flock.New(path)
	if _, err := lock.TryLockContext(ctx, lockRetry); err != nil {
		return fmt.Errorf("lock %s: %w", path, err)
	}
	defer lock.Close()
	return f()
}

func writeFile(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o600)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// modTime returns when a file was modified, or the zero time if it is missing.
func modTime(path string) time.Time {
	info, err := os.Stat(path)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

// listDir returns the names in a folder, which may be missing.
func listDir(dir string) (names []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// hasEntries reports whether a folder, which may be missing, has anything in it. It reads no more than it must.
func hasEntries(dir string) bool {
	folder, err := os.Open(dir)
	if err != nil {
		return false
	}
	defer folder.Close()
	names, _ := folder.Readdirnames(1)
	return len(names) > 0
}

// removeAll is os.RemoveAll that also removes read-only folders, such as those of Go's module cache.
func removeAll(path string) error {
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

// dirTree looks at paths under top as git does: what lies behind a link does not exist. It looks at each folder once.
type dirTree struct {
	top  string
	dirs map[string]error // the results of checkDir
}

func newDirTree(top string) dirTree { return dirTree{top, map[string]error{".": nil}} }

func (d dirTree) lstat(name string) (fsx.Status, error) {
	if !filepath.IsLocal(name) { // A damaged index or tree can hold any path.
		return fsx.Status{}, fs.ErrNotExist
	}
	if err := d.checkDir(path.Dir(name)); err != nil {
		return fsx.Status{}, err
	}
	return fsx.Lstat(filepath.Join(d.top, name))
}

// checkDir returns nil if dir is a folder, and fs.ErrNotExist if it is missing or something else.
func (d dirTree) checkDir(dir string) error {
	if err, known := d.dirs[dir]; known {
		return err
	}
	status, err := d.lstat(dir)
	if err == nil && !status.IsDir {
		err = fs.ErrNotExist
	}
	d.dirs[dir] = err
	return err
}

func (d dirTree) isDir(dir string) bool { return d.checkDir(dir) == nil }

// isFree reports whether name can be made without replacing a file or passing through a link.
func (d dirTree) isFree(name string) bool {
	dir := path.Dir(name)
	return !exists(filepath.Join(d.top, name)) && (d.isDir(dir) || d.isFree(dir))
}
