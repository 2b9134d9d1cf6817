package worktree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
)

// Merge applies the unmerged changes in agents' worktrees to the workspace's files, in order and all or none, and
// returns the files that it changed, relative to the workspace. Before anything is written, it calls allow with the
// absolute path of each file, once for every agent that changed it. A conflict is a *ConflictError.
//
// The result must have passed checks, but Merge runs none. If some have yet to run, it returns *PendingChecks, and is to be
// called again after they have run. If one has then failed, it returns a *CheckError.
func (m *Manager) Merge(
	ctx context.Context, workspace string, ids []string, allow func(id, path string) error, checks ...Check,
) ([]string, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	job := mergeJob{allow: allow, checks: checks}
	for _, id := range ids {
		t, err := m.current(ctx, id)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", id, err)
		}
		if !t.Repository.isWorkspace(workspace) || (job.store != nil && t.store.key != job.key) {
			return nil, fmt.Errorf("the worktree of %s was made from %s in the repository %s: merge it there, by itself",
				id, t.Repository.workspace(), t.Repository.Top)
		}
		if job.store == nil || t.Repository.Confined { // One confined worktree confines the whole merge.
			job.store = t.store
		}
		job.sources = append(job.sources, t)
	}
	var files []string
	err := job.withWorkspaceLock(ctx, func(merged mergeLog) (err error) {
		files, err = job.run(ctx, merged)
		return err
	})
	if failure, ok := errors.AsType[*CheckError](err); ok {
		return nil, job.reject(ctx, failure)
	}
	if job.conflicted != nil {
		checkout, err := job.rebase(ctx, job.conflicted)
		return nil, cmp.Or[error](err, &ConflictError{ID: job.conflicted.ID, Files: checkout.Conflicts})
	}
	return job.repository.relative(files), err
}

// mergeJob is one call of Merge.
type mergeJob struct {
	*store
	sources []*worktree
	allow   func(id, path string) error
	checks  []Check

	base        baseline  // the workspace before the merge
	mergedCount int       // how many changesets had been merged into base
	result      stack     // base, with the work that has been added so far
	conflicted  *worktree // the source whose work, the last in result, conflicts
}

// run merges the sources in the store, and then writes the result to the workspace unless it has set j.conflicted.
func (j *mergeJob) run(ctx context.Context, merged []string) (files []string, err error) {
	var touched, known []string
	for _, t := range j.sources {
		touched = append(touched, filesOf(t.Stack.except(setOf(merged)))...)
		known = append(known, t.knownFiles()...)
	}
	if len(touched) == 0 {
		return nil, nil
	}
	// A file that the workspace ignores still counts, if a worker has one of that name.
	if j.base, err = j.snapshotLocked(ctx, known); err != nil {
		return nil, err
	}
	j.mergedCount = len(merged)
	j.result = stack{Base: j.base.Tree}
	for _, t := range j.sources {
		if err := j.add(ctx, t, setOf(merged, j.result.Parts...)); err != nil || j.conflicted != nil {
			return nil, err
		}
	}
	plan := mergePlan{Repository: j.repository, Parts: idsOf(j.result.Parts)}
	if plan.Edits, err = j.git().diffTrees(ctx, j.base.Tree, j.result.tip()); err != nil {
		return nil, err
	}
	if len(plan.Edits) > 0 {
		if err := j.requireChecks(); err != nil {
			return nil, err
		}
	}
	return pathsOf(plan.Edits), j.applyMerge(ctx, plan)
}

// add merges one source into j.result, which has the changesets in known.
func (j *mergeJob) add(ctx context.Context, t *worktree, known set) error {
	work, err := j.deltaOf(ctx, t.Stack, known)
	if err != nil {
		return err
	}
	if files, err := j.unresolved(ctx, work); err != nil {
		return err
	} else if len(files) > 0 {
		return &ConflictError{ID: t.ID, Files: j.repository.relative(files)}
	}
	before := j.result.tip()
	conflicts, err := j.push(ctx, &j.result, work)
	if err != nil {
		return err
	}
	edits, err := j.git().diffTrees(ctx, before, j.result.tip())
	if err != nil {
		return err
	}
	// A refusal comes before a conflict, whose markers would show the worker a file that it may be denied.
	paths := pathsOf(edits)
	for _, c := range conflicts {
		paths = slices.DeleteFunc(paths, func(path string) bool { return path == c.Path || slices.Contains(c.Aids, path) })
		paths = append(paths, c.Path)
	}
	if err := j.authorize(t.ID, work.changesets, paths); err != nil {
		return err
	}
	if len(conflicts) > 0 {
		j.conflicted = t
	}
	return nil
}

// authorize calls allow for each path and each of its authors. A path that no changeset names, because the user has
// renamed the file, counts as changed by the agent source.
func (j *mergeJob) authorize(source string, changesets []changeset, paths []string) error {
	authors := map[string][]string{}
	for _, c := range changesets {
		for _, path := range c.Files {
			if !slices.Contains(authors[path], c.Author) {
				authors[path] = append(authors[path], c.Author)
			}
		}
	}
	for _, path := range paths {
		absolute := filepath.Join(j.repository.Top, path)
		if !j.repository.inWorkspace(path) {
			return fmt.Errorf("a file that %s changed has been moved out of the workspace, to %s: move it back, and merge again",
				source, absolute)
		}
		if len(authors[path]) == 0 {
			authors[path] = []string{source}
		}
		for _, author := range authors[path] {
			if err := j.allow(author, absolute); err != nil {
				return err
			}
		}
	}
	return nil
}

// rebase moves a source's worktree onto j.result: the workspace and the work that was added to it, with any conflicts
// marked. What its worker then puts right there is right for the merge too.
func (j *mergeJob) rebase(ctx context.Context, source *worktree) (checkout Checkout, err error) {
	err = j.m.withLock(ctx, source.ID, func(t *worktree) error {
		if err := t.recordChanges(ctx); err != nil {
			return err
		}
		if t.tip() != source.tip() {
			return fmt.Errorf("the worktree of %s changed during the merge: merge again", t.ID)
		}
		t.resetTo(j.base, j.mergedCount, j.result.Parts...)
		t.Behind = true
		if err := t.save(); err != nil {
			return err
		}
		err := t.syncCheckout(ctx)
		checkout = Checkout{Dir: t.dir(), Conflicts: t.Repository.relative(t.Conflicts)}
		return err
	})
	return checkout, err
}
