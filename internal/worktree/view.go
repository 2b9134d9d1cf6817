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

// view is the .git in a worker's directory while it is being made. It serves only the worker's own git commands: HEAD is
// the worktree without its unmerged work, so that `git diff` shows that, and the user's history and branches lie behind
// it. It needs nothing from the store, which a sandbox may not show.
type view struct {
	*tree
	dir    string
	g      git
	parent string // the user's commit, if it is still there
	work   []edit // from the worktree's merged part to its files
	behind []edit // from its files to HEAD
}

func (t *tree) viewIn(dir string) *view {
	// With no files in sight, git does not read again those that were written within the index's second.
	return &view{tree: t, dir: dir, g: t.store.gitAt(dir).writing(t.m.checkoutOf(t.ID)).borrowing(t.store.path("objects"), t.Repository.objects())}
}

// prepare does all that needs no checkout.
func (v *view) prepare(ctx context.Context, base string) (err error) {
	if err := v.store.create(ctx, v.dir, verbatim); err != nil {
		return err
	}
	if shallow := v.Repository.read(filepath.Join(v.Repository.Common, "shallow")); len(shallow) > 0 {
		if err := v.put("shallow", string(shallow)); err != nil {
			return err
		}
	}
	if v.Origin.Commit != "" {
		if v.parent, err = resolve(ctx, v.g, v.Origin.Commit); err != nil {
			return err
		}
	}
	if v.work, err = v.g.edits(ctx, base, v.tip()); err != nil {
		return err
	}
	if err := v.commit(ctx, base); err != nil {
		return err
	}
	return v.link(ctx)
}

// install puts the view in a checkout that has just been written. Its index starts as a copy of that checkout's, so that
// git need not read every file.
func (v *view) install(ctx context.Context, exclude []byte) error {
	index, err := os.ReadFile(v.path("index"))
	if err != nil {
		return err
	}
	if err := cmp.Or(v.put("index", string(index)), v.put("info/exclude", string(exclude)+strings.Join(v.copiedPatterns(), "\n")+"\n")); err != nil {
		return err
	}
	if err := v.g.stage(ctx, v.behind); err != nil {
		return err
	}
	target := filepath.Join(v.tree.dir(), ".git")
	if err := cmp.Or(v.flag(ctx), removeAll(target)); err != nil {
		return err
	}
	return os.Rename(v.dir, target)
}

func (v *view) put(name, content string) error {
	return writeFile(filepath.Join(v.dir, name), []byte(content))
}

// commit sets HEAD to base. What the user has not committed yet and no worker has touched stays
// untracked, or `git diff` would print the secret files that a sandbox shows as empty.
func (v *view) commit(ctx context.Context, base string) error {
	committed, err := v.committedTree(ctx)
	if err != nil {
		return err
	}
	uncommitted, err := v.g.edits(ctx, committed, base)
	if err != nil {
		return err
	}
	touched := setOf(pathsOf(v.work))
	submodules := pathsOf(slices.DeleteFunc(slices.Clone(uncommitted), func(e edit) bool { return e.Old.Mode != modeSubmodule }))
	untracked := slices.DeleteFunc(uncommitted, func(e edit) bool {
		return !e.Old.absent() || touched[e.Path] || slices.ContainsFunc(submodules, func(dir string) bool { return strings.HasPrefix(e.Path, dir+"/") })
	})
	v.behind = reversed(slices.Concat(untracked, v.work))
	tree, err := v.store.amend(ctx, base, reversed(untracked))
	if err != nil {
		return err
	}
	head := v.parent
	if tree != committed || head == "" {
		args := []string{"commit-tree", "-m", "Uncommitted changes that this worktree starts from", tree}
		if v.parent != "" {
			args = append(args, "-p", v.parent)
		}
		if head, err = v.g.line(ctx, args...); err != nil {
			return err
		}
	}
	return cmp.Or(v.pack(ctx, head, tree, committed), v.put("HEAD", head+"\n"))
}

func (v *view) committedTree(ctx context.Context) (string, error) {
	if v.parent == "" {
		return v.g.line(ctx, "mktree")
	}
	return v.g.line(ctx, "rev-parse", v.parent+"^{tree}")
}

// pack copies the objects of HEAD. A sandbox always shows the workspace's own .git, so what is there can stay there.
func (v *view) pack(ctx context.Context, head, tree, committed string) error {
	args := []string{"rev-list", "--objects", "--no-object-names", tree}
	if fsx.Within(v.Repository.workspace(), v.Repository.Common) {
		if head == v.parent {
			return nil
		}
		args = append(args, "^"+committed)
	}
	objects, err := v.g.run(ctx, args...)
	if err != nil {
		return err
	}
	return v.g.set("core.fsync=none").feed([]string{objects + head}, "\n").
		do(ctx, "pack-objects", "--quiet", "--window=0", filepath.Join(v.dir, "objects", "pack", "pack"))
}

// flag makes `git diff` show the new files of dependencies, and pass over what lies around the worker's directory.
func (v *view) flag(ctx context.Context) error {
	g := v.g.on(v.top(), filepath.Join(v.dir, "index"))
	if added := pathsOf(slices.DeleteFunc(v.work, func(e edit) bool { return !e.Old.absent() })); len(added) > 0 {
		if err := g.feed(added, "\x00").do(ctx, "add", "--force", "--intent-to-add", "--pathspec-from-file=-", "--pathspec-file-nul"); err != nil {
			return err
		}
	}
	if v.Repository.Prefix == "" {
		return nil
	}
	files, err := g.list(ctx, "ls-files", "-z")
	if err != nil {
		return err
	}
	around := slices.DeleteFunc(files, func(path string) bool { return strings.HasPrefix(path, v.Repository.Prefix) })
	return v.g.feed(around, "\x00").do(ctx, "update-index", "--assume-unchanged", "-z", "--stdin")
}

// link ties the view to the checkout and to the user's history.
func (v *view) link(ctx context.Context) error {
	refs, err := v.store.userGit().run(ctx, "for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/remotes", "refs/tags")
	if err != nil {
		return err
	}
	config, err := os.ReadFile(filepath.Join(v.dir, "config"))
	if err != nil {
		return err
	}
	top := ".." + strings.Repeat("/..", strings.Count(v.Repository.Prefix, "/"))
	return cmp.Or(
		v.put("config", string(config)+"[core]\n\tworktree = "+top+"\n\tfsmonitor = false\n\tsparseCheckout = false\n"),
		v.put("packed-refs", refs),
		v.put("objects/info/alternates", v.Repository.objects()+"\n"))
}

func reversed(edits []edit) []edit {
	back := make([]edit, len(edits))
	for i, e := range edits {
		back[i] = edit{e.Path, e.New, e.Old}
	}
	return back
}
