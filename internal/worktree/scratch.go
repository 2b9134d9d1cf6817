package worktree

import (
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/gofrs/flock"
)

// scratchPrefix starts the id of every scratch checkout.
const scratchPrefix = "scratch-"

// Scratch is a checkout that exists only while checks run in it. It lies beside the agents' checkouts and is made like
// them, so a command finds the same there. Nothing that changes in it is kept.
type Scratch struct {
	// ID takes the place of an agent's id in the checkout's path.
	ID string
	// Dir takes the workspace's place.
	Dir string
}

// removeAbandonedScratches removes the scratch checkouts whose process has died. A scratch's lock file is made before
// its other files and removed after them, and the lock is held for as long as the scratch is in use.
func (m *Manager) removeAbandonedScratches() {
	ids := slices.DeleteFunc(listDir(m.lockOf("")), func(name string) bool { return !strings.HasPrefix(name, scratchPrefix) })
	for _, id := range ids {
		lock := flock.New(m.lockOf(id))
		if free, _ := lock.TryLock(); free {
			m.removeScratch(id)
		}
		_ = lock.Close() // It was only used as a lock.
	}
}

// removeScratch removes all of a scratch checkout. After a failure its lock file stays, so that it is tried again.
func (m *Manager) removeScratch(id string) {
	t := &worktree{m: m, record: record{ID: id}}
	if errors.Join(removeAll(m.checkoutOf(id)), removeAll(t.path())) == nil {
		_ = os.Remove(m.lockOf(id))
	}
}
