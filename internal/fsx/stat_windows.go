package fsx

import (
	"io/fs"
	"os"
)

// Lstat describes path itself, not the target of a link.
func Lstat(path string) (Status, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return Status{}, err
	}
	return Status{IsDir: info.IsDir(), IsFileOrLink: info.Mode().Type()&^os.ModeSymlink == 0, Changed: info.ModTime()}, nil
}

// keepOwner does nothing on Windows, where a new file inherits its folder's access rules.
func keepOwner(*os.File, fs.FileInfo) error { return nil }
