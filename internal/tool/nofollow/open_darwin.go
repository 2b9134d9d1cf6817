package nofollow

import (
	"os"

	"golang.org/x/sys/unix"
)

// open leaves no gap: the kernel refuses a link that appears after the check.
func open(path string) (*os.File, error) {
	return openChecked(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_NOFOLLOW_ANY)
}
