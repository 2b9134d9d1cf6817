package worktree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/worktree/git"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/writer"
)

// planPath returns where the plan of an unfinished merge is stored.
func (s *store) planPath() string { return filepath.Join(s.m.root, "merges", s.key) }

// applyMerge stores a plan, whose edits start from a snapshot, and writes it to the workspace. If it fails, it leaves the
// workspace as it was.
func (s *store) applyMerge(ctx context.Context, plan mergePlan) error {
	w, err := s.repository.OpenWriter(s.repository.Top)
	if err != nil {
		return err
	}
	defer w.Close()
	if plan.Edits, err = s.fitToRealFiles(ctx, w, plan.Edits); err != nil {
		return err
	}
	if err := w.CheckObstacles(plan.Edits); err != nil {
		return err
	}
	if err := cmp.Or(ctx.Err(), saveState(s.planPath(), plan)); err != nil {
		return errors.Join(err, os.RemoveAll(s.planPath()))
	}
	skipped, err := s.writeEdits(ctx, w, plan.Edits)
	if len(skipped) > 0 {
		err = fmt.Errorf("%s changed during the merge: merge again", strings.Join(s.repository.Relative(skipped), ", "))
	}
	if err != nil {
		return errors.Join(err, s.rollBack(ctx, plan, git.Except(plan.Edits, skipped), err))
	}
	return s.finishMerge(plan.Parts)
}

// rollBack undoes those edits of a plan that may have been made. It stores the reverse plan, so a rollback survives a
// crash too. A rollback that has failed itself stays stored, and cause says why.
func (s *store) rollBack(ctx context.Context, plan mergePlan, made []edit, cause error) error {
	const halfMade = "a merge into %s is half made, and is settled once this is put right: %w"
	if plan.isRollback() {
		return fmt.Errorf(halfMade, s.repository.Workspace(), cause)
	}
	undo := mergePlan{Repository: plan.Repository, Edits: git.Reversed(made)}
	if err := saveState(s.planPath(), undo); err != nil {
		return fmt.Errorf(halfMade, s.repository.Workspace(), err)
	}
	return s.resumeMerge(ctx)
}

// finishMerge adds those of entries to the mergeLog that it does not have in effect yet, and removes the stored plan.
func (s *store) finishMerge(entries []string) error {
	log, err := s.mergeLog()
	if err != nil {
		return err
	}
	merged := log.ids()
	inEffect := func(entry string) bool {
		id, undone := strings.CutPrefix(entry, undoneMark)
		return merged[id] != undone
	}
	if fresh := slices.DeleteFunc(entries, inEffect); len(fresh) > 0 {
		if err := saveState(s.path("merged"), append(log, fresh...)); err != nil {
			return err
		}
	}
	return os.Remove(s.planPath())
}

// writeEdits makes the edits that are not made yet. It skips, and returns, the files that match neither side of theirs.
func (s *store) writeEdits(ctx context.Context, w writer.Writer, edits []edit) (skipped []string, err error) {
	contents, err := s.git().OpenBlobs(context.WithoutCancel(ctx), s.tempPath(), git.NewBlobs(edits))
	if err != nil {
		return nil, err
	}
	defer contents.Close()
	for _, e := range git.InWriteOrder(edits) {
		done, err := w.Apply(e, contents.Reader(e.New.Blob))
		if err != nil {
			return skipped, err
		}
		if !done {
			skipped = append(skipped, e.Path)
		}
	}
	return skipped, nil
}

// recordFile returns the entry of a file on disk. If it is a regular file, its content is then in the store.
func (s *store) recordFile(ctx context.Context, w writer.Writer, path string) (entry, error) {
	name := w.NameOf(edit{Path: path})
	found, err := w.EntryAt(name)
	if err != nil || !found.IsFile() {
		return found, err
	}
	content, err := w.ReadFile(name)
	if err != nil {
		return entry{}, err
	}
	found.Blob, err = s.git().WriteBlob(ctx, string(content))
	return found, err
}
