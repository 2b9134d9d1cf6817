package fsx

import (
	"errors"
	"io/fs"
	"os"
)

// Exists reports whether there is anything at path, even a link that leads nowhere.
func Exists(path string) bool {
	_, err := Lstat(path)
	return err == nil
}

// IsFolder reports whether path is a folder, or leads to one.
func IsFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// WithoutPath returns the cause of an error about a file, for a caller who names the file in its own words. It returns any other
// error, and nil, as it is.
func WithoutPath(err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return failure.Err
	}
	return err
}
