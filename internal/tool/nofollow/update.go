package nofollow

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// Update replaces the file at path, in one step, with what change makes of it. The file keeps its mode. If there is no
// file yet, change gets a Content without Info, and any missing folders are made once it has agreed. Updates in one
// folder take turns, also between processes. It returns the new version.
func Update(ctx context.Context, path string, change func(Content) ([]byte, error)) (string, error) {
	dir, err := openFolder(filepath.Dir(path))
	if errors.Is(err, fs.ErrNotExist) {
		if _, err = change(Content{}); err == nil {
			dir, err = makeFolder(filepath.Dir(path))
		}
	}
	if err != nil {
		return "", err
	}
	defer dir.close()
	unlock, err := dir.lock(ctx)
	if err != nil {
		return "", err
	}
	defer unlock()
	old, err := Load(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	data, err := change(old)
	if err != nil {
		return "", err
	}
	info, err := dir.replace(filepath.Base(path), data, old.Info)
	if err != nil {
		return "", err
	}
	return Content{Data: data, Partial: len(data) > MaxWhole, Info: info}.Version(), nil
}

// folder is an open folder, which stays the same one whatever happens to its path.
type folder struct {
	file *os.File
	root *os.Root
}

func openFolder(path string) (folder, error) {
	file, err := open(path)
	if err != nil {
		return folder{}, err
	}
	root, err := os.OpenRoot(path + string(filepath.Separator) + ".") // the dot keeps it from waiting on a pipe
	if err != nil {
		_ = file.Close()
		return folder{}, err
	}
	dir := folder{file, root}
	want, _ := file.Stat()
	if got, _ := root.Stat("."); !os.SameFile(want, got) {
		dir.close()
		return folder{}, ErrLink
	}
	return dir, nil
}

func makeFolder(path string) (folder, error) {
	dir, err := openFolder(path)
	if !errors.Is(err, fs.ErrNotExist) || path == filepath.Dir(path) {
		return dir, err
	}
	parent, err := makeFolder(filepath.Dir(path))
	if err != nil {
		return folder{}, err
	}
	defer parent.close()
	if err := parent.root.Mkdir(filepath.Base(path), 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return folder{}, err
	}
	return openFolder(path)
}

func (f folder) close() {
	_, _ = f.file.Close(), f.root.Close()
}

func (f folder) lock(ctx context.Context) (unlock func(), err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, 30*time.Second, errors.New("another program keeps its folder locked"))
	defer cancel()
	for ctx.Err() == nil {
		if unlock, busy := tryLock(f.file); !busy {
			return unlock, nil
		}
		time.Sleep(2 * time.Millisecond)
	}
	return nil, context.Cause(ctx)
}

func (f folder) replace(name string, data []byte, old fs.FileInfo) (fs.FileInfo, error) {
	mode := fs.FileMode(0o666)
	if old != nil {
		if old.Mode().Perm()&0o222 == 0 {
			return nil, errors.New("it is marked read-only")
		}
		mode = 0o600
	}
	temporary := ".mcp-subagents-" + rand.Text()[:10] + ".tmp"
	file, err := f.root.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return nil, err
	}
	info, err := fill(file, data, old)
	if err = errors.Join(err, file.Close()); err == nil {
		err = f.root.Rename(temporary, name)
	}
	if err != nil {
		_ = f.root.Remove(temporary)
	}
	return info, err
}

func fill(file *os.File, data []byte, old fs.FileInfo) (fs.FileInfo, error) {
	if _, err := file.Write(data); err != nil {
		return nil, err
	}
	if old != nil {
		keepOwner(file, old)
		_ = file.Chmod(old.Mode()) // fails only on a file system that has no modes
	}
	if err := file.Sync(); err != nil {
		return nil, err
	}
	return file.Stat()
}
