package worktree

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/disk"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/git"
)

// index returns the server's index of the checkout. The checkout's own .git is the worker's, and is never read.
func (t *worktree) index() git.Index {
	return git.OpenIndex(t.store.git().Writable(t.path(), t.m.checkoutOf(t.ID)), t.top(), t.path("index"))
}

// onDisk reports whether there is a complete checkout, which nobody has deleted or replaced by a link.
func (t *worktree) onDisk() bool {
	resolved, err := filepath.EvalSymlinks(t.dir())
	return t.Present && err == nil && resolved == t.dir()
}

// removeCheckout first saves that there is no checkout, because half of one, left by a crash, would read as deletions.
func (t *worktree) removeCheckout(ctx context.Context) error {
	if t.Present {
		t.Present = false
		if err := t.save(); err != nil {
			return err
		}
	}
	if err := t.salvage(ctx); err != nil {
		return err
	}
	return errors.Join(t.m.trash().Put(t.support(), t.m.checkoutOf(t.ID), t.path("diffs")), disk.RemoveAll(t.path("index")))
}

// syncCheckout makes the checkout if there is none, and rewrites it if its stack has been replaced. The record says so
// only at the end, so after a crash it is simply done again.
func (t *worktree) syncCheckout(ctx context.Context) error {
	if !t.onDisk() {
		if err := t.createCheckout(ctx); err != nil {
			return fmt.Errorf("make the worktree: %w", err)
		}
	}
	if err := t.settleFiles(ctx); err != nil || (disk.Exists(t.support(sandboxedGitFile)) && disk.Exists(filepath.Join(t.dir(), ".git"))) {
		return err
	}
	// An earlier release has made the checkout, or a command has deleted its .git.
	return t.writeSupport(ctx, func() error { return nil })
}

// settleFiles finishes a rewrite of the checkout's files, or takes back an interrupted take.
func (t *worktree) settleFiles(ctx context.Context) error {
	if t.Behind {
		return t.writeCheckout(ctx)
	}
	return t.undoTake(ctx)
}

func (t *worktree) createCheckout(ctx context.Context) error {
	if err := t.removeCheckout(ctx); err != nil {
		return err
	}
	if err := t.buildStack(ctx); err != nil {
		return err
	}
	if err := cmp.Or(os.MkdirAll(t.m.checkoutOf(t.ID), 0o700), os.MkdirAll(t.top(), 0o777), t.unshelveSupport()); err != nil {
		return err
	}
	return t.writeCheckout(ctx)
}

// buildStack decides what a new checkout holds: its base, and the work of its dependencies.
func (t *worktree) buildStack(ctx context.Context) error {
	own, err := t.outsideWorkspace(ctx)
	if err != nil {
		return err
	}
	var dependencies []*worktree
	files := t.knownFiles()
	for _, id := range t.After {
		other, err := t.m.current(ctx, id)
		if errors.Is(err, errNoWorktree) || (err == nil && other.store.key != t.store.key) {
			continue
		} else if err != nil {
			return err
		}
		dependencies = append(dependencies, other)
		files = append(files, other.knownFiles()...)
	}
	keepsBase := t.Origin.Pinned || (t.Member && len(t.Own) == 0)
	if t.Stack.Base == "" || (t.Filled && !keepsBase && own.empty()) {
		base, mergedCount, err := t.store.snapshot(ctx, files...)
		if err != nil {
			return err
		}
		t.resetTo(base, mergedCount)
	}
	return t.inheritFrom(ctx, dependencies)
}

// has returns the changesets that must not be pushed onto the worktree's stack, because it has or had them.
func (t *worktree) has(ctx context.Context) (set, error) {
	merged, err := t.inBase(ctx)
	return setOf(slices.Concat(merged, t.held())), err
}

// writeFiles makes the checkout's files those of the stack. A new checkout also gets its ignored paths.
func (t *worktree) writeFiles(ctx context.Context) error {
	if err := t.index().Git.Config("checkout.workers=0").Do(ctx, "read-tree", "--reset", "-u", t.tip()); err != nil {
		return err
	}
	dir := path.Clean(t.Repository.Prefix)
	if !disk.NewTree(t.top()).AdmitsFolder(dir) {
		return fmt.Errorf("the workspace, %s, is no folder in the commit that it starts from: give another ref", dir)
	}
	if err := os.MkdirAll(t.dir(), 0o777); err != nil { // Git writes no empty folder.
		return err
	}
	if t.Present {
		return t.copyInstalled(ctx)
	}
	return cmp.Or(t.index().MarkScanned(time.Now()), t.copyIgnored(ctx))
}

// writeCheckout writes the files and the support folder, and saves the record.
func (t *worktree) writeCheckout(ctx context.Context) error {
	if err := t.writeSupport(ctx, func() error { return t.writeFiles(ctx) }); err != nil {
		return err
	}
	t.Filled = true
	t.Present = true
	t.Behind = false
	return t.save()
}

// writeSupport prepares the worker's git directories while writeFiles runs, and then writes the support folder.
func (t *worktree) writeSupport(ctx context.Context, writeFiles func() error) error {
	work, err := t.outsideWorkspace(ctx)
	if err != nil {
		return err
	}
	dotGit := t.newGitDir(t.store.tempPath())
	defer os.RemoveAll(dotGit.path)
	err = parallel(writeFiles, func() (err error) {
		if t.Conflicts, err = t.store.unresolved(ctx, work); err != nil {
			return err
		}
		return dotGit.prepare(ctx, work)
	})
	if err != nil {
		return err
	}
	excludes := t.store.userExcludes(ctx)
	return cmp.Or(disk.WriteFile(t.path("exclude"), excludes), t.writePythonHook(), dotGit.install(ctx, excludes))
}

// recordChanges adds what the worker has changed since the last call to the stack, as one changeset.
func (t *worktree) recordChanges(ctx context.Context) error {
	if !t.onDisk() {
		return nil
	}
	if err := t.settleFiles(ctx); err != nil {
		return err
	}
	if err := t.trackEarlierWrites(ctx); err != nil {
		return err
	}
	return t.unlessUnchanged(ctx, func() error { return t.addChangeset(ctx) })
}

func (t *worktree) addChangeset(ctx context.Context) error {
	tree, err := t.scan(ctx)
	if err != nil || tree == t.tip() {
		return err
	}
	edits, err := t.store.git().DiffTrees(ctx, t.tip(), tree)
	if err != nil {
		return err
	}
	t.updateOwn(edits)
	added := changeset{ID: rand.Text(), Author: t.ID, From: t.tip(), To: tree, Upto: tree, Files: pathsOf(edits)}
	added.Found = slices.DeleteFunc(reversed(edits), func(e edit) bool { return e.New.Absent() || !fsx.WithinAny(t.Copied, e.Path) })
	t.Stack.Parts = append(t.Stack.Parts, added)
	return t.save()
}

// updateOwn adds the edited files to t.Own, except for sidecars of conflicts, and drops those that are as they were.
func (t *worktree) updateOwn(edits []edit) {
	if t.Own == nil {
		t.Own = map[string]entry{}
	}
	var sidecars []string
	for _, c := range conflictsOf(t.Stack.Parts) {
		sidecars = append(sidecars, c.Aids...)
	}
	for _, e := range edits {
		if original, changed := t.Own[e.Path]; changed && original == e.New {
			delete(t.Own, e.Path)
		} else if !changed && !slices.Contains(sidecars, e.Path) {
			t.Own[e.Path] = e.Old
		}
	}
}

// scan records the files in the worker's directory, and returns the checkout's tree. As a tree has only files, no merge brings an
// empty folder, or the history of a repository that the worker has made.
func (t *worktree) scan(ctx context.Context) (string, error) {
	x := t.index()
	listNew := []string{"ls-files", "-z", "--others", "--exclude-per-directory=.gitignore", "--exclude-from=" + t.path("exclude")}
	for _, pattern := range t.copiedPatterns() {
		listNew = append(listNew, "--exclude="+pattern) // In this form no .gitignore can override it.
	}
	for {
		added, err := x.Git.List(ctx, append(listNew, "--", cmp.Or(t.Repository.Prefix, "."))...)
		if err != nil {
			return "", err
		}
		// Git does not look into a repository that the worker has made, as `cargo new` does, unless the index has a file
		// in it. So each gets a placeholder, which x.scan drops, and the files are listed again.
		var placeholders []edit
		for _, path := range added {
			if strings.HasSuffix(path, "/") {
				placeholders = append(placeholders, edit{Path: path + rand.Text(), New: entry{Mode: git.ModeFile, Blob: t.tip()}})
			}
		}
		if err := x.Git.Stage(ctx, placeholders); err != nil {
			return "", err
		}
		known, err := x.Git.Staged(ctx, t.Repository.Prefix)
		if err != nil {
			return "", err
		}
		if !slices.ContainsFunc(placeholders, func(e edit) bool { return !known[e.Path].Absent() }) {
			return x.Scan(ctx, known, slices.AppendSeq(append(added, t.ownFiles()...), maps.Keys(known)))
		}
	}
}
