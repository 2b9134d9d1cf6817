package nofollow

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

const openFlags = unix.O_RDONLY | unix.O_NONBLOCK | unix.O_NOCTTY | unix.O_NOFOLLOW | unix.O_CLOEXEC

func open(path string) (*os.File, error) {
	fd, err := openDescriptor(path)
	if errors.Is(err, errors.ErrUnsupported) {
		return openChecked(path, openFlags)
	}
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), path), nil
}

// openDescriptor has the kernel refuse a link in any part of path. It returns errors.ErrUnsupported if the kernel cannot.
func openDescriptor(path string) (int, error) {
	for {
		fd, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: openFlags, Resolve: unix.RESOLVE_NO_SYMLINKS})
		switch {
		case err == nil:
			return fd, nil
		case errors.Is(err, unix.ELOOP):
			return 0, ErrLink
		case errors.Is(err, unix.ENOSYS), errors.Is(err, unix.EPERM): // before Linux 5.6, or under an old seccomp filter
			return 0, errors.ErrUnsupported
		case !errors.Is(err, unix.EINTR):
			return 0, &os.PathError{Op: "open", Path: path, Err: err}
		}
	}
}
