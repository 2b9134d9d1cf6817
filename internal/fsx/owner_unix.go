//go:build unix

package fsx

import (
	"io/fs"
	"os"
	"syscall"
)

// keepOwner gives file the owner and group of old. That matters when the server runs as root on someone else's files,
// as under sudo or in a container. Other users may not give a file away, and then it stays theirs.
func keepOwner(file *os.File, old fs.FileInfo) {
	if stat, ok := old.Sys().(*syscall.Stat_t); ok {
		_ = file.Chown(int(stat.Uid), int(stat.Gid))
	}
}
