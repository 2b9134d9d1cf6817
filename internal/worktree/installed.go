package worktree

import (
	"context"
	"slices"

	"github.com/mcpsubagents/mcp-subagents/internal/worktree/disk"
)

// copyInstalled brings into the checkout the packages that other agents have installed for work that it holds. No changeset
// has those, so they come from the checkout or shelf of each agent whose work changes a manifest, on top of what is there.
func (t *worktree) copyInstalled(ctx context.Context) error {
	if len(t.Copy) == 0 {
		return nil
	}
	held := setOf(t.held())
	for _, source := range t.contributors() {
		var fresh []string
		for _, c := range source.Stack.Parts {
			if c.Author == source.ID && held[c.ID] && !slices.Contains(t.Installed, c.ID) && slices.ContainsFunc(c.Files, IsManifest) {
				fresh = append(fresh, c.ID)
			}
		}
		if len(fresh) == 0 {
			continue
		}
		// The source may be going, or have unreadable files. Packages can be installed again, so that must not block the work.
		if t.copyOver(ctx, source) == nil {
			t.Installed = append(t.Installed, fresh...)
		}
	}
	return ctx.Err()
}

// contributors returns the other worktrees with packages whose work this one may hold, the latest last.
func (t *worktree) contributors() (sources []*worktree) {
	var ids []string
	if len(t.Origin.Holds) > 0 { // It starts from another worktree, and has no record of whose work that held.
		ids = t.m.CheckedOut()
	}
	for _, c := range t.Stack.Parts {
		ids = append(slices.DeleteFunc(ids, func(id string) bool { return id == c.Author }), c.Author)
	}
	for _, id := range ids {
		source, err := t.m.load(id)
		if err != nil || id == t.ID || source.store.key != t.store.key {
			continue
		}
		if _, ok := source.packages(); ok {
			sources = append(sources, source)
		}
	}
	return sources
}

// copyOver copies the ignored paths that t.Copy names from the packages of source. What has been written there since it got its
// own copies replaces what is here.
func (t *worktree) copyOver(ctx context.Context, source *worktree) error {
	from, ok := source.packages()
	if !ok {
		return nil
	}
	paths, err := t.findIgnored(ctx, from.dir)
	if err != nil {
		return err
	}
	ours := disk.NewTree(t.top())
	theirs := disk.NewTree(from.dir)
	for _, name := range t.Copied {
		if theirs.IsDir(name) && ours.AdmitsFolder(name) {
			paths = append(paths, name)
		}
	}
	return t.copyFrom(ctx, from, paths)
}
