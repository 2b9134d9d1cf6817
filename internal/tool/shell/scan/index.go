// Package scan finds the paths in a tree that a guard hides or locks, and keeps that cheap from one command to the next.
package scan

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/shell/memo"
)

const (
	// fineResolution is the step of a file system that keeps fractions of a second, with room for a file server's clock.
	fineResolution = 100 * time.Millisecond
	// outsideMaxAge is how long a scan outside the working directories, which may cover a whole home, is trusted.
	outsideMaxAge = time.Minute
	// minFoldersPerThread is how many folders it takes for another thread to pay.
	minFoldersPerThread = 200
)

// Findings are the paths in a tree that the guard hides or locks, the git repositories and sockets in it, and its files.
type Findings struct {
	Hidden       []string
	Masked       []string // the files that are shown without their credentials
	Locked       []Locked
	LockedLinks  []string // the links that are locked, or lie in a locked folder
	Repositories []string
	Sockets      []string
	Folders      []Listing // empty in a worktree, whose changes git lists
	Unreadable   []string
}

// Locked is an outermost path that its name or a rule locks.
type Locked struct {
	Path   string
	Lock   policy.Lock
	IsLink bool
}

func (f *Findings) add(other Findings) {
	f.Hidden = append(f.Hidden, other.Hidden...)
	f.Masked = append(f.Masked, other.Masked...)
	f.Locked = append(f.Locked, other.Locked...)
	f.LockedLinks = append(f.LockedLinks, other.LockedLinks...)
	f.Repositories = append(f.Repositories, other.Repositories...)
	f.Sockets = append(f.Sockets, other.Sockets...)
	f.Folders = append(f.Folders, other.Folders...)
	f.Unreadable = append(f.Unreadable, other.Unreadable...)
}

// Index finds what a guard hides and locks. It reads a folder again only when that has changed, so that a scan
// costs one stat for each folder and nothing for each file.
type Index struct {
	mu    sync.Mutex
	trees map[treeKey]*tree
}

// treeKey names a cached tree. It includes the guard's rules, since the findings depend on them.
type treeKey struct{ root, rules string }

type tree struct {
	used time.Time // guarded by the index's lock

	mu      sync.Mutex
	top     folder
	folders []*folder // all that the last scan entered
	scans   int       // how many have begun
	found   Findings
	scanned time.Time // when the scan that gave found began
}

// folder is a node of a tree. It caches the findings among its own entries.
type folder struct {
	path     string
	locked   bool      // it lies in a locked folder
	changed  time.Time // zero if it must be read again
	checked  int       // the number of the last scan that found it unchanged
	found    Findings
	children []*folder
}

// Scan covers roots, and wherever else the guard's rules point. It fails only when ctx ends.
func (x *Index) Scan(ctx context.Context, g *policy.Guard, roots []string) (Findings, error) {
	found := x.Walk(ctx, g, roots...)
	for _, glob := range g.HiddenGlobs() {
		glob = strings.TrimSuffix(filepath.ToSlash(glob), "/**")
		base, rest := doublestar.SplitPattern(glob)
		base = filepath.FromSlash(base)
		switch {
		case !strings.Contains(rest, "**"):
			matches, _ := doublestar.FilepathGlob(glob) // the policy has checked the pattern
			matches = slices.DeleteFunc(matches, func(path string) bool { return !Hides(g, path, fsx.IsFolder(path)) })
			found.Hidden = append(found.Hidden, matches...)
		case filepath.Dir(base) != base && !Covered(base, roots):
			for _, path := range x.tree(base, g).scan(ctx, g, time.Now().Add(-outsideMaxAge)).Hidden {
				if matched, _ := doublestar.Match(glob+"/**", filepath.ToSlash(path)); matched {
					found.Hidden = append(found.Hidden, path)
				}
			}
		}
	}
	return found, ctx.Err()
}

// Walk covers roots alone. Its findings are incomplete if ctx ends.
func (x *Index) Walk(ctx context.Context, g *policy.Guard, roots ...string) Findings {
	return x.WalkSince(ctx, g, time.Now(), roots...)
}

// WalkSince is Walk, but reuses one that began after since.
func (x *Index) WalkSince(ctx context.Context, g *policy.Guard, since time.Time, roots ...string) (found Findings) {
	for _, root := range roots {
		found.add(x.tree(root, g).scan(ctx, g, since))
	}
	return found
}

// Covered reports whether a scan of roots enters dir.
func Covered(dir string, roots []string) bool {
	return slices.ContainsFunc(roots, func(root string) bool {
		below, within := fsx.Rel(root, dir)
		return within && !slices.ContainsFunc(strings.Split(below, string(filepath.Separator)), skipped)
	})
}

// skipped names the folders that are too large to scan, and hold other people's published files. A name decides, never
// a marker file, which a command could add to a folder with a secret in it.
func skipped(name string) bool {
	return name == ".git" || name == "node_modules" || name == "site-packages" || name == "__pycache__"
}

// Hides reports whether path is a hidden file, or a folder in which everything is hidden. So a virtual environment
// named .env stays visible.
func Hides(g *policy.Guard, path string, isDir bool) bool {
	if isDir {
		path = filepath.Join(path, "any name")
	}
	return g.Hides(path)
}

func (x *Index) tree(root string, g *policy.Guard) *tree {
	key := treeKey{root, fmt.Sprint(g.Chain, g.Forbid, g.Grants, g.Private, g.Protect, g.Workspace, g.Worktree)}
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.trees == nil {
		x.trees = map[treeKey]*tree{}
	}
	if x.trees[key] == nil {
		maps.DeleteFunc(x.trees, func(_ treeKey, t *tree) bool { return time.Since(t.used) > memo.IdleTimeout })
		x.trees[key] = &tree{top: folder{path: root}}
	}
	x.trees[key].used = time.Now()
	return x.trees[key]
}

// scan returns the findings of the whole tree, and reuses the last ones if that scan began after since.
func (t *tree) scan(ctx context.Context, g *policy.Guard, since time.Time) Findings {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.scanned.After(since) {
		return t.found
	}
	started := time.Now()
	t.scanned = time.Time{}
	t.found = Findings{Folders: make([]Listing, 0, len(t.found.Folders))}
	t.scans++
	t.markUnchanged()
	t.folders = t.folders[:0]
	t.visit(ctx, g, &t.top)
	if ctx.Err() == nil {
		t.scanned = started
	}
	return t.found
}

// markUnchanged finds the folders that need not be read again. This is most of a scan's work, so it uses every processor.
func (t *tree) markUnchanged() {
	var group sync.WaitGroup
	for part := range slices.Chunk(t.folders, max(minFoldersPerThread, len(t.folders)/runtime.GOMAXPROCS(0)+1)) {
		group.Go(func() {
			for _, f := range part {
				if status, err := fsx.Lstat(f.path); err == nil && status.Changed.Equal(f.changed) {
					f.checked = t.scans
				}
			}
		})
	}
	group.Wait()
}

// visit adds the findings of a folder, and of those below it, to the tree's.
func (t *tree) visit(ctx context.Context, g *policy.Guard, f *folder) {
	t.folders = append(t.folders, f)
	if f.checked != t.scans {
		status, err := fsx.Lstat(f.path)
		if err != nil || ctx.Err() != nil {
			return
		}
		f.changed = time.Time{}
		if memo.Settled(status.Changed, fineResolution) {
			f.changed = status.Changed
		}
		f.read(g)
	}
	t.found.add(f.found)
	for _, child := range f.children {
		t.visit(ctx, g, child)
	}
}

func (f *folder) read(g *policy.Guard) {
	known := map[string]*folder{}
	for _, child := range f.children {
		known[child.path] = child
	}
	f.found = Findings{}
	f.children = nil
	entries, err := os.ReadDir(f.path)
	if err != nil { // it could hold anything, and a command could make it readable again
		f.found = Findings{Hidden: []string{f.path}, Unreadable: []string{f.path}}
		f.changed = time.Time{}
		return
	}
	var files strings.Builder
	for _, entry := range entries {
		path := filepath.Join(f.path, entry.Name())
		isLocked := f.noteLock(g, path, entry)
		if entry.Type()&^fs.ModeSymlink == 0 && entry.Name() != ".git" {
			files.WriteString(entry.Name() + "/")
		}
		if entry.Name() == ".git" {
			f.found.Repositories = append(f.found.Repositories, f.path)
		}
		if entry.Type()&fs.ModeSocket != 0 {
			f.found.Sockets = append(f.found.Sockets, path)
		}
		switch {
		case Hides(g, path, entry.IsDir()):
			f.found.Hidden = append(f.found.Hidden, path)
		case !entry.IsDir() && g.Masks(path):
			f.found.Masked = append(f.found.Masked, path)
		case !entry.IsDir() || skipped(entry.Name()): // it is not entered
		case known[path] != nil:
			f.children = append(f.children, known[path])
		default:
			f.children = append(f.children, &folder{path: path, locked: isLocked})
		}
	}
	if g.Worktree == "" && files.Len() > 0 {
		f.found.Folders = []Listing{{path: f.path, names: files.String()}}
	}
}

// noteLock adds an entry to the findings if it is locked, and reports whether it is.
func (f *folder) noteLock(g *policy.Guard, path string, entry fs.DirEntry) bool {
	isLink := entry.Type()&fs.ModeSymlink != 0
	if !f.locked {
		lock := g.Lock(path, entry.IsDir())
		if lock == policy.Unlocked {
			return false
		}
		f.found.Locked = append(f.found.Locked, Locked{Path: path, Lock: lock, IsLink: isLink})
	}
	if isLink {
		f.found.LockedLinks = append(f.found.LockedLinks, path)
	}
	return true
}

// OutermostFolders returns the real paths of those of paths that are folders and lie in none of the others.
func OutermostFolders(paths []string) []string {
	var resolved, outermost []string
	for _, path := range paths {
		if fsx.IsFolder(path) {
			resolved = append(resolved, fsx.RealPath(path))
		}
	}
	slices.Sort(resolved)
	for _, path := range resolved {
		if !fsx.WithinAny(outermost, path) {
			outermost = append(outermost, path)
		}
	}
	return outermost
}
