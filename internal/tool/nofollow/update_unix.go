//go:build unix

package nofollow

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
)

// tryLock locks the folder itself, which leaves no lock file among the user's. A file system without locks goes
// without.
func tryLock(dir *os.File) (unlock func(), busy bool) {
	fd := int(dir.Fd())
	err := syscall.Flock(fd, syscall.LOCK_EX|syscall.LOCK_NB)
	return func() { _ = syscall.Flock(fd, syscall.LOCK_UN) }, errors.Is(err, syscall.EWOULDBLOCK)
}

// keepOwner matters when the server runs as root on someone else's files, as in a container.
func keepOwner(file *os.File, old fs.FileInfo) {
	if stat, ok := old.Sys().(*syscall.Stat_t); ok {
		_ = file.Chown(int(stat.Uid), int(stat.Gid))
	}
}
