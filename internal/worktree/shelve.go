package worktree

import (
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/disk"
)

// These name what is kept of a member's checkout, in the server's folder for the agent.
const (
	shelvedSupport  = "support"  // its git directories, if they hold work that its files lack
	shelvedPackages = "packages" // what it has installed, if its work changes a manifest
)

// CheckedOut returns the ids of the worktrees that have a checkout, or part of one.
func (m *Manager) CheckedOut() []string {
	return slices.DeleteFunc(disk.List(m.checkoutOf("")), func(name string) bool { return !validID(name) })
}

// Shelve removes the checkout of a batch's member and keeps its work, if finished reports that nobody works in it. The next
// Ensure brings it back. finished is called under the agent's lock, so no Ensure can come between.
func (m *Manager) Shelve(ctx context.Context, id string, finished func() bool) error {
	return ignoreMissing(m.withLock(ctx, id, func(t *worktree) error {
		if !fsx.Exists(m.checkoutOf(id)) || !finished() {
			return nil
		}
		if err := t.recordChanges(ctx); err != nil {
			return err
		}
		t.Member = true // An imported one has not been told.
		t.Shelving = t.Shelving || t.onDisk()
		t.Present = false
		if err := t.saveWithoutCheckout(ctx); err != nil {
			return err
		}
		return t.removeCheckout(ctx)
	}))
}

// saveWithoutCheckout saves the record of a worktree that has no files to show its conflicts.
func (t *worktree) saveWithoutCheckout(ctx context.Context) error {
	t.Behind = false
	t.Conflicts = nil
	if len(conflictsOf(t.Stack.Parts)) > 0 {
		work, err := t.outsideWorkspace(ctx)
		if err != nil {
			return err
		}
		if t.Conflicts, err = t.store.unresolved(ctx, work); err != nil {
			return err
		}
	}
	return t.save()
}

// salvage moves out of a member's checkout, which is about to go, the work that no changeset has. It can be repeated.
func (t *worktree) salvage(ctx context.Context) error {
	if t.Member && !fsx.Exists(t.path(shelvedSupport)) && (t.support().HasStash() || t.support().HasOtherCommits()) {
		if err := os.Rename(string(t.support()), t.path(shelvedSupport)); err != nil {
			return err
		}
	}
	if !t.Shelving {
		return nil
	}
	if slices.ContainsFunc(t.Stack.Parts, t.changesOwnManifest) {
		t.shelvePackages(ctx)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	t.Shelving = false
	return t.save()
}

func (t *worktree) changesOwnManifest(c changeset) bool {
	return c.Author == t.ID && slices.ContainsFunc(c.Files, IsManifest)
}

// shelvePackages keeps those of the ignored files that t.Copy names which were written after the checkout got its copies.
// It passes over what it cannot move, because packages can be installed again.
func (t *worktree) shelvePackages(ctx context.Context) {
	added, _ := t.findIgnored(ctx, t.top())
	checkout := disk.NewTree(t.top())
	for _, root := range slices.Concat(t.Copied, added) {
		if !checkout.IsDir(root) {
			continue
		}
		isNew := set{} // An installer may give a file an old time, but not the folder that it is added to.
		_ = fs.WalkDir(os.DirFS(t.top()), root, func(name string, entry fs.DirEntry, err error) error {
			if err != nil {
				return ctx.Err()
			}
			info, err := entry.Info()
			written := err == nil && info.ModTime().After(t.CopiedAt)
			if entry.IsDir() {
				isNew[name] = written
			} else if written || isNew[path.Dir(name)] {
				_ = t.shelveFile(name)
			}
			return ctx.Err()
		})
	}
}

// shelveFile moves a file from the checkout to the shelved packages. It follows no link that was shelved earlier.
func (t *worktree) shelveFile(name string) error {
	shelf := disk.NewTree(t.path(shelvedPackages))
	if !shelf.AdmitsFolder(path.Dir(name)) {
		return fs.ErrExist
	}
	target := filepath.Join(shelf.Top, name)
	if err := os.MkdirAll(filepath.Dir(target), 0o700); err != nil {
		return err
	}
	return os.Rename(filepath.Join(t.top(), name), target)
}

// packages returns where the packages that the worker has installed are, and false if they are nowhere.
func (t *worktree) packages() (_ copySource, ok bool) {
	if t.onDisk() {
		return copySource{dir: t.top(), madeAt: t.top(), since: t.CopiedAt}, true
	}
	shelf := t.path(shelvedPackages)
	return copySource{dir: shelf, madeAt: t.top(), since: time.Unix(0, 0)}, fsx.Exists(shelf)
}

// unshelveSupport gives a new checkout the git directories that were kept of the last.
func (t *worktree) unshelveSupport() error {
	if !fsx.Exists(t.path(shelvedSupport)) {
		return nil
	}
	return os.Rename(t.path(shelvedSupport), string(t.support()))
}
