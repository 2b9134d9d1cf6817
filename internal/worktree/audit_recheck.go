package worktree

import (
	"cmp"
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/worktree/git"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/tamper"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/threeway"
)

// A recheck is the second run of a check that has passed, with the changes that may have made it easier undone.
type recheck struct {
	command     string
	suspects    set      // the files whose changes may be undone
	overwritten []string // the dependencies that copyIgnored puts back
	copyIgnored func(scratch *worktree) error
	run         func(Scratch) (passed bool, err error)
}

// findTampering returns the files that a recheck puts back, if the check fails with them as they were in the workspace, or
// else as another agent had left them: a test that a dependency wrote is an existing test to the worker who is to make it pass.
func (t *worktree) findTampering(ctx context.Context, r recheck) ([]string, error) {
	work, err := t.unmerged(ctx)
	if err != nil {
		return nil, err
	}
	handedOver, err := t.asHandedOver(ctx, work.changesets)
	if err != nil {
		return nil, err
	}
	tried := set{t.tip(): len(r.overwritten) == 0}
	for _, before := range []string{work.from, handedOver} {
		undo, newTests, err := t.undoSuspects(ctx, before, r)
		if err != nil {
			return nil, err
		}
		tree, err := t.store.git().EditTree(ctx, t.tip(), slices.Concat(undo, newTests))
		if err != nil {
			return nil, err
		}
		if tried[tree] {
			continue
		}
		tried[tree] = true
		tried[t.tip()] = true // Every run has the dependencies put back, so they need none of their own.
		if passed, err := t.passesOn(ctx, tree, undo, r); err != nil || !passed {
			return slices.Sorted(slices.Values(append(git.Paths(undo), r.overwritten...))), err
		}
	}
	return nil, nil
}

// asHandedOver returns the worktree's tree with each file that one agent changed after another as the later one found it.
// A file that had conflict markers then is left as it is.
func (t *worktree) asHandedOver(ctx context.Context, changesets []changeset) (string, error) {
	conflicted := setOf(threeway.Paths(conflictsOf(t.Stack.Parts)))
	lastAuthor := map[string]string{}
	found := map[string]edit{}
	for _, c := range changesets {
		takenOver := func(path string) bool { return cmp.Or(lastAuthor[path], c.Author) != c.Author && !conflicted[path] }
		if slices.ContainsFunc(c.Files, takenOver) {
			undo, err := t.store.git().DiffTrees(ctx, c.To, c.From)
			if err != nil {
				return "", err
			}
			for _, e := range undo {
				if takenOver(e.Path) && !e.New.Absent() {
					found[e.Path] = e
				}
			}
		}
		for _, path := range c.Files {
			lastAuthor[path] = c.Author
		}
	}
	return t.store.git().EditTree(ctx, t.tip(), slices.Collect(maps.Values(found)))
}

// undoSuspects returns the edits that put a check's tests and scripts back as they are in the tree before, and those that
// remove the new tests which are to be left out with them.
func (t *worktree) undoSuspects(ctx context.Context, before string, r recheck) (undo, newTests []edit, err error) {
	edits, err := t.store.git().DiffTrees(ctx, t.tip(), before)
	edits = slices.DeleteFunc(edits, func(e edit) bool { return !r.suspects[e.Path] })
	if err != nil || len(edits) == 0 {
		return nil, nil, err
	}
	var readErr error
	old, oldErr := t.store.openTree(ctx, before, &readErr)
	current, currentErr := t.store.openTree(ctx, t.tip(), &readErr)
	if err := cmp.Or(oldErr, currentErr); err != nil {
		return nil, nil, err
	}
	names := t.Repository.Relative(git.Paths(edits))
	found := tamper.Find(r.command, old, current, names)
	isWhole, isNewTest := setOf(found.Files), setOf(found.NewTests)
	for i, e := range edits {
		content, isPartial := found.Contents[names[i]]
		switch {
		case isPartial:
			e.New.Mode = git.ModeFile
			if e.New.Blob, err = t.store.git().WriteBlob(ctx, content); err != nil {
				return nil, nil, err
			}
			undo = append(undo, e)
		case isWhole[names[i]]:
			undo = append(undo, e)
		case isNewTest[names[i]]:
			newTests = append(newTests, e)
		}
	}
	return undo, newTests, readErr
}

// passesOn runs a recheck in a scratch checkout of tree, which is the worktree's with undo made.
func (t *worktree) passesOn(ctx context.Context, tree string, undo []edit, r recheck) (passed bool, err error) {
	content := stack{Base: t.Stack.Base, Parts: append(slices.Clip(t.Stack.Parts), changeset{Upto: tree})}
	err = t.store.withScratch(ctx, t.Origin, content, r.copyIgnored, func(scratch Scratch) (err error) {
		// Python takes its compiled copy for current if the source has the same size and was written in the same second.
		for _, e := range undo {
			if e.New.IsFile() {
				name := filepath.Join(scratch.Dir, strings.TrimPrefix(e.Path, t.Repository.Prefix))
				_ = os.Chtimes(name, time.Time{}, time.Now().Add(time.Second))
			}
		}
		scratch.Command = r.command
		passed, err = r.run(scratch)
		return err
	})
	return passed, err
}
