package trust

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
)

// A Fence says which links in a workspace's files may be followed. What is read through one ends up in prompts and
// reports, so a link needs trust if it leaves the workspace, or passes off another kind of file (.env) as its own.
// A nil Fence stands around the user's own files, and stops nothing.
type Fence struct {
	root     string
	approved func(link, target string) bool

	mu    sync.Mutex
	links map[string]string
}

// Fence returns the fence around workspace that lets through the links which g approved.
func (g Grant) Fence(workspace string) *Fence {
	return newFence(workspace, func(link, target string) bool { return g.Links[link] == target })
}

// OpenFence returns a fence that follows every link, so that a person can be shown what they are about to trust.
func OpenFence(workspace string) *Fence {
	return newFence(workspace, func(_, _ string) bool { return true })
}

func newFence(root string, approved func(link, target string) bool) *Fence {
	return &Fence{root: root, approved: approved, links: map[string]string{}}
}

// Follow returns where path leads, and whether that may be read. A path that leads nowhere is returned as it is.
func (f *Fence) Follow(path string) (target string, ok bool) {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		_, err := os.Stat(path) // A magic link under /proc opens even though it resolves to nothing.
		return path, f == nil || err != nil
	}
	if f == nil || target == path || f.harmless(path, target) {
		return target, true
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.links[path] = target
	return target, f.approved(path, target)
}

func (f *Fence) harmless(link, target string) bool {
	if !fsx.Within(f.root, target) {
		return false
	}
	info, err := os.Stat(target)
	return err == nil && (info.IsDir() || strings.EqualFold(filepath.Ext(link), filepath.Ext(target)))
}

// Links returns the links met so far that need trust, with their targets.
func (f *Fence) Links() map[string]string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return maps.Clone(f.links)
}

// Stopped returns the links that were not followed, sorted.
func (f *Fence) Stopped() []string {
	links := f.Links()
	maps.DeleteFunc(links, f.approved)
	return slices.Sorted(maps.Keys(links))
}
