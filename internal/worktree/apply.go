package worktree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// planPath returns where the plan of an unfinished merge is stored.
func (s *store) planPath() string { return filepath.Join(s.m.root, "merges", s.key) }

// Recover finishes the merges that a crash has interrupted.
func (m *Manager) Recover(ctx context.Context) (failures error) {
	m.removeAbandonedScratches()
	for _, name := range listDir(filepath.Join(m.root, "merges")) {
		if filepath.Ext(name) != "" {
			continue // This is the temporary file of a plan that is not stored yet.
		}
		plan, err := loadState[mergePlan](filepath.Join(m.root, "merges", name))
		if err == nil {
			err = m.storeOf(plan.Repository).withWorkspaceLock(ctx, func([]string) error { return nil })
		}
		if !errors.Is(err, fs.ErrNotExist) {
			failures = errors.Join(failures, err)
		}
	}
	return failures
}

// resumeMerge finishes an interrupted merge, if there is one. If the user has changed one of its files since, that file
// stays, and the work stays unmerged, so that the next merge brings the rest.
func (s *store) resumeMerge(ctx context.Context) error {
	plan, err := loadState[mergePlan](s.planPath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	skipped, err := s.writeEdits(ctx, plan.Edits)
	if err != nil {
		return s.rollBack(ctx, plan, err)
	}
	if len(skipped) > 0 {
		return s.finishMerge(nil)
	}
	return s.finishMerge(plan.Parts)
}

// applyMerge stores a plan and writes it to the workspace. If it fails, it leaves the workspace as it was.
func (s *store) applyMerge(ctx context.Context, plan mergePlan) error {
	if err := s.checkObstacles(plan.Edits); err != nil {
		return err
	}
	if err := cmp.Or(ctx.Err(), saveState(s.planPath(), plan)); err != nil {
		return errors.Join(err, os.RemoveAll(s.planPath()))
	}
	skipped, err := s.writeEdits(ctx, plan.Edits)
	if len(skipped) > 0 {
		err = fmt.Errorf("%s changed during the merge: merge again", strings.Join(s.repository.relative(skipped), ", "))
	}
	if err != nil {
		return errors.Join(err, s.rollBack(ctx, plan, err))
	}
	return s.finishMerge(plan.Parts)
}

// rollBack undoes a merge that cause has stopped. It stores the reverse plan, so a rollback survives a crash too.
func (s *store) rollBack(ctx context.Context, plan mergePlan, cause error) error {
	const halfMade = "a merge into %s is half made, and is settled once this is put right: %w"
	if len(plan.Parts) == 0 { // What failed is a rollback itself.
		return fmt.Errorf(halfMade, s.repository.workspace(), cause)
	}
	undo := mergePlan{Repository: plan.Repository, Edits: reversed(plan.Edits)}
	if err := saveState(s.planPath(), undo); err != nil {
		return fmt.Errorf(halfMade, s.repository.workspace(), err)
	}
	return s.resumeMerge(ctx)
}

// finishMerge notes the changesets with these ids as merged, and removes the stored plan.
func (s *store) finishMerge(ids []string) error {
	merged, err := s.merged()
	if err != nil {
		return err
	}
	known := setOf(merged)
	if fresh := slices.DeleteFunc(ids, func(id string) bool { return known[id] }); len(fresh) > 0 {
		if err := saveState(s.path("merged"), append(merged, fresh...)); err != nil {
			return err
		}
	}
	return os.Remove(s.planPath())
}

// writeEdits makes the edits that are not made yet. It skips, and returns, the files that match neither side of theirs.
func (s *store) writeEdits(ctx context.Context, edits []edit) (skipped []string, err error) {
	contents, err := s.git().readBlobs(context.WithoutCancel(ctx), newBlobs(edits))
	if err != nil {
		return nil, err
	}
	w, err := openFileWriter(s.repository)
	if err != nil {
		return nil, err
	}
	defer w.Close()
	deletions := slices.DeleteFunc(slices.Clone(edits), func(e edit) bool { return !e.New.absent() })
	writes := slices.DeleteFunc(slices.Clone(edits), func(e edit) bool { return e.New.absent() })
	for _, e := range slices.Concat(deletions, writes) { // in this order, as a file may give way to a folder
		done, err := w.apply(e, contents[e.New.Blob])
		if err != nil {
			return nil, err
		}
		if !done {
			skipped = append(skipped, e.Path)
		}
	}
	return skipped, nil
}

// checkObstacles fails if something that is in no snapshot, such as an ignored link or folder, is in the way of a new file.
func (s *store) checkObstacles(edits []edit) error {
	w, err := openFileWriter(s.repository)
	if err != nil {
		return err
	}
	defer w.Close()
	deleted := set{}
	for _, e := range edits {
		deleted[w.nameOf(e)] = e.New.absent()
	}
	for _, e := range edits {
		if !e.Old.absent() {
			continue
		}
		if obstacle := w.obstacle(w.nameOf(e), deleted); obstacle != "" {
			return fmt.Errorf("%s is in the way of the new file %s: move it away, and merge again", obstacle, w.nameOf(e))
		}
	}
	return nil
}
