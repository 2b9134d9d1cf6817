//go:build unix

package fsx

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Lstat describes path itself, not the target of a link.
func Lstat(path string) (Status, error) {
	var stat unix.Stat_t
	err := unix.Lstat(path, &stat)
	return statusOf(&stat), err
}

// LstatEntries describes each entry of a folder, sorted by name. It costs less than a call of [Lstat] for each, because the
// system looks up the folder's path only once. An entry that is deleted meanwhile is left out.
func LstatEntries(dir string) ([]NamedStatus, error) {
	folder, err := os.OpenFile(dir, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	names, err := folder.Readdirnames(-1)
	if err != nil {
		return nil, err
	}
	slices.Sort(names)
	descriptor := int(folder.Fd())
	entries := make([]NamedStatus, 0, len(names))
	for _, name := range names {
		var stat unix.Stat_t
		if err := unix.Fstatat(descriptor, name, &stat, unix.AT_SYMLINK_NOFOLLOW); err == nil {
			entries = append(entries, NamedStatus{name, statusOf(&stat)})
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return entries, nil
}

func statusOf(stat *unix.Stat_t) Status {
	kind := stat.Mode & unix.S_IFMT
	isFile := kind == unix.S_IFREG || kind == unix.S_IFLNK
	return Status{IsDir: kind == unix.S_IFDIR, IsFileOrLink: isFile, Changed: time.Unix(stat.Ctim.Unix())}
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
