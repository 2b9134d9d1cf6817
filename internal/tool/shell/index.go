package shell

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
)

const (
	// clockGrain is the coarsest time stamp of a file system. A folder read within it may change and keep its stamp.
	clockGrain = 2 * time.Second
	// outsideAge is how long a search outside the working directories, which may cover a whole home, is trusted.
	outsideAge = time.Minute
	// idleAge is how long an unused tree is remembered.
	idleAge = 15 * time.Minute
)

// findings are the paths in a tree that need special care.
type findings struct {
	hidden, protected []string
	repositories      []string
}

func (f *findings) add(other findings) {
	f.hidden = append(f.hidden, other.hidden...)
	f.protected = append(f.protected, other.protected...)
	f.repositories = append(f.repositories, other.repositories...)
}

// index finds what a guard hides and protects. It reads a folder again only when that has changed, so that a survey
// costs one stat for each folder and nothing for each file.
type index struct {
	mu    sync.Mutex
	trees map[treeKey]*tree
}

// treeKey holds the rules too, since the findings follow from them.
type treeKey struct{ root, rules string }

type tree struct {
	used time.Time // guarded by the index's lock

	mu       sync.Mutex
	top      folder
	found    findings
	searched time.Time
}

type folder struct {
	path      string
	protected bool      // it lies in a protected folder
	changed   time.Time // zero if it must be read again
	found     findings
	children  []*folder
}

// survey searches roots, and wherever else the guard's rules point. It fails only with ctx.
func (x *index) survey(ctx context.Context, g *policy.Guard, roots []string) (findings, error) {
	rules := fmt.Sprint(g.Chain, g.Forbid, g.Grants, g.Private, g.Protect, g.Workspace, g.Worktree)
	var found findings
	for _, root := range roots {
		found.add(x.tree(root, rules).search(ctx, g, 0))
	}
	for _, glob := range g.HiddenGlobs() {
		glob = strings.TrimSuffix(filepath.ToSlash(glob), "/**")
		base, rest := doublestar.SplitPattern(glob)
		base = filepath.FromSlash(base)
		switch {
		case !strings.Contains(rest, "**"):
			matches, _ := doublestar.FilepathGlob(glob) // the policy has checked the pattern
			found.hidden = append(found.hidden, slices.DeleteFunc(matches, func(path string) bool { return !hides(g, path) })...)
		case filepath.Dir(base) != base && !covered(base, roots):
			for _, path := range x.tree(base, rules).search(ctx, g, outsideAge).hidden {
				if matched, _ := doublestar.Match(glob+"/**", filepath.ToSlash(path)); matched {
					found.hidden = append(found.hidden, path)
				}
			}
		}
	}
	return found, ctx.Err()
}

// covered reports whether a search of roots enters dir.
func covered(dir string, roots []string) bool {
	return slices.ContainsFunc(roots, func(root string) bool {
		return fsx.Within(root, dir) && !slices.ContainsFunc(strings.Split(dir[len(root):], string(filepath.Separator)), skipped)
	})
}

// skipped names the folders that are too large to search, and hold other people's published files. A name decides, never
// a marker file, which a command could add to a folder with a secret in it.
func skipped(name string) bool {
	return name == ".git" || name == "node_modules" || name == "site-packages" || name == "__pycache__"
}

// hides reports whether path is a hidden file, or a folder in which everything is hidden. So a virtual environment
// named .env stays in sight.
func hides(g *policy.Guard, path string) bool {
	if isFolder(path) {
		return hidesFolder(g, path)
	}
	return g.Hides(path)
}

func hidesFolder(g *policy.Guard, path string) bool { return g.Hides(filepath.Join(path, "any name")) }

func (x *index) tree(root, rules string) *tree {
	x.mu.Lock()
	defer x.mu.Unlock()
	key := treeKey{root, rules}
	if x.trees[key] == nil {
		if x.trees == nil {
			x.trees = map[treeKey]*tree{}
		}
		maps.DeleteFunc(x.trees, func(_ treeKey, t *tree) bool { return time.Since(t.used) > idleAge })
		x.trees[key] = &tree{top: folder{path: root}}
	}
	x.trees[key].used = time.Now()
	return x.trees[key]
}

func (t *tree) search(ctx context.Context, g *policy.Guard, maxAge time.Duration) findings {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Since(t.searched) < maxAge {
		return t.found
	}
	t.found = findings{}
	t.top.search(ctx, g, &t.found)
	if ctx.Err() == nil {
		t.searched = time.Now()
	}
	return t.found
}

func (f *folder) search(ctx context.Context, g *policy.Guard, found *findings) {
	changed, err := changeTime(f.path)
	if err != nil || ctx.Err() != nil {
		return
	}
	if !changed.Equal(f.changed) {
		f.changed = time.Time{}
		if time.Since(changed) > clockGrain {
			f.changed = changed
		}
		f.read(g)
	}
	found.add(f.found)
	for _, child := range f.children {
		child.search(ctx, g, found)
	}
}

func (f *folder) read(g *policy.Guard) {
	known := map[string]*folder{}
	for _, child := range f.children {
		known[child.path] = child
	}
	f.found, f.children = findings{}, nil
	entries, err := os.ReadDir(f.path)
	if err != nil { // it could hold anything, and a command could make it readable again
		f.found.hidden, f.changed = []string{f.path}, time.Time{}
		return
	}
	for _, entry := range entries {
		path := filepath.Join(f.path, entry.Name())
		protected := f.protected || g.Protected(path)
		if protected && !f.protected {
			f.found.protected = append(f.found.protected, path)
		}
		if entry.Name() == ".git" {
			f.found.repositories = append(f.found.repositories, f.path)
		}
		switch {
		case entry.IsDir() && hidesFolder(g, path), !entry.IsDir() && g.Hides(path):
			f.found.hidden = append(f.found.hidden, path)
		case !entry.IsDir() || skipped(entry.Name()):
		case known[path] != nil:
			f.children = append(f.children, known[path])
		default:
			f.children = append(f.children, &folder{path: path, protected: protected})
		}
	}
}
