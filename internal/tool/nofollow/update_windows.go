package nofollow

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// tryLock takes one lock for all of this user's updates, since Windows cannot lock a folder.
func tryLock(*os.File) (unlock func(), busy bool) {
	lock := flock.New(filepath.Join(os.TempDir(), "mcp-subagents-update.lock"))
	locked, err := lock.TryLock()
	return func() { _ = lock.Unlock() }, err == nil && !locked
}

func keepOwner(*os.File, fs.FileInfo) {}
