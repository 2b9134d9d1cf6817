package worktree

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/mcpsubagents/mcp-subagents/internal/worktree/disk"
)

// scratchPrefix starts the id of every scratch checkout.
const scratchPrefix = "scratch-"

// Scratch is a checkout that exists only while checks run in it. It lies beside the agents' checkouts and is made like
// them, so a command finds the same there. Nothing that changes in it is kept.
type Scratch struct {
	// Dir takes the workspace's place.
	Dir string
	// Command is the check to run there.
	Command string
}

// scratchMarker returns the file that says that a scratch checkout may have files on disk. It is made first, once the
// scratch's lock is held, and removed last.
func (m *Manager) scratchMarker(id string) string { return filepath.Join(m.root, "scratches", id) }

// withScratch calls f with a scratch checkout of content, which rests on origin. copyIgnored brings its ignored files.
func (s *store) withScratch(
	ctx context.Context, origin baseline, content stack, copyIgnored func(*worktree) error, f func(Scratch) error,
) error {
	s.m.removeAbandonedScratches()
	id := scratchPrefix + rand.Text()
	t := &worktree{m: s.m, store: s, record: record{ID: id, Repository: s.repository, Origin: origin, Stack: content}}
	return disk.WithLock(ctx, s.m.lockOf(id), func() error {
		defer s.m.removeScratch(id)
		if err := errors.Join(disk.WriteFile(s.m.scratchMarker(id), nil), t.save()); err != nil {
			return err
		}
		if err := t.syncCheckout(ctx); err != nil {
			return err
		}
		if err := copyIgnored(t); err != nil {
			return err
		}
		return f(Scratch{Dir: t.dir()})
	})
}

// removeAbandonedScratches removes the scratch checkouts whose process has died, which nobody holds the lock of.
func (m *Manager) removeAbandonedScratches() {
	for _, id := range disk.List(m.scratchMarker("")) {
		lock := flock.New(m.lockOf(id))
		if free, _ := lock.TryLock(); free {
			m.removeScratch(id)
		}
		_ = lock.Close() // It was only used as a lock.
	}
}

// removeScratch removes all of a scratch checkout. After a failure its marker stays, so that it is tried again.
func (m *Manager) removeScratch(id string) {
	t := &worktree{m: m, record: record{ID: id}}
	if errors.Join(m.trash().Put(string(t.support()), m.checkoutOf(id)), disk.RemoveAll(t.path())) == nil {
		_ = os.Remove(m.lockOf(id))
		_ = os.Remove(m.scratchMarker(id))
	}
}
