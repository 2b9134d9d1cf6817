//go:build unix

package shell

import (
	"time"

	"golang.org/x/sys/unix"
)

// changeTime returns when path last changed. Unlike the modification time, no program can set it back.
func changeTime(path string) (time.Time, error) {
	var stat unix.Stat_t
	err := unix.Lstat(path, &stat)
	return time.Unix(stat.Ctim.Unix()), err
}
