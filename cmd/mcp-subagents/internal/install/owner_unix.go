//go:build unix

package install

import (
	"io/fs"
	"os"
	"syscall"
)

// copyOwner matters under sudo, where the file would pass to root.
func copyOwner(to *os.File, from fs.FileInfo) error {
	stat := from.Sys().(*syscall.Stat_t)
	if err := to.Chown(int(stat.Uid), int(stat.Gid)); err != nil && int(stat.Uid) != os.Getuid() {
		return err
	}
	return nil // One's own file may be in a group that one is not in.
}
