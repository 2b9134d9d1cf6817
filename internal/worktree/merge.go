package worktree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/worktree/git"
)

// ConflictError says that a merge was not made, and that the markers are in the worktree of the agent ID.
type ConflictError struct {
	ID    string
	Files []string // relative to the workspace
}

func (e *ConflictError) Error() string {
	return fmt.Sprintf("the changes of %s conflict in %s", e.ID, strings.Join(e.Files, ", "))
}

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
	j, err := m.newMergeJob(ctx, workspace, ids)
	if err != nil {
		return nil, err
	}
	j.allow = askedOnce(allow)
	j.checks = checks
	var files []string
	err = j.runLocked(ctx, func() (err error) {
		files, err = j.intoWorkspace(ctx)
		return err
	})
	return j.repository.Relative(files), err
}

// askedOnce returns allow with its answers remembered, since a merge may be worked out twice.
func askedOnce(allow func(id, path string) error) func(id, path string) error {
	answers := map[[2]string]error{}
	return func(id, path string) error {
		answer, known := answers[[2]string{id, path}]
		if !known {
			answer = allow(id, path)
			answers[[2]string{id, path}] = answer
		}
		return answer
	}
}

// mergeJob is one call of Merge, Commit or Undo.
type mergeJob struct {
	*store
	sources []*worktree
	allow   func(id, path string) error
	checks  []Check

	base        baseline  // the workspace or the branch before the merge
	mergedCount int       // the length of the mergeLog before the merge
	result      stack     // base, with the work that has been added so far
	ignored     []edit    // the changes of that work which result lacks, because a commit cannot have them
	conflicted  *worktree // the source whose work, the last in result, conflicts
}

// newMergeJob returns a job for the worktrees of one or more agents, which must all belong to workspace.
func (m *Manager) newMergeJob(ctx context.Context, workspace string, ids []string) (*mergeJob, error) {
	j := &mergeJob{}
	for _, id := range ids {
		t, err := m.current(ctx, id)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", id, err)
		}
		if !t.Repository.IsWorkspace(workspace) || (j.store != nil && t.store.key != j.key) {
			return nil, fmt.Errorf("the worktree of %s was made from %s in the repository %s: merge it there, by itself",
				id, t.Repository.Workspace(), t.Repository.Top)
		}
		if j.store == nil || t.Repository.Confined { // One confined worktree confines the whole merge.
			j.store = t.store
		}
		j.sources = append(j.sources, t)
	}
	return j, nil
}

// runLocked calls merge under the workspace's lock. After a conflict or a failed check, it moves a worktree onto the result.
func (j *mergeJob) runLocked(ctx context.Context, merge func() error) error {
	err := j.withWorkspaceLock(ctx, func(log mergeLog) error {
		j.mergedCount = len(log)
		return merge()
	})
	if failure, ok := errors.AsType[*CheckError](err); ok {
		return j.reject(ctx, failure)
	}
	if err == nil && j.conflicted != nil {
		checkout, err := j.rebase(ctx, j.conflicted)
		return cmp.Or[error](err, &ConflictError{ID: j.conflicted.ID, Files: checkout.Conflicts})
	}
	if err == nil {
		j.dropDiffs()
	}
	return err
}

// intoWorkspace merges the sources in the store, and then writes the result to the workspace unless it has set j.conflicted.
func (j *mergeJob) intoWorkspace(ctx context.Context) (files []string, err error) {
	has, err := j.inWorkspace(ctx)
	if err != nil {
		return nil, err
	}
	var due []sourceWork
	var froms, paths []string
	var known []string // A file that the workspace ignores still counts, if a worker has one of that name.
	for _, t := range j.sources {
		known = append(known, t.knownFiles()...)
		work, err := j.dueInWorkspace(ctx, t.Stack, has)
		if err != nil {
			return nil, err
		}
		if len(work.changesets) > 0 {
			due = append(due, sourceWork{t, work})
			froms = append(froms, work.from)
			paths = append(paths, filesOf(work.changesets)...)
			maps.Copy(has, idSet(work.changesets))
		}
	}
	if len(due) == 0 {
		return nil, nil
	}
	var steps []mergeStep
	err = j.mergeOnto(ctx, j.workspaceTarget(ctx, known), froms, paths, func() (err error) {
		steps, err = j.addSteps(ctx, due)
		return err
	})
	if err != nil || j.conflicted != nil {
		return nil, err
	}
	plan := mergePlan{Repository: j.repository, Parts: idsOf(j.result.Parts)}
	if plan.Edits, err = j.git().DiffTrees(ctx, j.base.Tree, j.result.tip()); err != nil {
		return nil, err
	}
	if len(plan.Edits) > 0 {
		if err := j.requireChecks(); err != nil {
			return nil, err
		}
	}
	if err := j.rememberSteps(steps); err != nil {
		return nil, err
	}
	return git.Paths(plan.Edits), j.applyMerge(ctx, plan)
}

// sourceWork is the work that a merge takes from one of its sources.
type sourceWork struct {
	source *worktree
	delta
}

// addSteps adds each work to j.result, up to one that conflicts, and returns the steps for an undo.
func (j *mergeJob) addSteps(ctx context.Context, due []sourceWork) (steps []mergeStep, err error) {
	for _, work := range due {
		before := j.result.tip()
		if _, err := j.add(ctx, work.source, work.delta); err != nil || j.conflicted != nil {
			return nil, err
		}
		source := cmp.Or(j.m.batches[work.source.ID], work.source.ID)
		if len(steps) == 0 || steps[len(steps)-1].Source != source {
			steps = append(steps, mergeStep{Source: source, Before: before, At: time.Now()})
		}
		step := &steps[len(steps)-1]
		step.After = j.result.tip()
		step.Parts = append(step.Parts, work.changesets...)
	}
	return steps, nil
}

// add merges the work of one source into j.result. If there are conflicts, it sets j.conflicted and returns them.
func (j *mergeJob) add(ctx context.Context, t *worktree, work delta) ([]conflict, error) {
	if files, err := j.unresolved(ctx, work); err != nil {
		return nil, err
	} else if len(files) > 0 {
		return nil, &ConflictError{ID: t.ID, Files: j.repository.Relative(files)}
	}
	before := j.result.tip()
	conflicts, err := j.push(ctx, &j.result, work)
	if err != nil {
		return nil, err
	}
	edits, err := j.git().DiffTrees(ctx, before, j.result.tip())
	if err != nil {
		return nil, err
	}
	// A refusal comes before a conflict, whose markers would show the worker a file that it may be denied.
	paths := git.Paths(edits)
	for _, c := range conflicts {
		paths = slices.DeleteFunc(paths, func(path string) bool { return path == c.Path || slices.Contains(c.Aids, path) })
		paths = append(paths, c.Path)
	}
	if err := j.authorize(t.ID, work.changesets, paths); err != nil {
		return nil, err
	}
	if len(conflicts) > 0 {
		j.conflicted = t
	}
	return conflicts, nil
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
		if !j.repository.InWorkspace(path) {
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

// rebase moves a source's worktree onto j.result: the workspace or branch and the work that was added to it, with any
// conflicts marked. What its worker then puts right there is right for the merge too.
func (j *mergeJob) rebase(ctx context.Context, source *worktree) (checkout Checkout, err error) {
	err = j.m.withLock(ctx, source.ID, func(t *worktree) error {
		if err := t.recordChanges(ctx); err != nil {
			return err
		}
		if t.tip() != source.tip() {
			return fmt.Errorf("the worktree of %s changed during the merge: merge again", t.ID)
		}
		parts := slices.Clone(j.result.Parts)
		whole, err := j.git().EditTree(ctx, j.result.tip(), j.ignored)
		if err != nil {
			return err
		}
		parts[len(parts)-1].Upto = whole
		t.resetTo(j.base, j.mergedCount, parts...)
		err = t.saveAndSync(ctx)
		checkout = Checkout{Dir: t.dir(), Conflicts: t.Repository.Relative(t.Conflicts)}
		return err
	})
	return checkout, err
}

// saveAndSync saves a stack that has been replaced, and writes it to the checkout. A shelved member gets none until it is woken.
func (t *worktree) saveAndSync(ctx context.Context) error {
	if t.Member && !t.onDisk() {
		return t.saveWithoutCheckout(ctx)
	}
	t.Behind = true
	if err := t.save(); err != nil {
		return err
	}
	return t.syncCheckout(ctx)
}
