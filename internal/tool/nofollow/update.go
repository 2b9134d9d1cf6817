package nofollow

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/gofrs/flock"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
)

// Update atomically replaces the file at path with what change returns, and returns the new [Content.Version]. The file
// keeps its mode and owner. For a missing file, change gets a Content without Info, and missing folders are made only
// if it succeeds. Updates in one folder are serialized, also between processes.
func Update(ctx context.Context, path string, change func(Content) ([]byte, error)) (string, error) {
	dir, err := openRoot(filepath.Dir(path))
	if errors.Is(err, fs.ErrNotExist) {
		if _, err := change(Content{}); err != nil {
			return "", err
		}
		dir, err = makeRoot(filepath.Dir(path))
	}
	if err != nil {
		return "", err
	}
	defer dir.Close()
	lock, err := lockFolder(ctx, dir)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	old, err := LoadWhole(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	data, err := change(old)
	if err != nil {
		return "", err
	}
	next := fsx.Replacement{Data: data, Mode: 0o666, Old: old.Info}
	if old.Info != nil {
		next.Mode = old.Info.Mode()
	}
	if next.Mode&0o222 == 0 {
		return "", errors.New("it is marked read-only")
	}
	info, err := fsx.Replace(dir, filepath.Base(path), next)
	if err != nil {
		return "", err
	}
	return Content{Data: data, Partial: len(data) > MaxWhole, Info: info}.Version(), nil
}

// openRoot opens the folder at path. os.OpenRoot follows links, so its result is compared with that of open.
func openRoot(path string) (*os.Root, error) {
	file, err := open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	root, err := os.OpenRoot(path + string(filepath.Separator) + ".") // with the dot, only a folder can be opened, never a pipe
	if err != nil {
		return nil, err
	}
	want, _ := file.Stat()
	if got, _ := root.Stat("."); !os.SameFile(want, got) {
		_ = root.Close()
		return nil, ErrLink
	}
	return root, nil
}

// makeRoot is openRoot that first makes the folder and its parents if they are missing.
func makeRoot(path string) (*os.Root, error) {
	dir, err := openRoot(path)
	if !errors.Is(err, fs.ErrNotExist) || path == filepath.Dir(path) {
		return dir, err
	}
	parent, err := makeRoot(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	defer parent.Close()
	if err := parent.Mkdir(filepath.Base(path), 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return openRoot(path)
}

// lockFolder locks the folder itself, which leaves no lock file among the user's files. Windows cannot do that, so there
// all of this user's updates share one lock file. On a file system that has no locks, it succeeds without one.
func lockFolder(ctx context.Context, dir *os.Root) (*flock.Flock, error) {
	lock := flock.New(dir.Name(), flock.SetFlag(os.O_RDONLY))
	if runtime.GOOS == "windows" {
		lock = flock.New(filepath.Join(os.TempDir(), "mcp-subagents-update.lock"))
	}
	ctx, cancel := context.WithTimeoutCause(ctx, 30*time.Second, errors.New("another program keeps its folder locked"))
	defer cancel()
	if locked, _ := lock.TryLockContext(ctx, 2*time.Millisecond); !locked && ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return lock, nil
}
