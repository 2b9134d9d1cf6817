package protect

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
)

// asideSuffix ends the name of what is moved aside, so that no tool knows it by its name.
const asideSuffix = ".moved"

// moveAside moves a path that lies in one of roots to a new folder in the state directory, which no worker can read,
// and returns its new path. If it cannot get there, it stays in a folder beside its old place.
func moveAside(roots []string, path, stateDir string) (destination string, err error) {
	id := time.Now().Format("20060102-150405-") + rand.Text()[:8]
	holder := ".moved-aside-" + id
	err = inParent(roots, path, func(parent *os.Root, name string) error {
		moved := name[:min(len(name), 200)] + asideSuffix // a name has at most 255 bytes
		if err := parent.Mkdir(holder, 0o700); err != nil {
			return err
		}
		if err := errors.Join(openUp(parent, name), parent.Rename(name, filepath.Join(holder, moved))); err != nil {
			_ = parent.Remove(holder)
			return err
		}
		folder := filepath.Join(stateDir, "moved-aside", id)
		if carry(parent, filepath.Join(filepath.Dir(path), holder), folder) != nil {
			folder = filepath.Join(filepath.Dir(path), holder)
		}
		destination = filepath.Join(folder, moved)
		return nil
	})
	return destination, err
}

// carry moves a folder in parent to another place, which may be on another file system. A link that is put on its way
// can mislead nothing, since no other folder has its random name.
func carry(parent *os.Root, from, to string) error {
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	if os.Rename(from, to) == nil {
		return nil
	}
	source, err := parent.OpenRoot(filepath.Base(from))
	if err != nil {
		return err
	}
	defer source.Close()
	if err := os.CopyFS(to, source.FS()); err != nil {
		return errors.Join(err, os.RemoveAll(to))
	}
	_ = parent.RemoveAll(filepath.Base(from)) // what stays is a harmless copy
	return nil
}

// inParent calls fn with the folder that holds path, which is made if it is missing and is writable for that long.
// It follows no link out of the one of roots that holds path, since other commands may be running.
func inParent(roots []string, path string, fn func(parent *os.Root, name string) error) error {
	i := slices.IndexFunc(roots, func(root string) bool { return fsx.Within(root, filepath.Dir(path)) })
	if i < 0 {
		return fmt.Errorf("%s lies in no writable folder", path)
	}
	root, err := os.OpenRoot(roots[i])
	if err != nil {
		return err
	}
	defer root.Close()
	below, _ := fsx.Rel(roots[i], filepath.Dir(path))
	below = filepath.Clean(below)
	if err := root.MkdirAll(below, 0o755); err != nil {
		return err
	}
	info, err := root.Stat(below)
	if err != nil {
		return err
	}
	if info.Mode().Perm()&ownerAccess != ownerAccess && root.Chmod(below, info.Mode()|ownerAccess) == nil {
		defer func() { _ = root.Chmod(below, info.Mode()) }()
	}
	parent, err := root.OpenRoot(below)
	if err != nil {
		return err
	}
	defer parent.Close()
	return fn(parent, filepath.Base(path))
}

// ownerAccess lets a folder's owner list, enter and change it.
const ownerAccess fs.FileMode = 0o700

// openUp gives the owner of a folder full access, without which it can be neither searched nor moved. It leaves a file alone.
func openUp(parent *os.Root, name string) error {
	info, err := parent.Lstat(name)
	if err != nil || !info.IsDir() || info.Mode().Perm()&ownerAccess == ownerAccess {
		return err
	}
	return parent.Chmod(name, info.Mode()|ownerAccess)
}
