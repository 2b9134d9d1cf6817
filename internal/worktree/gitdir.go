package worktree

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
)

// gitDir builds the .git in a worker's directory, which serves only the worker's own git commands. Its HEAD is the
// worktree without its unmerged work, so that `git diff` shows that work, and the user's history and branches lie behind
// it. Once built it needs nothing from the store, which a sandbox may not show.
type gitDir struct {
	t        *worktree
	path     string // where it is built
	git      git
	unmerged []edit // from the worktree's merged part to its files
	toHead   []edit // from the worktree's files to HEAD
}

func (t *worktree) newGitDir(path string) *gitDir {
	// This git has no files in sight, so it does not read again those that are as young as the index.
	g := t.store.gitAt(path).writable(t.m.checkoutOf(t.ID)).alternates(t.store.path("objects"), t.Repository.objects())
	return &gitDir{t: t, path: path, git: g}
}

func (d *gitDir) write(name, content string) error {
	return writeFile(filepath.Join(d.path, name), []byte(content))
}

// prepare does all that needs no checkout. base is the worktree's tree without its unmerged work.
func (d *gitDir) prepare(ctx context.Context, base string) (err error) {
	r := d.t.Repository
	if err := d.t.store.initRepository(ctx, d.path, verbatimAttributes); err != nil {
		return err
	}
	if shallow := r.readFile(filepath.Join(r.Common, "shallow")); len(shallow) > 0 {
		if err := d.write("shallow", string(shallow)); err != nil {
			return err
		}
	}
	if d.unmerged, err = d.git.diffTrees(ctx, base, d.t.tip()); err != nil {
		return err
	}
	if err := d.setHead(ctx, base); err != nil {
		return err
	}
	return d.connect(ctx)
}

// setHead points HEAD at a commit of base, on top of the user's commit if that still exists, and copies its objects.
func (d *gitDir) setHead(ctx context.Context, base string) error {
	parent, err := resolveCommit(ctx, d.git, d.t.Origin.Commit)
	if err != nil {
		return err
	}
	findTree := []string{"mktree"} // With no input, this gives the empty tree.
	commit := []string{"commit-tree", "-m", "Uncommitted changes that this worktree starts from"}
	if parent != "" {
		findTree = []string{"rev-parse", parent + "^{tree}"}
		commit = append(commit, "-p", parent)
	}
	parentTree, err := d.git.line(ctx, findTree...)
	if err != nil {
		return err
	}
	tree, err := d.headTree(ctx, parentTree, base)
	if err != nil {
		return err
	}
	head := parent
	if tree != parentTree || parent == "" {
		if head, err = d.git.line(ctx, append(commit, tree)...); err != nil {
			return err
		}
	}
	if err := d.git.do(ctx, "update-ref", "--no-deref", "HEAD", head); err != nil {
		return err
	}
	// A sandbox always shows the workspace's own .git, so the objects in there need no copy.
	revisions := []string{head}
	switch {
	case !fsx.Within(d.t.Repository.workspace(), d.t.Repository.Common):
		revisions = []string{"--shallow " + head, head} // all of its files, and no history
	case head == parent:
		return nil
	case parent != "":
		revisions = []string{head, "^" + parent}
	}
	return d.git.config("core.fsync=none").stdin(revisions, "\n").
		do(ctx, "pack-objects", "--revs", "--quiet", "--window=0", filepath.Join(d.path, "objects", "pack", "pack"))
}

// headTree returns base without the files that the user has not committed and no worker has touched, and sets d.toHead.
// A hidden file is as committed: base may have been recorded when the rules hid less.
func (d *gitDir) headTree(ctx context.Context, parentTree, base string) (string, error) {
	uncommitted, err := d.git.diffTrees(ctx, parentTree, base)
	if err != nil {
		return "", err
	}
	touched := setOf(pathsOf(d.unmerged))
	submodules := pathsOf(slices.DeleteFunc(slices.Clone(uncommitted), func(e edit) bool { return e.Old.Mode != modeSubmodule }))
	dropped := slices.DeleteFunc(uncommitted, func(e edit) bool {
		untracked := e.Old.absent() && !touched[e.Path]
		return withinAny(submodules, e.Path) || (!untracked && (e.New.absent() || !d.t.store.hides(e.Path)))
	})
	d.toHead = reversed(slices.Concat(d.unmerged, dropped))
	return d.t.store.git().alternates(d.t.Repository.objects()).editTree(ctx, base, reversed(dropped))
}

// connect gives the repository its working tree, and the user's refs and history. The output of for-each-ref serves as
// packed-refs, because update-ref would make a file for each of what may be thousands of tags.
func (d *gitDir) connect(ctx context.Context) error {
	refs, err := d.t.store.userGit().
		run(ctx, "for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/remotes", "refs/tags")
	if err != nil {
		return err
	}
	config, err := os.ReadFile(filepath.Join(d.path, "config"))
	if err != nil {
		return err
	}
	top := ".." + strings.Repeat("/..", strings.Count(d.t.Repository.Prefix, "/"))
	return cmp.Or(
		d.write("config", string(config)+"[core]\n\tworktree = "+top+"\n\tfsmonitor = false\n\tsparseCheckout = false\n"),
		d.write("packed-refs", refs),
		d.write("objects/info/alternates", d.t.Repository.objects()+"\n"))
}

// install moves the repository into a checkout that has just been written. Its index starts as a copy of the server's,
// so that the worker's git need not read every file.
func (d *gitDir) install(ctx context.Context, excludes []byte) error {
	index, err := os.ReadFile(d.t.path("index"))
	if err != nil {
		return err
	}
	patterns := string(excludes) + strings.Join(d.t.copiedPatterns(), "\n") + "\n"
	if err := cmp.Or(d.write("index", string(index)), d.write("info/exclude", patterns)); err != nil {
		return err
	}
	if err := d.git.stage(ctx, d.toHead); err != nil {
		return err
	}
	target := filepath.Join(d.t.dir(), ".git")
	if err := cmp.Or(d.setIndexFlags(ctx), removeAll(target)); err != nil {
		return err
	}
	return os.Rename(d.path, target)
}

// setIndexFlags makes `git diff` show the new files of dependencies, and skip what lies around the worker's directory.
func (d *gitDir) setIndexFlags(ctx context.Context) error {
	g := d.git.workTree(d.t.top(), filepath.Join(d.path, "index"))
	if added := pathsOf(slices.DeleteFunc(d.unmerged, func(e edit) bool { return !e.Old.absent() })); len(added) > 0 {
		err := g.stdin(added, "\x00").do(ctx, "add", "--force", "--intent-to-add", "--pathspec-from-file=-", "--pathspec-file-nul")
		if err != nil {
			return err
		}
	}
	if d.t.Repository.Prefix == "" {
		return nil
	}
	files, err := g.list(ctx, "ls-files", "-z")
	if err != nil {
		return err
	}
	around := slices.DeleteFunc(files, d.t.Repository.inWorkspace)
	return d.git.stdin(around, "\x00").do(ctx, "update-index", "--assume-unchanged", "-z", "--stdin")
}
