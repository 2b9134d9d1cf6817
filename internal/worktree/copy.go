package worktree

import (
	"context"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/copier"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/disk"
)

// copyIgnored copies the ignored paths that t.Copy names into a new checkout.
func (t *worktree) copyIgnored(ctx context.Context) error {
	t.Copied = nil
	t.Installed = nil
	paths, err := t.findIgnored(ctx, t.Repository.Top)
	if err != nil {
		return err
	}
	source := disk.NewTree(t.Repository.Top)
	t.Withheld = slices.DeleteFunc(slices.Clone(paths), func(name string) bool { return source.IsDir(name) || !t.store.hides(name) })
	if err := t.copyPaths(ctx, t.Repository.Top, paths); err != nil {
		return err
	}
	err = t.copyInstalled(ctx)
	_ = t.copyOver(ctx, t) // It brings back what was shelved. As in copyInstalled, a failure must not block the work.
	t.CopiedAt = time.Now()
	return err
}

// Withheld returns the files that Plan.Copy names and an agent's checkout lacks, because its worker may not read them.
func (m *Manager) Withheld(id string) []string {
	t, err := m.load(id)
	if err != nil {
		return nil
	}
	return t.Repository.Relative(t.Withheld)
}

// copyPaths copies paths into the checkout from the folder from, which is the top of the repository or of another checkout.
// It adds them to t.Copied.
func (t *worktree) copyPaths(ctx context.Context, from string, paths []string) error {
	return t.copyFrom(ctx, copySource{dir: from, madeAt: from}, paths)
}

// copySource is a folder that ignored paths are copied from.
type copySource struct {
	dir    string
	madeAt string    // where its files were when they were written, which is the path that they may mention
	since  time.Time // unless this is zero, a file that was written later replaces the checkout's
}

// copyFrom is copyPaths for any source.
func (t *worktree) copyFrom(ctx context.Context, from copySource, paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	t.Copied = slices.Sorted(maps.Keys(setOf(slices.Concat(t.Copied, paths))))
	changed := setOf(filesOf(t.Stack.Parts))
	links, err := copier.Copy(ctx, copier.Job{
		From: from.dir, MadeAt: from.madeAt, To: t.top(), Paths: paths, Masks: t.store.masks,
		Skips: func(name string) bool { return changed[name] || t.store.hides(name) },
		Replaces: func(name string, written time.Time) bool {
			return !from.since.IsZero() && written.After(from.since) && !t.Written[name]
		},
	})
	if err != nil {
		return fmt.Errorf("%w (worktree_copy says what is copied)", err)
	}
	from.since = time.Time{}
	return t.copyFrom(ctx, from, t.linkedFolders(ctx, from.dir, links))
}

// linkedFolders returns the ignored folders that the checkout lacks, and that copied links lead to, as to a package
// manager's store. A command can have made a link in the workspace, so that one brings nothing from around it.
func (t *worktree) linkedFolders(ctx context.Context, from string, targets map[string]string) (dirs []string) {
	source := disk.NewTree(from)
	checkout := disk.NewTree(t.top())
	var missing []string
	for link, name := range targets {
		reachable := t.Repository.InWorkspace(name) || !t.Repository.InWorkspace(link)
		if reachable && source.IsDir(name) && checkout.IsFree(name) && !slices.Contains(strings.Split(name, "/"), ".git") {
			missing = append(missing, name)
		}
	}
	slices.Sort(missing)
	for _, name := range missing {
		if !fsx.WithinAny(t.Copied, name) && !fsx.WithinAny(dirs, name) && t.store.user().Ignores(ctx, name) {
			dirs = append(dirs, name)
		}
	}
	return dirs
}

// findIgnored returns the paths that t.Copy names, which the folder from has and the checkout lacks, but for
// files in them that a worker has written. None is within another.
func (t *worktree) findIgnored(ctx context.Context, from string) (paths []string, err error) {
	dirs, err := t.store.git().ListFolders(ctx, t.tip())
	if err != nil {
		return nil, err
	}
	source := disk.NewTree(from)
	target := disk.NewTree(t.top())
	var found []string
	for _, name := range t.Copy {
		name = strings.TrimSuffix(filepath.ToSlash(name), "/")
		if !filepath.IsLocal(name) || slices.Contains(strings.Split(name, "/"), ".git") {
			continue
		}
		places := []string{t.Repository.Prefix}
		if !strings.Contains(name, "/") {
			places = slices.Concat(places, dirs, []string{"."})
		}
		for _, dir := range places {
			candidate := path.Join(dir, name)
			if _, err := source.Lstat(candidate); err != nil || fsx.WithinAny(t.Copied, candidate) {
				continue
			}
			if target.IsFree(candidate) || (target.IsDir(candidate) && t.ignoresFolder(ctx, candidate)) {
				found = append(found, candidate)
			}
		}
	}
	slices.Sort(found)
	for _, name := range found {
		if !fsx.WithinAny(paths, name) {
			paths = append(paths, name)
		}
	}
	return paths, nil
}

// ignoresFolder reports whether the user's git ignores a folder, which the workspace need not have.
func (t *worktree) ignoresFolder(ctx context.Context, name string) bool {
	return t.store.user().Ignores(ctx, name) || (!fsx.Exists(filepath.Join(t.Repository.Top, name)) && t.store.user().Ignores(ctx, name+"/"))
}

// copiedPatterns returns ignore rules for exactly the copied paths.
func (t *worktree) copiedPatterns() (patterns []string) {
	escape := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `)
	for _, name := range t.Copied {
		patterns = append(patterns, "/"+escape.Replace(name))
	}
	return patterns
}
