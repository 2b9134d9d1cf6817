package worktree

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/git"
)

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
	added := changeset{ID: rand.Text(), Author: t.ID, From: t.tip(), To: tree, Upto: tree, Files: git.Paths(edits)}
	added.Found = slices.DeleteFunc(git.Reversed(edits), func(e edit) bool { return e.New.Absent() || !fsx.WithinAny(t.Copied, e.Path) })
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
