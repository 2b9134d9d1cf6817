package trust

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/watch"
)

// A Fence says which symbolic links in a workspace may be followed. What is read through a link ends up in prompts and
// reports, so a link needs trust if it leaves the workspace, or leads to another kind of file, such as .env, or into the
// user's state directory, which holds their memory and may lie in the workspace.
type Fence struct {
	Root     string // the workspace
	stateDir string
	approved map[string]string // the target of each link that a person has approved
	open     bool              // every link is followed, for a person to review

	mu    sync.Mutex
	links map[string]string // the target of each link met so far that needs trust
}

func (s Store) newFence(root string, approved map[string]string) *Fence {
	return &Fence{Root: root, stateDir: s.StateDir, approved: approved, links: map[string]string{}}
}

// Follow returns where path leads, and whether that may be read. A path that leads nowhere is returned as it is.
func (f *Fence) Follow(path string) (target string, ok bool) {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		_, err := os.Stat(path) // A magic link under /proc opens even though it resolves to nothing.
		return path, err != nil
	}
	if target == path || f.harmless(path, target) {
		return target, true
	}
	return target, f.meet(path, target)
}

// meet records a link that needs trust, and reports whether it may be followed.
func (f *Fence) meet(link, target string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.links[link] = target
	return f.approves(link, target)
}

func (f *Fence) approves(link, target string) bool { return f.open || f.approved[link] == target }

// Readable reports whether there is something at path that may be read. files watches the path either way.
func (f *Fence) Readable(files *watch.Files, path string) bool {
	if _, err := files.Stat(path); watch.Missing(err) {
		return false
	}
	_, ok := f.Follow(path)
	return ok
}

// Relative returns path as notes and grants name it: with forward slashes, and relative to Root if it lies within.
func (f *Fence) Relative(path string) string {
	return filepath.ToSlash(strings.TrimPrefix(path, f.Root+string(filepath.Separator)))
}

func (f *Fence) harmless(link, target string) bool {
	intoState := fsx.Within(f.stateDir, target) && !fsx.Within(f.stateDir, f.Root)
	if intoState || !fsx.Within(f.Root, target) {
		return false
	}
	info, err := os.Stat(target)
	return err == nil && (info.IsDir() || strings.EqualFold(filepath.Ext(link), filepath.Ext(target)))
}

// linksStopped returns the links that were not followed for lack of approval, sorted.
func (f *Fence) linksStopped() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f.links)), func(link string) bool { return f.approved[link] == f.links[link] })
}
