package worktree

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/disk"
)

const (
	// unusedGrace keeps a store that has no members between a call of Base and the Register that follows.
	unusedGrace = 10 * time.Minute
	// pruneAge is how often a store is pruned, and how long it keeps what nothing refers to.
	pruneAge = 24 * time.Hour
)

// collectGarbage removes the stores that no agent needs, and prunes the others.
func (m *Manager) collectGarbage(ctx context.Context) (err error) {
	for _, key := range disk.List(filepath.Join(m.root, "stores")) {
		s := &store{m: m, key: key}
		err = errors.Join(err, disk.WithLock(ctx, s.lockOf(lifetimeLock), func() error {
			isNeeded := disk.HasEntries(s.path("members"))
			switch {
			case fsx.Exists(s.planPath()): // An unfinished merge needs the store's blobs.
				return nil
			case !isNeeded && disk.OlderThan(s.path("used"), unusedGrace):
				return errors.Join(disk.RemoveAll(s.path("used")), m.trash().Put(s.path()))
			case isNeeded && disk.OlderThan(s.path("HEAD"), pruneAge) && disk.OlderThan(s.path("pruned"), pruneAge):
				return s.prune(ctx, disk.List(s.path("members")))
			}
			return nil
		}))
	}
	return err
}

// prune removes old temporary folders, and old objects that neither a member's stack nor an undo needs.
func (s *store) prune(ctx context.Context, members []string) error {
	steps, err := s.steps()
	if err != nil {
		return err
	}
	var trees []string
	var changesets []changeset
	for _, step := range steps {
		trees = append(trees, step.Before, step.After)
		changesets = append(changesets, step.Parts...)
	}
	for _, id := range members {
		t, err := s.m.ForWorkspace("").load(id)
		if errors.Is(err, errNoWorktree) {
			continue
		} else if err != nil {
			return err
		}
		trees = append(trees, t.Stack.Base)
		changesets = append(changesets, t.Stack.Parts...)
		if t.Start != nil {
			trees = append(trees, t.Start.Stack.Base)
			changesets = append(changesets, t.Start.Stack.Parts...)
		}
	}
	for _, c := range changesets {
		trees = append(trees, c.From, c.To, c.Upto)
	}
	var entries []string // of one tree that holds all those to keep, which may be too many for a command line
	for _, tree := range trees {
		if tree != "" {
			entries = append(entries, fmt.Sprintf("040000 tree %s\t%d", tree, len(entries)))
		}
	}
	for _, name := range disk.List(s.path("scratch")) {
		if dir := s.path("scratch", name); disk.OlderThan(dir, pruneAge) {
			_ = disk.RemoveAll(dir) // What a crash left costs only space.
		}
	}
	keep, err := s.git().Stdin(entries, "\n").Line(ctx, "mktree")
	// A store of an earlier release lists the trees of its last pruning in packed-refs, which would keep them for ever.
	if err := errors.Join(err, disk.WriteFile(s.path("pruned"), nil), disk.RemoveAll(s.path("packed-refs"))); err != nil {
		return err
	}
	return s.git().Do(ctx, "prune", fmt.Sprintf("--expire=%d.seconds.ago", int(pruneAge.Seconds())), keep)
}
