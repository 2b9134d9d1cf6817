package nofollow

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// OpenListed is Open for a path that the listing of its folder has just shown to be a regular file. It also returns the size.
// A small file costs it four system calls in all, and Open three times as many.
func OpenListed(path string) (_ io.ReadCloser, size int64, err error) {
	fd, err := openDescriptor(path)
	if errors.Is(err, errors.ErrUnsupported) {
		return openSized(path)
	}
	if err != nil {
		return nil, 0, err
	}
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG {
		_ = unix.Close(fd)
		return openSized(path) // which says what it has become
	}
	return &descriptor{fd: fd, left: stat.Size}, stat.Size, nil
}

// descriptor is an open file that never blocks.
type descriptor struct {
	fd    int
	left  int64 // by the size that it had when it was opened
	ended bool
}

func (d *descriptor) Read(p []byte) (int, error) {
	for !d.ended {
		n, err := unix.Read(d.fd, p)
		if err == nil {
			d.left -= int64(n)
			d.ended = n < len(p) && (n == 0 || d.left == 0)
			return n, nil
		}
		if !errors.Is(err, unix.EINTR) {
			return 0, os.NewSyscallError("read", err)
		}
	}
	return 0, io.EOF
}

func (d *descriptor) Close() error { return unix.Close(d.fd) }
