package shell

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
)

const (
	// timestampResolution is the coarsest time stamp of a file system. A folder read within it may change and keep its stamp.
	timestampResolution = 2 * time.Second
	// fineResolution is the same for one that keeps fractions of a second, with room for a file server's clock.
	fineResolution = 100 * time.Millisecond
	// outsideMaxAge is how long a scan outside the working directories, which may cover a whole home, is trusted.
	outsideMaxAge = time.Minute
	// minFoldersPerThread is how many folders it takes for another thread to pay.
	minFoldersPerThread = 200
	// idleTimeout is how long an unused tree is remembered.
	idleTimeout = 15 * time.Minute
)

// findings are the paths in a tree that the guard hides or locks, the git repositories and sockets in it, and its files.
type findings struct {
	hidden       []string
	masked       []string // the files that are shown without their credentials
	locked       []locked
	lockedLinks  []string // the links that are locked, or lie in a locked folder
	repositories []string
	sockets      []string
	folders      []listing // empty in a worktree, whose changes git lists
	unreadable   []string
}

func (f *findings) add(other findings) {
	f.hidden = append(f.hidden, other.hidden...)
	f.masked = append(f.masked, other.masked...)
	f.locked = append(f.locked, other.locked...)
	f.lockedLinks = append(f.lockedLinks, other.lockedLinks...)
	f.repositories = append(f.repositories, other.repositories...)
	f.sockets = append(f.sockets, other.sockets...)
	f.folders = append(f.folders, other.folders...)
	f.unreadable = append(f.unreadable, other.unreadable...)
}

// index finds what a guard hides and locks. It reads a folder again only when that has changed, so that a scan
// costs one stat for each folder and nothing for each file.
type index struct {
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
	found   findings
	scanned time.Time // when the scan that gave found began
}

// folder is a node of a tree. It caches the findings among its own entries.
type folder struct {
	path     string
	locked   bool      // it lies in a locked folder
	changed  time.Time // zero if it must be read again
	checked  int       // the number of the last scan that found it unchanged
	found    findings
	children []*folder
}

// scan covers roots, and wherever else the guard's rules point. It fails only when ctx ends.
func (x *index) scan(ctx context.Context, g *policy.Guard, roots []string) (findings, error) {
	found := x.walk(ctx, g, roots...)
	for _, glob := range g.HiddenGlobs() {
		glob = strings.TrimSuffix(filepath.ToSlash(glob), "/**")
		base, rest := doublestar.SplitPattern(glob)
		base = filepath.FromSlash(base)
		switch {
		case !strings.Contains(rest, "**"):
			matches, _ := doublestar.FilepathGlob(glob) // the policy has checked the pattern
			matches = slices.DeleteFunc(matches, func(path string) bool { return !hides(g, path, isFolder(path)) })
			found.hidden = append(found.hidden, matches...)
		case filepath.Dir(base) != base && !covered(base, roots):
			for _, path := range x.tree(base, g).scan(ctx, g, time.Now().Add(-outsideMaxAge)).hidden {
				if matched, _ := doublestar.Match(glob+"/**", filepath.ToSlash(path)); matched {
					found.hidden = append(found.hidden, path)
				}
			}
		}
	}
	return found, ctx.Err()
}

// walk covers roots alone. Its findings are incomplete if ctx ends.
func (x *index) walk(ctx context.Context, g *policy.Guard, roots ...string) findings {
	return x.walkSince(ctx, g, time.Now(), roots...)
}

// walkSince is walk, but reuses one that began after since.
func (x *index) walkSince(ctx context.Context, g *policy.Guard, since time.Time, roots ...string) (found findings) {
	for _, root := range roots {
		found.add(x.tree(root, g).scan(ctx, g, since))
	}
	return found
}

// covered reports whether a scan of roots enters dir.
func covered(dir string, roots []string) bool {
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

// hides reports whether path is a hidden file, or a folder in which everything is hidden. So a virtual environment
// named .env stays visible.
func hides(g *policy.Guard, path string, isDir bool) bool {
	if isDir {
		path = filepath.Join(path, "any name")
	}
	return g.Hides(path)
}

func (x *index) tree(root string, g *policy.Guard) *tree {
	key := treeKey{root, fmt.Sprint(g.Chain, g.Forbid, g.Grants, g.Private, g.Protect, g.Workspace, g.Worktree)}
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.trees == nil {
		x.trees = map[treeKey]*tree{}
	}
	if x.trees[key] == nil {
		maps.DeleteFunc(x.trees, func(_ treeKey, t *tree) bool { return time.Since(t.used) > idleTimeout })
		x.trees[key] = &tree{top: folder{path: root}}
	}
	x.trees[key].used = time.Now()
	return x.trees[key]
}

// scan returns the findings of the whole tree, and reuses the last ones if that scan began after since.
func (t *tree) scan(ctx context.Context, g *policy.Guard, since time.Time) findings {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.scanned.After(since) {
		return t.found
	}
	started := time.Now()
	t.scanned = time.Time{}
	t.found = findings{folders: make([]listing, 0, len(t.found.folders))}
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
		if isSettled(status.Changed) {
			f.changed = status.Changed
		}
		f.read(g)
	}
	t.found.add(f.found)
	for _, child := range f.children {
		t.visit(ctx, g, child)
	}
}

// isSettled reports whether the next change of a file is sure to give it another change time.
func isSettled(changed time.Time) bool {
	if changed.Nanosecond() == 0 {
		return time.Since(changed) > timestampResolution
	}
	return time.Since(changed) > fineResolution
}

func (f *folder) read(g *policy.Guard) {
	known := map[string]*folder{}
	for _, child := range f.children {
		known[child.path] = child
	}
	f.found = findings{}
	f.children = nil
	entries, err := os.ReadDir(f.path)
	if err != nil { // it could hold anything, and a command could make it readable again
		f.found = findings{hidden: []string{f.path}, unreadable: []string{f.path}}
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
			f.found.repositories = append(f.found.repositories, f.path)
		}
		if entry.Type()&fs.ModeSocket != 0 {
			f.found.sockets = append(f.found.sockets, path)
		}
		switch {
		case hides(g, path, entry.IsDir()):
			f.found.hidden = append(f.found.hidden, path)
		case !entry.IsDir() && g.Masks(path):
			f.found.masked = append(f.found.masked, path)
		case !entry.IsDir() || skipped(entry.Name()): // it is not entered
		case known[path] != nil:
			f.children = append(f.children, known[path])
		default:
			f.children = append(f.children, &folder{path: path, locked: isLocked})
		}
	}
	if g.Worktree == "" && files.Len() > 0 {
		f.found.folders = []listing{{path: f.path, names: files.String()}}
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
		f.found.locked = append(f.found.locked, locked{path: path, lock: lock, isLink: isLink})
	}
	if isLink {
		f.found.lockedLinks = append(f.found.lockedLinks, path)
	}
	return true
}
