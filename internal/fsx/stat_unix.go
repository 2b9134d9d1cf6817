//go:build unix

package fsx

import (
	"io/fs"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Lstat describes path itself, not the target of a link.
func Lstat(path string) (Status, error) {
	var stat unix.Stat_t
	err := unix.Lstat(path, &stat)
	kind := stat.Mode & unix.S_IFMT
	isFile := kind == unix.S_IFREG || kind == unix.S_IFLNK
	return Status{IsDir: kind == unix.S_IFDIR, IsFileOrLink: isFile, Changed: time.Unix(stat.Ctim.Unix())}, err
}

// keepOwner gives file the owner and group of old, which matters under sudo or in a container. It fails if the file
// would change hands. Losing only the group is no error, since one's own file may be in a group that one is not in.
func keepOwner(file *os.File, old fs.FileInfo) error {
	stat := old.Sys().(*syscall.Stat_t)
	if err := file.Chown(int(stat.Uid), int(stat.Gid)); err != nil && int(stat.Uid) != os.Getuid() {
		return err
	}
	return nil
}
