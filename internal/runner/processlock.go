package runner

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// lockDir, in the state directory, has a file for each process that runs agents or answers a leader, named by its id.
const lockDir = "processes"

// processLock shows that this process is alive by a file lock, which the system drops however the process ends.
// No clock decides it, so a machine that sleeps loses nothing.
type processLock struct {
	file *flock.Flock
}

// locks is the folder that holds the processes' locks.
type locks struct{ dir string }

func locksIn(stateDir string) locks { return locks{filepath.Join(stateDir, lockDir)} }

func lockProcess(stateDir, owner string) (*processLock, error) {
	dir := locksIn(stateDir).dir
	file := flock.New(filepath.Join(dir, owner))
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		err = file.Lock()
	}
	if err != nil {
		return nil, fmt.Errorf("cannot lock a file in the state directory: %w; it must be on a local disk with space left", err)
	}
	return &processLock{file: file}, nil
}

// sweep removes the files of processes that were killed. A new file may not be locked yet, so it stays.
func (l locks) sweep() {
	files, _ := os.ReadDir(l.dir)
	for _, file := range files {
		if info, err := file.Info(); err == nil && time.Since(info.ModTime()) > time.Minute {
			l.isDead(file.Name())
		}
	}
}

// isDead reports whether nobody holds the lock of a process of this machine, and then removes its file.
func (l locks) isDead(owner string) bool {
	file := flock.New(filepath.Join(l.dir, filepath.Base(owner)))
	dead, _ := file.TryLock()
	if dead {
		unlockAndRemove(file)
	}
	return dead
}

// diedHere is isDead for a process that may be on another machine, and so may have no file here.
func (l locks) diedHere(owner string) bool {
	_, err := os.Stat(filepath.Join(l.dir, filepath.Base(owner)))
	return err == nil && l.isDead(owner)
}

func unlockAndRemove(file *flock.Flock) {
	_ = file.Close()
	_ = os.Remove(file.Path())
}

// lockHolders returns the processes that hold their lock in a state directory.
func lockHolders(stateDir string) (holders []string) {
	dir := locksIn(stateDir).dir
	files, _ := os.ReadDir(dir) // there is none until a runner has started
	for _, file := range files {
		lock := flock.New(filepath.Join(dir, file.Name()), flock.SetFlag(os.O_RDONLY))
		if free, err := lock.TryRLock(); err == nil && !free {
			holders = append(holders, file.Name())
		}
		_ = lock.Close()
	}
	return holders
}
