package nofollow

import (
	"os"

	"golang.org/x/sys/unix"
)

// open refuses a link in any part of path. The kernel also refuses one that appears after openChecked has looked.
func open(path string) (*os.File, error) {
	return openChecked(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_NOFOLLOW_ANY)
}
