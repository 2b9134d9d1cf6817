package worktree

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/disk"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/git"
)

// makeHead commits what the worker starts from, on top of the user's commit if that still exists, and copies the objects.
// So `git diff` shows the unmerged work, and stash, restore, reset and clean cannot take away the user's. For a worker that
// builds on the work of others, that is committed too.
func (d *gitDir) makeHead(ctx context.Context, work delta) error {
	t := d.t
	parent, err := d.git.ResolveCommit(ctx, t.Origin.Commit)
	if err != nil {
		return err
	}
	d.head = parent
	if err := d.commit(ctx, work.from, "Uncommitted changes that this worktree starts from"); err != nil {
		return err
	}
	first := d.head
	own := slices.DeleteFunc(slices.Clone(work.changesets), func(c changeset) bool { return c.Author != t.ID })
	if t.Builds && len(own) < len(work.changesets) {
		others, err := t.store.deltaOf(ctx, t.Stack, setOf(nil, t.Stack.except(setOf(nil, own...))...))
		if err != nil {
			return err
		}
		if err := d.commit(ctx, others.from, "Work of other agents that this worktree builds on"); err != nil {
			return err
		}
	}
	d.own = []string{d.head}
	if parent != "" {
		d.own = append(d.own, "^"+parent)
	}
	// A sandbox always shows the workspace's own .git, so the objects in there need no copy.
	revisions := d.own
	if !fsx.Within(t.Repository.workspace(), t.Repository.Common) {
		revisions = []string{"--shallow " + first, d.head} // all of its files, and none of the user's history
	} else if d.head == parent {
		return nil
	}
	return d.git.Config("core.fsync=none").Stdin(revisions, "\n").
		Do(ctx, "pack-objects", "--revs", "--quiet", "--window=0", filepath.Join(d.path, "objects", "pack", "pack"))
}

// commit moves d.head on to a commit of tree, unless it has that tree. A hidden file stays as it is in d.head, since tree may
// have been recorded when the rules hid less.
func (d *gitDir) commit(ctx context.Context, tree, message string) error {
	findTree := []string{"mktree"} // With no input, this gives the empty tree.
	commit := []string{"commit-tree", "-m", message}
	if d.head != "" {
		findTree = []string{"rev-parse", d.head + "^{tree}"}
		commit = append(commit, "-p", d.head)
	}
	before, err := d.git.Line(ctx, findTree...)
	if err != nil {
		return err
	}
	edits, err := d.git.DiffTrees(ctx, before, tree)
	if err != nil {
		return err
	}
	submodules := pathsOf(slices.DeleteFunc(slices.Clone(edits), func(e edit) bool { return e.Old.Mode != git.ModeSubmodule }))
	hidden := slices.DeleteFunc(edits, func(e edit) bool {
		return e.New.Absent() || fsx.WithinAny(submodules, e.Path) || !d.t.store.hides(e.Path)
	})
	tree, err = d.t.store.git().Alternates(d.t.Repository.objects()).EditTree(ctx, tree, reversed(hidden))
	if err != nil || (tree == before && d.head != "") {
		return err
	}
	d.head, err = d.git.Line(ctx, append(commit, tree)...)
	return err
}

// addIndex adds an index for HEAD. It starts as a copy of the server's, so that the worker's git need not read every file.
func (d *gitDir) addIndex(ctx context.Context) error {
	path := filepath.Join(d.path, "index")
	index, err := os.ReadFile(d.t.path("index"))
	if err != nil {
		return err
	}
	if err := disk.WriteFile(path, index); err != nil {
		return err
	}
	if err := d.git.Do(ctx, "read-tree", "--reset", "-i", d.head); err != nil {
		return err
	}
	if err := d.stageNewFiles(ctx); err != nil {
		return err
	}
	if err := d.skipSurroundings(ctx); err != nil {
		return err
	}
	index, err = os.ReadFile(path)
	d.files["index"] = string(index)
	return err
}

// stageNewFiles makes `git diff` show the new files of the unmerged work, by staging them empty. With --intent-to-add, git
// would refuse to stash.
func (d *gitDir) stageNewFiles(ctx context.Context) error {
	if len(d.t.Stack.Parts) == 0 {
		return nil
	}
	edits, err := d.git.DiffTrees(ctx, d.head, d.t.tip())
	added := slices.DeleteFunc(edits, func(e edit) bool { return !e.Old.Absent() || d.t.store.hides(e.Path) })
	if err != nil || len(added) == 0 {
		return err
	}
	empty, err := d.git.Alternates().WriteBlob(ctx, "")
	if err != nil {
		return err
	}
	for i := range added {
		added[i].New = entry{Mode: git.ModeFile, Blob: empty} // A link cannot be empty.
	}
	return d.git.Stage(ctx, added)
}

// skipSurroundings makes git pass over what lies around the worker's directory.
func (d *gitDir) skipSurroundings(ctx context.Context) error {
	if d.t.Repository.Prefix == "" {
		return nil
	}
	files, err := d.git.List(ctx, "ls-files", "-z")
	if err != nil {
		return err
	}
	around := slices.DeleteFunc(files, d.t.Repository.inWorkspace)
	return d.git.Stdin(around, "\x00").Do(ctx, "update-index", "--assume-unchanged", "-z", "--stdin")
}
