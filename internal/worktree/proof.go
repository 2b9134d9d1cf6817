package worktree

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// proofs is what checks have shown of an agent's worktree. It is stored like the types in state.go.
type proofs struct {
	Passed map[string]string // by a check's command, the tree that it last passed on
	// FailedMerge has the ids of the changesets of the agent's last merge whose result failed a check.
	FailedMerge []string
}

func (t *worktree) proofs() (proofs, error) {
	p, err := loadState[proofs](t.path("checks"))
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return p, err
}

// updateProofs changes the stored proofs. The caller holds the agent's lock.
func (t *worktree) updateProofs(change func(*proofs)) error {
	p, err := t.proofs()
	if err != nil {
		return err
	}
	if p.Passed == nil {
		p.Passed = map[string]string{}
	}
	change(&p)
	return saveState(t.path("checks"), p)
}

// An Audit is one run of a check in an agent's worktree, with what is needed to run it with files as they were.
type Audit struct {
	Command string
	// Check runs the command in the worktree, and Recheck in a scratch checkout.
	Check   func() (passed bool, err error)
	Recheck func(Scratch) (passed bool, err error)
	// Suspects returns which of the changed files to put back whole, and the content for those to put back in part.
	Suspects func(before, after *Tree, changed []string) (whole []string, contents map[string]string)
}

// Audit runs a check. If it passes, Audit records on what, and runs it again in a copy of the worktree with the suspects
// among its unmerged changes undone. If that fails, it returns them, and marks the changesets that hold them.
func (m *Manager) Audit(ctx context.Context, id string, audit Audit) (tampered []string, err error) {
	started, err := m.current(ctx, id)
	if err != nil {
		return nil, err
	}
	passed, err := audit.Check()
	if err != nil {
		return nil, err
	}
	if !passed {
		return nil, m.withLock(ctx, id, func(t *worktree) error {
			return t.updateProofs(func(p *proofs) { delete(p.Passed, audit.Command) })
		})
	}
	checked, err := m.current(ctx, id)
	if err != nil {
		return nil, err
	}
	// What a check only adds, such as a cache or a report, does not make the tree another than the one it passed on.
	meanwhile, err := checked.store.git().diffTrees(ctx, started.tip(), checked.tip())
	if err != nil {
		return nil, err
	}
	passedOn := checked.tip()
	if slices.ContainsFunc(meanwhile, func(e edit) bool { return !e.Old.absent() }) {
		passedOn = started.tip()
	}
	if tampered, err = checked.findTampering(ctx, audit); err != nil {
		return nil, err
	}
	return checked.Repository.relative(tampered), m.withLock(ctx, id, func(t *worktree) error {
		t.markTampered(audit.Command, tampered)
		if err := t.save(); err != nil {
			return err
		}
		return t.updateProofs(func(p *proofs) { p.Passed[audit.Command] = passedOn })
	})
}

// findTampering returns the suspects, if the check fails with them as they were in the workspace, or else as another
// agent had left them: a test that a dependency wrote is an existing test to the worker who is to make it pass.
func (t *worktree) findTampering(ctx context.Context, audit Audit) ([]string, error) {
	work, err := t.unmerged(ctx)
	if err != nil || work.empty() {
		return nil, err
	}
	handedOver, err := t.asHandedOver(ctx, work.changesets)
	if err != nil {
		return nil, err
	}
	tried := set{t.tip(): true}
	for _, before := range []string{work.from, handedOver} {
		undo, err := t.undoSuspects(ctx, before, audit)
		if err != nil {
			return nil, err
		}
		tree, err := t.store.git().editTree(ctx, t.tip(), undo)
		if err != nil {
			return nil, err
		}
		if tried[tree] {
			continue
		}
		tried[tree] = true
		if passed, err := t.recheck(ctx, tree, undo, audit); err != nil || !passed {
			return slices.Sorted(slices.Values(pathsOf(undo))), err
		}
	}
	return nil, nil
}

// asHandedOver returns the worktree's tree with each file that one agent changed after another as the later one found it.
// A file that had conflict markers then is left as it is.
func (t *worktree) asHandedOver(ctx context.Context, changesets []changeset) (string, error) {
	conflicted := set{}
	for _, c := range conflictsOf(t.Stack.Parts) {
		conflicted[c.Path] = true
	}
	lastAuthor := map[string]string{}
	found := map[string]edit{}
	for _, c := range changesets {
		takenOver := func(path string) bool { return cmp.Or(lastAuthor[path], c.Author) != c.Author && !conflicted[path] }
		if slices.ContainsFunc(c.Files, takenOver) {
			undo, err := t.store.git().diffTrees(ctx, c.To, c.From)
			if err != nil {
				return "", err
			}
			for _, e := range undo {
				if takenOver(e.Path) && !e.New.absent() {
					found[e.Path] = e
				}
			}
		}
		for _, path := range c.Files {
			lastAuthor[path] = c.Author
		}
	}
	return t.store.git().editTree(ctx, t.tip(), slices.Collect(maps.Values(found)))
}

// undoSuspects returns the edits that put the audit's suspects back as they are in the tree before.
func (t *worktree) undoSuspects(ctx context.Context, before string, audit Audit) ([]edit, error) {
	undo, err := t.store.git().diffTrees(ctx, t.tip(), before)
	if err != nil || len(undo) == 0 {
		return nil, err
	}
	var readErr error
	old, oldErr := t.store.openTree(ctx, before, &readErr)
	current, currentErr := t.store.openTree(ctx, t.tip(), &readErr)
	if err := cmp.Or(oldErr, currentErr); err != nil {
		return nil, err
	}
	names := t.Repository.relative(pathsOf(undo))
	whole, contents := audit.Suspects(old, current, names)
	isWhole := setOf(whole)
	var chosen []edit
	for i, e := range undo {
		if content, partly := contents[names[i]]; partly {
			e.New.Mode = modeFile
			if e.New.Blob, err = t.store.git().stdin([]string{content}, "").line(ctx, "hash-object", "-w", "--stdin"); err != nil {
				return nil, err
			}
		} else if !isWhole[names[i]] {
			continue
		}
		chosen = append(chosen, e)
	}
	return chosen, readErr
}

// recheck runs the check on tree, which is the worktree's with undo made. The scratch checkout gets all of the worktree's
// ignored files too, so that it differs in nothing else.
func (t *worktree) recheck(ctx context.Context, tree string, undo []edit, audit Audit) (passed bool, err error) {
	content := stack{Base: t.Stack.Base, Parts: append(slices.Clip(t.Stack.Parts), changeset{Upto: tree})}
	furnish := func(scratch *worktree) error {
		var ignored []string
		err := t.m.withLock(ctx, t.ID, func(t *worktree) (err error) {
			ignored, err = t.index().git.list(ctx, "ls-files", "-z", "--others", "--directory")
			return err
		})
		if err != nil {
			return err
		}
		disk := newDirTree(scratch.top())
		var free []string
		for _, name := range ignored {
			if name = strings.TrimSuffix(name, "/"); disk.isFree(name) {
				free = append(free, name)
			}
		}
		// Python takes its compiled copy for current if the source has the same size and was written in the same second.
		for _, e := range undo {
			if !e.New.absent() && e.New.Mode != modeLink {
				_ = os.Chtimes(filepath.Join(scratch.top(), e.Path), time.Time{}, time.Now().Add(time.Second))
			}
		}
		return scratch.copyPaths(ctx, t.top(), free)
	}
	err = t.store.withScratch(ctx, t.Origin, content, furnish, func(scratch Scratch) (err error) {
		passed, err = audit.Recheck(scratch)
		return err
	})
	return passed, err
}

// markTampered replaces what an earlier run of command found in the stack's changesets.
func (t *worktree) markTampered(command string, tampered []string) {
	isTampered := setOf(tampered)
	for i := range t.Stack.Parts {
		c := &t.Stack.Parts[i]
		delete(c.Tampered, command)
		if own := slices.DeleteFunc(slices.Clone(c.Files), func(path string) bool { return !isTampered[path] }); len(own) > 0 {
			if c.Tampered == nil {
				c.Tampered = map[string][]string{}
			}
			c.Tampered[command] = own
		}
	}
}

// Standing is what checks have shown of the work that a merge of one worktree would bring.
type Standing struct {
	// Authors has the ids of the agents whose changes it is.
	Authors []string
	// Tampered lists the files, relative to the workspace, that it changes and without whose change a check fails.
	Tampered []string
	// FailedMerge says that all of it has been in a merge whose result failed a check.
	FailedMerge bool
}

// Standing returns what checks have shown of an agent's unmerged work, and of the work that its worktree holds.
func (m *Manager) Standing(ctx context.Context, id string) (standing Standing, err error) {
	t, err := m.current(ctx, id)
	if err != nil {
		return Standing{}, err
	}
	work, workErr := t.unmerged(ctx)
	p, proofsErr := t.proofs()
	if err := cmp.Or(workErr, proofsErr); err != nil {
		return Standing{}, err
	}
	marked := set{}
	for _, c := range work.changesets {
		if !slices.Contains(standing.Authors, c.Author) {
			standing.Authors = append(standing.Authors, c.Author)
		}
		for _, paths := range c.Tampered {
			maps.Copy(marked, setOf(paths))
		}
	}
	failed := setOf(p.FailedMerge)
	standing.FailedMerge = !slices.ContainsFunc(work.changesets, func(c changeset) bool { return !failed[c.ID] })
	if len(marked) == 0 {
		return standing, nil
	}
	edits, err := t.store.git().diffTrees(ctx, work.from, work.to)
	standing.Tampered = t.Repository.relative(slices.DeleteFunc(pathsOf(edits), func(path string) bool { return !marked[path] }))
	return standing, err
}
