package proc

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/gofrs/flock"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
)

// A temporary folder's name is short, because the path of a Unix socket in it may have 104 bytes.
const (
	temporaryPrefix = "subagent"
	lockSuffix      = ".lock"
)

// temporaryFolder is a session's folder on disk. A file beside it is locked for as long as the session's process lives, so that
// another can tell the folder of one that was killed.
type temporaryFolder struct {
	path string
	lock *flock.Flock
}

func temporaryParent() string {
	if runtime.GOOS == "darwin" { // its own has a long path
		return fsx.RealPath("/tmp")
	}
	return fsx.RealPath(os.TempDir())
}

// makeTemporaryFolder takes the lock first, so that there is never a folder in use whose lock is free.
func makeTemporaryFolder(parent string) (temporaryFolder, error) {
	file, err := os.CreateTemp(parent, temporaryPrefix+"*"+lockSuffix)
	if err != nil {
		return temporaryFolder{}, err
	}
	_ = file.Close()
	folder := temporaryFolder{path: strings.TrimSuffix(file.Name(), lockSuffix), lock: flock.New(file.Name())}
	_ = folder.lock.Lock() // on a file system without locks, no other process can take it either
	if err := os.Mkdir(folder.path, 0o700); err != nil {
		folder.release()
		return temporaryFolder{}, err
	}
	return folder, nil
}

// remove deletes the folder, even if it holds read-only ones, as Go's module cache does.
func (f temporaryFolder) remove() {
	defer f.release()
	if os.RemoveAll(f.path) == nil {
		return
	}
	_ = filepath.WalkDir(f.path, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	_ = os.RemoveAll(f.path) // the system clears its temporary folder in the end
}

func (f temporaryFolder) release() {
	_ = f.lock.Close()
	_ = os.Remove(f.lock.Path())
}

// removeAbandonedFolders deletes the temporary folders in parent that this user's killed processes have left.
func removeAbandonedFolders(parent string) {
	entries, _ := os.ReadDir(parent) // making a folder there reports the error
	for _, entry := range entries {
		number, ok := strings.CutPrefix(entry.Name(), temporaryPrefix)
		if !ok || number == "" || strings.Trim(number, "0123456789") != "" { // the user's own folders may start alike
			continue
		}
		path := filepath.Join(parent, entry.Name())
		if !isOwn(path, fs.ModeDir) || !isOwn(path+lockSuffix, 0) {
			continue
		}
		folder := temporaryFolder{path: path, lock: flock.New(path+lockSuffix, flock.SetFlag(os.O_RDWR))}
		if free, _ := folder.lock.TryLock(); free {
			folder.remove()
		}
	}
}

// isOwn reports whether path has a type and belongs to this user. The system's temporary folder is everybody's.
func isOwn(path string, kind fs.FileMode) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode().Type() == kind && belongsToUser(info)
}
