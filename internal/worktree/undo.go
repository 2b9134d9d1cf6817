package worktree

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/worktree/disk"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/git"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/threeway"
)

const (
	// undoPeriod is how long a merge into the workspace can be undone.
	undoPeriod = 24 * time.Hour
	// undoPatience is how long an undo waits for a worker that has just finished to end its last command.
	undoPatience = 5 * time.Second
)

// UndoError says why the merge of the agent ID was not undone. With no other field set, it has no merge that can be.
type UndoError struct {
	ID string
	// Conflicts lists the files, relative to the workspace, in which its lines have been changed since.
	Conflicts []string
	// Via is the id of the agent whose merge brought its work.
	Via string
	// Branch is the branch that it was merged onto.
	Branch string
	// Busy says that a worker is running in its worktree.
	Busy bool
}

func (e *UndoError) Error() string { return "the merge of " + e.ID + " cannot be undone" }

// Undo takes the last merge of each of one or more agents out of the workspace's files, three-way and all or none, and
// returns the files that it changed, relative to the workspace. The work is then unmerged again. Agents that were merged in
// the same call and are not named stay merged. So do earlier merges, which makes a repeat harmless. A refusal is an *UndoError.
func (m *Manager) Undo(ctx context.Context, workspace string, ids []string) (files []string, err error) {
	j, err := m.newMergeJob(ctx, workspace, ids)
	if err != nil {
		return nil, err
	}
	// The worktrees get their work back first, which changes nothing while it is merged, so that a crash cannot lose it.
	// Their locks come before the workspace's, and so the undo is planned twice.
	var steps []mergeStep
	err = j.withWorkspaceLock(ctx, func(log mergeLog) (err error) {
		j.mergedCount = len(log)
		if steps, err = j.stepsToUndo(); err != nil {
			return err
		}
		_, err = j.planUndo(ctx, steps, false)
		return err
	})
	if err != nil {
		return nil, err
	}
	var authors []string
	for _, step := range steps {
		authors = append(authors, step.authors()...)
	}
	slices.Sort(authors)
	err = m.whileIdle(ctx, slices.Compact(authors), undoPatience, func() error {
		if err := j.restoreWork(ctx, steps, j.withoutSteps); err != nil {
			return err
		}
		if files, err = j.applyUndo(ctx, steps); err != nil {
			return err
		}
		// A worker that was woken meanwhile may have been given a new checkout, without the work.
		return j.restoreWork(context.WithoutCancel(ctx), steps, j.afterUndo)
	})
	return j.repository.Relative(files), err
}

// whileIdle calls f while no worker can start in the worktrees ids. It waits for each one that is in use for up to patience.
func (m *Manager) whileIdle(ctx context.Context, ids []string, patience time.Duration, f func() error) error {
	if len(ids) == 0 {
		return f()
	}
	rest := func() error { return m.whileIdle(ctx, ids[1:], patience, f) }
	if !m.Has(ids[0]) {
		return rest()
	}
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err := disk.WithLock(waiting, m.useLockOf(ids[0]), rest)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return &UndoError{ID: ids[0], Busy: true}
	}
	return err
}

// applyUndo takes steps out of the workspace's files, and returns those that it changed.
func (j *mergeJob) applyUndo(ctx context.Context, steps []mergeStep) (files []string, err error) {
	err = j.withWorkspaceLock(ctx, func(log mergeLog) error {
		if len(log) != j.mergedCount {
			return errors.New("another merge came between: try again")
		}
		plan, err := j.planUndo(ctx, steps, false)
		if err != nil {
			return err
		}
		if err := j.forgetEarlierSteps(steps); err != nil {
			return err
		}
		files = git.Paths(plan.Edits)
		return j.applyMerge(ctx, plan)
	})
	return files, err
}

// forgetEarlierSteps drops the stored steps that a repeat of the undo of chosen would take back.
func (j *mergeJob) forgetEarlierSteps(chosen []mergeStep) error {
	steps, err := j.steps()
	if err != nil {
		return err
	}
	return saveState(j.path("steps"), slices.DeleteFunc(steps, func(step mergeStep) bool {
		isChosen := slices.ContainsFunc(chosen, func(other mergeStep) bool { return other.Parts[0].ID == step.Parts[0].ID })
		return !isChosen && slices.ContainsFunc(j.ownersOf(step), j.isSource)
	}))
}

// ownersOf returns the agents by whose name a step is undone, and whose worktrees get all of its work back: its source, or
// each of its authors if that has been deleted.
func (j *mergeJob) ownersOf(step mergeStep) []string {
	if j.m.Has(step.Source) {
		return []string{step.Source}
	}
	return step.authors()
}

func (j *mergeJob) isSource(id string) bool {
	return slices.ContainsFunc(j.sources, func(t *worktree) bool { return t.ID == id })
}

// steps returns the steps of the merges that can be undone, oldest first.
func (s *store) steps() ([]mergeStep, error) {
	steps, stepsErr := loadOrZero[[]mergeStep](s.path("steps"))
	log, logErr := s.mergeLog()
	merged := log.ids()
	isOver := func(step mergeStep) bool { return !merged[step.Parts[0].ID] || time.Since(step.At) > undoPeriod }
	return slices.DeleteFunc(steps, isOver), errors.Join(stepsErr, logErr)
}

// rememberSteps stores the steps of a merge that is about to be made. They count only once the mergeLog has their work.
func (s *store) rememberSteps(added []mergeStep) error {
	steps, err := s.steps()
	if err != nil {
		return err
	}
	return saveState(s.path("steps"), append(steps, added...))
}

// authors returns the ids of the agents whose work a step brought, and first that of its source.
func (step mergeStep) authors() []string {
	ids := []string{step.Source}
	listed := setOf(ids)
	for _, c := range step.Parts {
		if !listed[c.Author] {
			listed[c.Author] = true
			ids = append(ids, c.Author)
		}
	}
	return ids
}

// stepsToUndo returns the last step that brought work of each source, oldest first.
func (j *mergeJob) stepsToUndo() (chosen []mergeStep, err error) {
	steps, err := j.steps()
	if err != nil {
		return nil, err
	}
	last := map[string]int{}
	for i, step := range steps {
		for _, id := range step.authors() {
			last[id] = i
		}
	}
	var indexes []int
	for _, t := range j.sources {
		i, found := last[t.ID]
		if !found {
			if len(j.sources) > 1 && len(t.Own) == 0 { // A reviewer, say, was named in the merge and brought nothing.
				continue
			}
			return nil, t.whyNoUndo()
		}
		if via := steps[i].Source; !j.isSource(via) && j.m.Has(via) {
			return nil, &UndoError{ID: t.ID, Via: via}
		}
		indexes = append(indexes, i)
	}
	if len(indexes) == 0 {
		return nil, j.sources[0].whyNoUndo()
	}
	slices.Sort(indexes)
	for _, i := range slices.Compact(indexes) {
		chosen = append(chosen, steps[i])
	}
	return chosen, nil
}

// whyNoUndo returns the error for a worktree that no step has work of.
func (t *worktree) whyNoUndo() error {
	commits, err := t.store.commits()
	if err != nil {
		return err
	}
	if commit := t.lastCommit(commits); commit != nil {
		return &UndoError{ID: t.ID, Branch: commit.Branch}
	}
	return &UndoError{ID: t.ID}
}

// editsOf returns the edits that steps have made in the workspace.
func (s *store) editsOf(ctx context.Context, steps []mergeStep) (merged []edit, err error) {
	for _, step := range steps {
		edits, err := s.git().DiffTrees(ctx, step.Before, step.After)
		if err != nil {
			return nil, err
		}
		merged = append(merged, edits...)
	}
	return merged, nil
}

// takeOut sets j.result to j.base without steps, which have made the edits in merged.
func (j *mergeJob) takeOut(ctx context.Context, steps []mergeStep, merged []edit) error {
	// A snapshot has a hidden file as it is committed, which is without what was merged into it.
	hidden := slices.DeleteFunc(slices.Clone(merged), func(e edit) bool { return !j.hides(e.Path) })
	tree, err := j.git().EditTree(ctx, j.base.Tree, hidden)
	if err != nil {
		return err
	}
	j.base.Tree = tree
	for _, step := range slices.Backward(steps) {
		var conflicts []conflict
		if tree, conflicts, err = j.merger().Trees(ctx, step.After, tree, step.Before); err != nil {
			return err
		}
		if len(conflicts) > 0 {
			return &UndoError{ID: step.Source, Conflicts: j.repository.Relative(threeway.Paths(conflicts))}
		}
	}
	j.result = stack{Base: tree}
	return nil
}

// planUndo returns the plan that takes steps back, and sets j.result to the workspace as that leaves it. That is all of the
// workspace if whole is set.
func (j *mergeJob) planUndo(ctx context.Context, steps []mergeStep, whole bool) (plan mergePlan, err error) {
	plan.Repository = j.repository
	var froms []string
	for _, step := range steps {
		if !whole {
			froms = append(froms, step.After)
		}
		for _, c := range step.Parts {
			plan.Parts = append(plan.Parts, undoneMark+c.ID)
		}
	}
	merged, err := j.editsOf(ctx, steps)
	if err != nil {
		return plan, err
	}
	paths := git.Paths(merged)
	takeOut := func() error { return j.takeOut(ctx, steps, merged) }
	if err := j.mergeOnto(ctx, j.workspaceTarget(ctx, paths), froms, paths, takeOut); err != nil {
		return plan, err
	}
	if plan.Edits, err = j.git().DiffTrees(ctx, j.base.Tree, j.result.tip()); err != nil {
		return plan, err
	}
	for _, e := range plan.Edits {
		if !j.repository.InWorkspace(e.Path) {
			return plan, fmt.Errorf("a merged file has been moved out of the workspace, to %s: move it back, and try again", e.Path)
		}
	}
	return plan, nil
}

// withoutSteps returns the whole workspace as the undo of steps will leave it.
func (j *mergeJob) withoutSteps(ctx context.Context, steps []mergeStep) (baseline, error) {
	err := j.withWorkspaceLock(ctx, func(mergeLog) error {
		_, err := j.planUndo(ctx, steps, true)
		return err
	})
	return baseline{Tree: j.result.tip(), Commit: j.base.Commit}, err
}

// afterUndo returns the whole workspace as the undo of steps has left it.
func (j *mergeJob) afterUndo(ctx context.Context, steps []mergeStep) (baseline, error) {
	merged, err := j.editsOf(ctx, steps)
	if err != nil {
		return baseline{}, err
	}
	base, _, err := j.snapshot(ctx, git.Paths(merged)...)
	return base, err
}

// restoreWork makes sure that the source and the authors of each step have its work. A worktree has lost that if it was made
// again after the merge. It then moves onto what workspace returns.
func (j *mergeJob) restoreWork(ctx context.Context, steps []mergeStep, workspace func(context.Context, []mergeStep) (baseline, error)) error {
	base := sync.OnceValues(func() (baseline, error) { return workspace(ctx, steps) })
	works := map[string][]delta{}
	for _, step := range steps {
		owners := j.ownersOf(step)
		for _, id := range owners {
			works[id] = append(works[id], delta{from: step.Before, to: step.After, changesets: step.Parts})
		}
		for _, c := range step.Parts {
			if !slices.Contains(owners, c.Author) && !c.isLeftover() {
				works[c.Author] = append(works[c.Author], delta{from: c.From, to: c.To, changesets: []changeset{c}})
			}
		}
	}
	for id, work := range works {
		err := j.m.withLock(ctx, id, func(t *worktree) error { return t.restack(ctx, base, j.mergedCount, work) })
		if ignoreMissing(err) != nil {
			return err
		}
	}
	return nil
}

// restack moves a worktree that lacks some of works onto the workspace, with those and then its own work on top.
func (t *worktree) restack(ctx context.Context, workspace func() (baseline, error), mergedCount int, works []delta) error {
	if t.Discarded != "" { // What comes back was not discarded, although it may lead to the same tip.
		t.Discarded = ""
		if err := t.save(); err != nil {
			return err
		}
	}
	held := idSet(t.Stack.Parts)
	isLost := func(c changeset) bool { return !held[c.ID] && !held[strings.TrimSuffix(c.ID, leftoverMark)] }
	if !slices.ContainsFunc(works, func(work delta) bool { return slices.ContainsFunc(work.changesets, isLost) }) {
		return nil
	}
	if err := t.recordChanges(ctx); err != nil {
		return err
	}
	own, err := t.outsideWorkspace(ctx)
	if err != nil {
		return err
	}
	base, err := workspace()
	if err != nil {
		return err
	}
	t.resetTo(base, mergedCount)
	for _, work := range append(works, own) {
		if _, err := t.store.push(ctx, &t.Stack, work); err != nil {
			return err
		}
	}
	t.Behind = true
	if err := t.save(); err != nil || !t.onDisk() {
		return err
	}
	return t.settleFiles(ctx) // Done later, this would overwrite what a worker that is just starting has written by then.
}
