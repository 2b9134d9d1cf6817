package worktree

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/worktree/git"
)

// Delegated says where the work in a child's worktree stands.
type Delegated struct {
	// Outstanding says that it has work which is neither in the workspace nor in its parent's worktree.
	Outstanding bool
	// Files lists what the last Take of its work changed, and Conflicts those that were given markers. Both are
	// relative to the parent's Dir.
	Files, Conflicts []string
}

// Delegated returns where the work of a finished child stands. id names the worktree that its parent works in, and may
// be "". It only reads records, and so runs no git.
func (m *Manager) Delegated(id, child string) (Delegated, error) {
	source, err := m.load(child)
	if err != nil {
		return Delegated{}, ignoreMissing(err)
	}
	merged, err := source.store.merged()
	if err != nil {
		return Delegated{}, err
	}
	var state Delegated
	switch t, err := m.load(id); {
	case err == nil:
		merged = append(merged, t.held()...)
		state.Files = t.Repository.Relative(t.Taken[child].Files)
		state.Conflicts = t.Repository.Relative(t.Taken[child].Conflicts)
	case !errors.Is(err, errNoWorktree):
		return Delegated{}, err
	}
	// One that has changed nothing, such as a reviewer, only holds the work of others, who may not be done.
	changedAny := len(source.Own) > 0 || len(state.Files) > 0
	state.Outstanding = changedAny && len(source.Stack.except(setOf(merged))) > 0
	return state, nil
}

// held returns the ids of the changesets that the worktree has or had, apart from those that came with a snapshot.
func (t *worktree) held() []string {
	ids := slices.Concat(t.Origin.Holds, idsOf(t.Stack.Parts))
	for _, taken := range t.Taken {
		ids = append(ids, taken.Parts...)
	}
	return ids
}

// Take merges the work of a child into an agent's checkout, with conflicts marked, and makes it the agent's own change.
// The changesets keep their ids and authors, so each is merged once and is judged by its author's permissions. done is
// called once the work has been read, and must report whether the child is still done.
func (m *Manager) Take(ctx context.Context, id, child string, done func() bool) error {
	source, err := m.current(ctx, child)
	if err != nil || !done() {
		return ignoreMissing(err)
	}
	return m.withLock(ctx, id, func(t *worktree) (err error) {
		if t.store.key != source.store.key {
			return fmt.Errorf("its worktree belongs to the repository %s", source.Repository.Top)
		}
		const attempts = 3 // Commands of agents that share the checkout may write in it meanwhile.
		for range attempts {
			if err = t.take(ctx, source); !errors.Is(err, errOvertaken) {
				break
			}
		}
		return err
	})
}

var errOvertaken = errors.New("changed while they were being written")

// take writes only the files that the work changes, so it cannot undo what others do in the checkout. The work counts as
// taken once the record is saved. After a crash undoTake puts the files back, and it is taken again.
func (t *worktree) take(ctx context.Context, source *worktree) error {
	if err := t.syncCheckout(ctx); err != nil {
		return err
	}
	known, err := t.knownChangesets(ctx)
	if err != nil {
		return err
	}
	work, err := t.store.deltaOf(ctx, source.Stack, known)
	if err != nil || len(work.changesets) == 0 {
		return err
	}
	if err := t.track(ctx, filesOf(work.changesets)); err != nil {
		return err
	}
	if err := t.recordChanges(ctx); err != nil {
		return err
	}
	next := t.Stack
	conflicts, err := t.store.push(ctx, &next, work)
	if err != nil {
		return err
	}
	edits, err := t.store.git().DiffTrees(ctx, t.tip(), next.tip())
	if err != nil {
		return err
	}
	if err := t.editCheckout(ctx, edits); err != nil {
		return err
	}
	t.Undo = nil
	t.Stack = next
	t.updateOwn(edits)
	taken := takenWork{Parts: append(t.Taken[source.ID].Parts, idsOf(work.changesets)...), Files: git.Paths(edits)}
	for _, c := range conflicts {
		taken.Conflicts = slices.Concat(taken.Conflicts, []string{c.Path}, c.Aids)
	}
	for _, path := range taken.Files { // The server's index does not know them yet, and git may ignore them.
		t.Written[path] = true
	}
	if t.Taken == nil {
		t.Taken = map[string]takenWork{}
	}
	t.Taken[source.ID] = taken
	if err := t.save(); err != nil {
		return err
	}
	return errors.Join(t.copyInstalled(ctx), t.save())
}

// editCheckout makes edits in the checkout, all or none. It stores their reverse as t.Undo, for the caller to clear.
func (t *worktree) editCheckout(ctx context.Context, edits []edit) error {
	w, err := t.Repository.OpenWriter(t.top())
	if err != nil {
		return err
	}
	defer w.Close()
	if err := w.CheckObstacles(edits); err != nil {
		return err
	}
	t.Undo = git.Reversed(edits)
	if err := t.save(); err != nil {
		return err
	}
	skipped, err := t.store.writeEdits(ctx, w, edits)
	if len(skipped) > 0 {
		err = fmt.Errorf("%s %w", strings.Join(t.Repository.Relative(skipped), ", "), errOvertaken)
	}
	if err != nil {
		return errors.Join(err, t.undoTake(ctx))
	}
	return nil
}

// undoTake takes back what a failed or interrupted take has written. A file that has been changed since stays as it is.
func (t *worktree) undoTake(ctx context.Context) error {
	if len(t.Undo) == 0 {
		return nil
	}
	w, err := t.Repository.OpenWriter(t.top())
	if err != nil {
		return err
	}
	defer w.Close()
	if _, err := t.store.writeEdits(ctx, w, t.Undo); err != nil {
		return err
	}
	t.Undo = nil
	return t.save()
}
