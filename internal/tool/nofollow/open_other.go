//go:build !linux && !darwin

package nofollow

import (
	"os"
	"syscall"
)

func open(path string) (*os.File, error) {
	return openChecked(path, os.O_RDONLY|syscall.O_NONBLOCK)
}
