package worktree

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/worktree/disk"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/git"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/threeway"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/writer"
)

const (
	// recoverInterval is how soon a live process finds a merge whose own process has died.
	recoverInterval = time.Second
	// recoverBackoff is how long it waits after a failure, which only the user can put right.
	recoverBackoff = 30 * time.Second
)

// KeepRecovering cleans up after processes that have died, until ctx is done. It passes each failure to warn. While no
// merge is under way, a round only lists three empty folders.
func (m *Manager) KeepRecovering(ctx context.Context, warn func(error)) {
	for {
		wait := recoverInterval
		if err := m.recoverOnce(ctx); err != nil && ctx.Err() == nil {
			warn(err)
			wait = recoverBackoff
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
	}
}

// recoverOnce settles the merges that a crash has interrupted, and removes the scratch checkouts that it left. A merge whose
// process lives holds the workspace's lock, and is only waited for.
func (m *Manager) recoverOnce(ctx context.Context) (failures error) {
	m.removeAbandonedScratches()
	for _, name := range disk.List(filepath.Join(m.root, "merges")) {
		if filepath.Ext(name) != "" {
			continue // This is the temporary file of a plan that is not stored yet.
		}
		plan, err := loadState[mergePlan](filepath.Join(m.root, "merges", name))
		if err == nil {
			err = m.storeOf(plan.Repository).withWorkspaceLock(ctx, func(mergeLog) error { return nil })
		}
		if !errors.Is(err, fs.ErrNotExist) {
			failures = errors.Join(failures, err)
		}
	}
	m.EmptyTrash()
	return failures
}

// resumeMerge settles an interrupted merge, if there is one. What the user has changed since is kept, and the merge is
// made around it. If the two conflict, the whole merge is taken back, and its work stays unmerged.
func (s *store) resumeMerge(ctx context.Context) error {
	plan, err := loadState[mergePlan](s.planPath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx) // Nothing but another crash leaves it half made.
	if plan.Commit != nil {
		return s.settleCommit(ctx, *plan.Commit)
	}
	w, err := s.repository.OpenWriter(s.repository.Top)
	if err != nil {
		return err
	}
	defer w.Close()
	rest, err := s.remainder(ctx, w, plan)
	if err != nil {
		return s.rollBack(ctx, plan, plan.Edits, err)
	}
	if rest.conflicts && !plan.isRollback() {
		return s.rollBack(ctx, plan, rest.made, nil)
	}
	skipped, err := s.writeEdits(ctx, w, rest.due)
	if err != nil || (len(skipped) > 0 && !plan.isRollback()) {
		return s.rollBack(ctx, plan, slices.Concat(rest.made, git.Except(rest.due, append(skipped, git.Paths(rest.made)...))), err)
	}
	return s.finishMerge(plan.Parts)
}

// remainder is how far an interrupted merge has come.
type remainder struct {
	made      []edit // the edits that it has made, or may have
	due       []edit // those that finish it, fitted to what the user has changed
	conflicts bool   // an edit is missing from due, because it conflicts with a change of the user's
}

// remainder compares a plan with the workspace.
func (s *store) remainder(ctx context.Context, w writer.Writer, plan mergePlan) (rest remainder, err error) {
	// Files are written in order, so all edits before one that is made were made too, whatever the user has done to
	// their files since. That does not hold for a rollback, which has edits that the merge never came to.
	reached := false
	strategy := threeway.LikeGit
	if plan.isRollback() { // It cannot be given up, so it undoes all but the lines that the user has changed.
		strategy = threeway.KeepActual
	}
	for _, e := range slices.Backward(git.InWriteOrder(plan.Edits)) {
		found, err := w.EntryAt(w.NameOf(e))
		switch {
		case err != nil:
			return rest, err
		case git.SameFile(found, e.New):
			reached = reached || (!plan.isRollback() && e.Old != e.New)
			rest.made = append(rest.made, e)
			rest.due = append(rest.due, e) // A deletion may have left an empty folder.
		case git.SameFile(found, e.Old):
			rest.due = append(rest.due, e)
		case reached:
			rest.made = append(rest.made, e)
		default:
			if found, err = s.recordFile(ctx, w, e.Path); err != nil {
				return rest, err
			}
			combined, ok, err := s.merger().Refit(ctx, e, found, strategy)
			if err != nil {
				return rest, err
			}
			switch {
			case !ok: // The user may have changed the old version or the new one. A rollback leaves the old one as it is.
				rest.conflicts = true
				rest.made = append(rest.made, e)
			case combined.New == found: // The user's version has the edit in it.
				reached = !plan.isRollback()
				rest.made = append(rest.made, e)
			default:
				rest.due = append(rest.due, combined)
			}
		}
	}
	slices.Reverse(rest.due)
	return rest, nil
}
