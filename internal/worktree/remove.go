package worktree

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/disk"
)

// RemoveIfMerged removes an agent's checkout if it holds nothing unmerged or stashed, and finished reports that nobody works in it.
// It calls finished under the agent's lock, so no Ensure can come between.
func (m *Manager) RemoveIfMerged(ctx context.Context, id string, finished func() bool) error {
	return ignoreMissing(m.withLock(ctx, id, func(t *worktree) error {
		if !fsx.Exists(m.checkoutOf(id)) || !finished() || t.hasStash() {
			return nil
		}
		if err := t.recordChanges(ctx); err != nil {
			return err
		}
		if work, err := t.unmerged(ctx); err != nil || !work.empty() {
			return err
		}
		return t.removeCheckout(ctx)
	}))
}

// Discard removes an agent's checkout, and from its stack the unmerged work of the doomed authors and of the children that it
// has taken. What it started from stays. It first calls confirm under the agent's lock, and fails if that does.
func (m *Manager) Discard(ctx context.Context, id string, doomed map[string]bool, confirm func() error) error {
	return ignoreMissing(m.withLock(ctx, id, func(t *worktree) error {
		if err := t.recordChanges(ctx); err != nil {
			return err
		}
		merged, err := t.store.merged()
		if err := cmp.Or(err, confirm()); err != nil {
			return err
		}
		kept := idSet(slices.DeleteFunc(slices.Clone(t.Stack.Parts), func(c changeset) bool { return doomed[c.Author] }))
		for _, taken := range t.Taken {
			for _, part := range taken.Parts {
				delete(kept, part)
			}
		}
		maps.Copy(kept, setOf(merged))
		_, rest := t.Stack.knownBottom(kept)
		t.Stack.Parts = t.Stack.Parts[:len(t.Stack.Parts)-len(rest)]
		t.Discarded = t.tip()
		t.Own = nil
		t.Undo = nil
		t.Present = false
		t.Shelving = false
		if err := t.saveWithoutCheckout(ctx); err != nil {
			return err
		}
		if err := t.m.trash().Put(string(t.support()), t.path(shelvedSupport), t.path(shelvedPackages)); err != nil {
			return err
		}
		return t.removeCheckout(ctx)
	}))
}

// Remove removes all of an agent's worktree, merged or not. Other worktrees that hold its changes keep them.
func (m *Manager) Remove(ctx context.Context, id string) error {
	err := m.withLock(ctx, id, func(t *worktree) error {
		if err := t.removeCheckout(ctx); err != nil {
			return err
		}
		return errors.Join(disk.RemoveAll(t.shownRef()), disk.RemoveAll(t.store.path("members", id)), disk.RemoveAll(t.path()))
	})
	if err != nil {
		return ignoreMissing(err)
	}
	_ = os.Remove(m.lockOf(id)) // Whoever still waits for the lock finds no record.
	_ = os.Remove(m.useLockOf(id))
	return m.collectGarbage(ctx)
}

func (m *Manager) trash() disk.Trash { return disk.Trash(filepath.Join(m.root, "trash")) }

// EmptyTrash deletes the checkouts that any process has removed. Every process calls it while it runs and before it exits.
func (m *Manager) EmptyTrash() { m.trash().Empty() }
