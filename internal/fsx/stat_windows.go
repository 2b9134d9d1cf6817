package fsx

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Lstat describes path itself, not the target of a link.
func Lstat(path string) (Status, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return Status{}, err
	}
	return Status{IsDir: info.IsDir(), IsFileOrLink: info.Mode().Type()&^os.ModeSymlink == 0, Changed: info.ModTime()}, nil
}

// LstatEntries describes each entry of a folder, sorted by name. An entry that is deleted meanwhile is left out.
func LstatEntries(dir string) (entries []NamedStatus, err error) {
	listed, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range listed { // The times in a listing can be out of date.
		if status, err := Lstat(filepath.Join(dir, entry.Name())); err == nil {
			entries = append(entries, NamedStatus{entry.Name(), status})
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return entries, nil
}

// keepOwner does nothing on Windows, where a new file inherits its folder's access rules.
func keepOwner(*os.File, fs.FileInfo) error { return nil }
