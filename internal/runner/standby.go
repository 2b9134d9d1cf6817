package runner

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"
)

// standby has a file lock for each queue on which this process waits for a limit to reset. That can take days, in which every
// window that closes starts another detached worker, so only the one with the lock stays. The zero value is ready for use.
type standby struct {
	locks map[string]*flock.Flock // by path
}

// take reports whether this process is the one that waits on a queue. In doubt, it is.
func (s *standby) take(stateDir, queue string) bool {
	path := filepath.Join(stateDir, "standby", queue)
	if s.locks[path] != nil {
		return true
	}
	_ = os.Mkdir(filepath.Dir(path), 0o700) // it may exist, and TryLock reports any other failure
	lock := flock.New(path)
	if locked, err := lock.TryLock(); !locked {
		return err != nil
	}
	if s.locks == nil {
		s.locks = map[string]*flock.Flock{}
	}
	s.locks[path] = lock
	return true
}

func (s *standby) release() {
	for _, lock := range s.locks {
		_ = lock.Close()
	}
}

// isNeededLater reports whether a process that ends when it is idle has a later turn to stay for.
// It need not stay for those behind a head that another process stands by for, as that one runs them too.
func (d *dispatcher) isNeededLater(ctx context.Context) bool {
	heads, err := d.allHeads(ctx, d.Workspace)
	return err != nil || slices.ContainsFunc(heads, func(c candidate) bool {
		return d.canRun(c) && (c.ResumesAt == 0 || d.standby.take(d.StateDir, d.queueName(c.Turn)))
	})
}
