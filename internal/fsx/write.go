package fsx

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// A Replacement is the next version of a file.
type Replacement struct {
	Data []byte
	// Rest, if set, is copied after Data. It is for content that may be too large to hold in memory.
	Rest io.Reader
	// LinkTarget, if set, makes the file a symbolic link instead.
	LinkTarget string
	// Mode is the file's mode. The umask applies to it unless Old is set.
	Mode fs.FileMode
	// Old describes the regular file that is replaced, if there is one. Its owner is kept where the system allows.
	Old fs.FileInfo
	// RequireOwner makes it an error if the owner of Old, or Mode, cannot be kept.
	RequireOwner bool
	// TempName names the temporary file, so that the caller can find what a crash left. The default is random.
	TempName string
	// BeforeRename, if set, is the last step before the file is replaced. Its error leaves the file as it was.
	BeforeRename func(written fs.FileInfo) error
}

// Replace puts a new version of the file name in dir atomically: it writes a temporary file beside it, syncs that to
// disk and renames it. After an error or a crash the old version is whole. It returns the new version's metadata.
func Replace(dir *os.Root, name string, r Replacement) (fs.FileInfo, error) {
	if r.TempName == "" {
		r.TempName = ".mcp-subagents-" + rand.Text()[:10] + ".tmp"
	}
	temp := filepath.Join(filepath.Dir(name), r.TempName)
	written, err := r.write(dir, temp)
	if err == nil && r.BeforeRename != nil {
		err = r.BeforeRename(written)
	}
	if err == nil {
		err = dir.Rename(temp, name)
	}
	if err != nil {
		_ = dir.Remove(temp) // it may not have been made
		return nil, err
	}
	return written, nil
}

func (r Replacement) write(dir *os.Root, temp string) (_ fs.FileInfo, err error) {
	if r.LinkTarget != "" {
		if err := dir.Symlink(r.LinkTarget, temp); err != nil {
			return nil, err
		}
		return dir.Lstat(temp)
	}
	mode := r.Mode.Perm()
	if r.Old != nil {
		mode = 0o600 // private until it has the old file's owner and group
	}
	file, err := dir.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	if _, err := file.Write(r.Data); err != nil {
		return nil, err
	}
	if r.Rest != nil {
		if _, err := io.Copy(file, r.Rest); err != nil {
			return nil, err
		}
	}
	if r.Old != nil {
		// Only root may give a file away, and some file systems have no modes.
		if err := errors.Join(keepOwner(file, r.Old), file.Chmod(r.Mode)); err != nil && r.RequireOwner {
			return nil, err
		}
	}
	if err := file.Sync(); err != nil {
		return nil, err
	}
	return file.Stat()
}

// ReplacePath is [Replace] for a path. It makes any missing folders, which only this user may enter.
func ReplacePath(path string, r Replacement) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	dir, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	_, err = Replace(dir, filepath.Base(path), r)
	return err
}

// WritePrivate is [ReplacePath] for one of the program's own files, which only this user may read.
func WritePrivate(path string, data []byte) error {
	return ReplacePath(path, Replacement{Data: data, Mode: 0o600})
}
