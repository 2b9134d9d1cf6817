package support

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
func (d *GitDirs) makeHead(ctx context.Context) error {
	parent, err := d.git.ResolveCommit(ctx, d.plan.Commit)
	if err != nil {
		return err
	}
	d.head = parent
	if err := d.commit(ctx, d.plan.Start, "Uncommitted changes that this worktree starts from"); err != nil {
		return err
	}
	first := d.head
	if d.plan.Inherited != "" {
		if err := d.commit(ctx, d.plan.Inherited, "Work of other agents that this worktree builds on"); err != nil {
			return err
		}
	}
	d.own = []string{d.head}
	if parent != "" {
		d.own = append(d.own, "^"+parent)
	}
	// A sandbox always shows the workspace's own .git, so the objects in there need no copy.
	revisions := d.own
	if !fsx.Within(d.plan.User.Workspace(), d.plan.User.Common) {
		revisions = []string{"--shallow " + first, d.head} // all of its files, and none of the user's history
	} else if d.head == parent {
		return nil
	}
	return d.git.Config("core.fsync=none").Stdin(revisions, "\n").
		Do(ctx, "pack-objects", "--revs", "--quiet", "--window=0", filepath.Join(d.git.Dir(), "objects", "pack", "pack"))
}

// commit moves d.head on to a commit of tree, unless it has that tree. A hidden file stays as it is in d.head, since tree may
// have been recorded when the rules hid less.
func (d *GitDirs) commit(ctx context.Context, tree, message string) error {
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
	submodules := git.Paths(slices.DeleteFunc(slices.Clone(edits), func(e git.Edit) bool { return e.Old.Mode != git.ModeSubmodule }))
	hidden := slices.DeleteFunc(edits, func(e git.Edit) bool {
		return e.New.Absent() || fsx.WithinAny(submodules, e.Path) || !d.plan.Hides(e.Path)
	})
	tree, err = d.plan.Store.Alternates(d.plan.User.Objects()).EditTree(ctx, tree, git.Reversed(hidden))
	if err != nil || (tree == before && d.head != "") {
		return err
	}
	d.head, err = d.git.Line(ctx, append(commit, tree)...)
	return err
}

// addIndex adds an index for HEAD. It starts as a copy of the server's, so that the worker's git need not read every file.
func (d *GitDirs) addIndex(ctx context.Context, serverIndex string) error {
	path := filepath.Join(d.git.Dir(), "index")
	index, err := os.ReadFile(serverIndex)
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
func (d *GitDirs) stageNewFiles(ctx context.Context) error {
	if d.plan.Work == "" {
		return nil
	}
	edits, err := d.git.DiffTrees(ctx, d.head, d.plan.Work)
	added := slices.DeleteFunc(edits, func(e git.Edit) bool { return !e.Old.Absent() || d.plan.Hides(e.Path) })
	if err != nil || len(added) == 0 {
		return err
	}
	empty, err := d.git.Alternates().WriteBlob(ctx, "")
	if err != nil {
		return err
	}
	for i := range added {
		added[i].New = git.Entry{Mode: git.ModeFile, Blob: empty} // A link cannot be empty.
	}
	return d.git.Stage(ctx, added)
}

// skipSurroundings makes git pass over what lies around the worker's directory.
func (d *GitDirs) skipSurroundings(ctx context.Context) error {
	if d.plan.User.Prefix == "" {
		return nil
	}
	files, err := d.git.List(ctx, "ls-files", "-z")
	if err != nil {
		return err
	}
	around := slices.DeleteFunc(files, d.plan.User.InWorkspace)
	return d.git.Stdin(around, "\x00").Do(ctx, "update-index", "--assume-unchanged", "-z", "--stdin")
}
