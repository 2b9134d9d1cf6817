package worktree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/disk"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/git"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/support"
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
	return errors.Join(t.m.trash().Put(string(t.support()), t.m.checkoutOf(t.ID), t.path("diffs")), disk.RemoveAll(t.path("index")))
}

// syncCheckout makes the checkout if there is none, and rewrites it if its stack has been replaced. The record says so
// only at the end, so after a crash it is simply done again.
func (t *worktree) syncCheckout(ctx context.Context) error {
	if !t.onDisk() {
		if err := t.createCheckout(ctx); err != nil {
			return fmt.Errorf("make the worktree: %w", err)
		}
	}
	if err := t.settleFiles(ctx); err != nil || (t.support().Complete() && fsx.Exists(filepath.Join(t.dir(), ".git"))) {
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

// knownChangesets returns the changesets that must not be pushed onto the worktree's stack, because it has or had them.
func (t *worktree) knownChangesets(ctx context.Context) (set, error) {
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

// support returns the checkout's support folder.
func (t *worktree) support() support.Folder { return support.Beside(t.m.checkoutOf(t.ID)) }

// writeSupport prepares the worker's git directories while writeFiles runs, and then writes the support folder.
func (t *worktree) writeSupport(ctx context.Context, writeFiles func() error) error {
	work, err := t.outsideWorkspace(ctx)
	if err != nil {
		return err
	}
	draft := t.store.tempPath()
	defer os.RemoveAll(draft)
	var gitDirs *support.GitDirs
	err = parallel(writeFiles, func() (err error) {
		if t.Conflicts, err = t.store.unresolved(ctx, work); err != nil {
			return err
		}
		gitDirs, err = t.prepareGitDirs(ctx, draft, work)
		return err
	})
	if err != nil {
		return err
	}
	excludes := t.store.user().Excludes(ctx)
	return cmp.Or(
		disk.WriteFile(t.path("exclude"), excludes),
		t.support().WritePythonHook(t.Repository.Top, t.top()),
		gitDirs.Install(ctx, t.path("index"), string(excludes)+strings.Join(t.copiedPatterns(), "\n")+"\n"))
}

// prepareGitDirs builds the worker's git directories in the new folder draft. work is what the workspace lacks of the stack.
func (t *worktree) prepareGitDirs(ctx context.Context, draft string, work delta) (*support.GitDirs, error) {
	if err := t.store.initRepository(ctx, draft, git.VerbatimAttributes); err != nil {
		return nil, err
	}
	plan := support.Plan{
		Folder: t.support(), Top: t.top(), User: t.store.user(), Store: t.store.git(), Draft: t.store.gitAt(draft),
		Hides: t.store.hides, Commit: t.Origin.Commit, Start: work.from,
	}
	if len(t.Stack.Parts) > 0 {
		plan.Work = t.tip()
	}
	own := slices.DeleteFunc(slices.Clone(work.changesets), func(c changeset) bool { return c.Author != t.ID })
	if t.Builds && len(own) < len(work.changesets) {
		ownWork, err := t.store.deltaOf(ctx, t.Stack, idSet(t.Stack.except(idSet(own))))
		if err != nil {
			return nil, err
		}
		plan.Inherited = ownWork.from
	}
	return support.Prepare(ctx, plan)
}
