package shell

import (
	"os"
	"time"
)

// changeTime returns when path last changed.
func changeTime(path string) (time.Time, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return time.Time{}, err
	}
	return info.ModTime(), nil
}
