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
func Lstat(path string) (Status, error) { return lstatAt(unix.AT_FDCWD, path) }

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
		if status, err := lstatAt(descriptor, name); err == nil {
			entries = append(entries, NamedStatus{name, status})
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return entries, nil
}

func lstatAt(folder int, name string) (Status, error) {
	var stat unix.Stat_t
	var err error = unix.EINTR // A signal can interrupt the call on a network file system.
	for errors.Is(err, unix.EINTR) {
		err = unix.Fstatat(folder, name, &stat, unix.AT_SYMLINK_NOFOLLOW)
	}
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
