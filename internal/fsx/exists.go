package fsx

import "os"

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
