//go:build unix

package worktree

import (
	"time"

	"golang.org/x/sys/unix"
)

// lstat reports the inode's change time, which a program cannot set back as it can the modification time.
func lstat(path string) (fileStatus, error) {
	var stat unix.Stat_t
	err := unix.Lstat(path, &stat)
	kind := stat.Mode & unix.S_IFMT
	isBlob := kind == unix.S_IFREG || kind == unix.S_IFLNK
	return fileStatus{isDir: kind == unix.S_IFDIR, isBlob: isBlob, changed: time.Unix(stat.Ctim.Unix())}, err
}
