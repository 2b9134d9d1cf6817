//go:build unix

package fsx

import "syscall"

// FreeBytes returns how much this user can still write to the disk that holds a folder.
func FreeBytes(dir string) (int64, error) {
	var disk syscall.Statfs_t
	err := syscall.Statfs(dir, &disk)
	return int64(disk.Bavail) * int64(disk.Bsize), err //nolint:unconvert // the types differ between systems
}
