package worktree

import (
	"context"
	"fmt"
	"time"

	"github.com/gofrs/flock"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/disk"
)

// useLockOf returns the lock that every turn in an agent's worktree shares.
func (m *Manager) useLockOf(id string) string { return m.lockOf(id + ".use") }

// Use marks an agent's worktree as one that a worker may be writing in, until release is called or the process dies.
// Any number of workers can use it at once.
func (m *Manager) Use(ctx context.Context, id string) (release func(), err error) {
	lock := flock.New(m.useLockOf(id))
	if _, err := lock.TryRLockContext(ctx, disk.LockRetry); err != nil {
		return nil, fmt.Errorf("lock %s: %w", lock.Path(), err)
	}
	return func() { _ = lock.Close() }, nil
}

// AwaitIdle waits until no process uses an agent's worktree, and reports whether that came within patience. A stop is
// stored before the worker's commands have ended, and until then its files can still change.
func (m *Manager) AwaitIdle(ctx context.Context, id string, patience time.Duration) bool {
	if !m.Has(id) || !fsx.Exists(m.useLockOf(id)) {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return disk.WithLock(ctx, m.useLockOf(id), func() error { return nil }) == nil
}
