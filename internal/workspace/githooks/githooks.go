// Package githooks finds the paths that git will run or obey because its configuration says so: the folder of hooks,
// the hooks that are links, included configuration files, and the programs that filters and drivers name.
//
// It asks git once for each repository, and again only when one of the files that git read has changed.
package githooks

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/proc"
)

// hookNames lists the hooks that git knows.
const hookNames = "applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg commit-msg " +
	"post-commit pre-rebase post-checkout post-merge pre-push pre-receive update proc-receive post-receive post-update " +
	"reference-transaction push-to-checkout pre-auto-gc post-rewrite sendemail-validate fsmonitor-watchman post-index-change " +
	"p4-changelist p4-prepare-changelist p4-post-changelist p4-pre-submit"

// Git says how to run git.
type Git struct {
	Host *proc.Host
	// Sandbox, if set, limits which files git reads.
	Sandbox *proc.Sandbox
}

// A Finder remembers what it has found. The zero value is ready, and it is safe for concurrent use.
type Finder struct {
	mu           sync.Mutex
	repositories map[string]*repository // by top folder
}

// repository is the Finder's record of one working tree.
type repository struct {
	mu     sync.Mutex
	config *config
}

// Paths returns what git runs or obeys in every repository that holds one of dirs. The paths are absolute, may lead
// through links, and need not exist.
func (f *Finder) Paths(ctx context.Context, git Git, dirs ...string) []string {
	var paths []string
	for _, top := range foldersAbove(dirs) {
		if exists(top, "HEAD") && exists(top, "objects") { // a bare repository
			paths = append(append(paths, filepath.Join(top, "config")), hooksIn(filepath.Join(top, "hooks"), top)...)
		}
		if !exists(top, ".git") {
			continue
		}
		c := f.repository(top).current(ctx, git, top)
		paths = append(paths, c.files...)
		for _, folder := range c.hookFolders {
			paths = append(paths, hooksIn(folder, top)...)
		}
	}
	// The null device is the usual way to switch hooks or a file off, and commands must still be able to write to it.
	return slices.DeleteFunc(paths, func(path string) bool { return path == os.DevNull })
}

// foldersAbove returns dirs and every folder above them, once each.
func foldersAbove(dirs []string) (folders []string) {
	for _, dir := range dirs {
		for ; filepath.IsAbs(dir) && !slices.Contains(folders, dir); dir = filepath.Dir(dir) {
			folders = append(folders, dir)
		}
	}
	return folders
}

func exists(dir, name string) bool { return fsx.Exists(filepath.Join(dir, name)) }

func (f *Finder) repository(top string) *repository {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.repositories == nil {
		f.repositories = map[string]*repository{}
	}
	if f.repositories[top] == nil {
		f.repositories[top] = new(repository)
	}
	return f.repositories[top]
}

func (r *repository) current(ctx context.Context, git Git, top string) *config {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.config != nil && !r.config.unsettled && !r.config.sources.Changed() {
		return r.config
	}
	c, complete := readConfig(ctx, git, top)
	if !complete && r.config != nil { // a mistake in the configuration must not lift what was protected
		c.files = union(c.files, r.config.files)
		c.hookFolders = union(c.hookFolders, r.config.hookFolders)
	}
	r.config = c
	return c
}

// hooksIn returns a folder of hooks and the links in it. Of a folder that holds the whole working tree, it returns only
// the names that git would run.
func hooksIn(folder, top string) (paths []string) {
	if fsx.Within(fsx.RealPath(folder), top) {
		for name := range strings.FieldsSeq(hookNames) {
			paths = append(paths, filepath.Join(folder, name))
		}
		return paths
	}
	entries, _ := os.ReadDir(folder) // it need not exist
	for _, entry := range entries {
		if entry.Type()&fs.ModeSymlink != 0 {
			paths = append(paths, filepath.Join(folder, entry.Name()))
		}
	}
	return append(paths, folder)
}

func union(first, second []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(first, second))))
}
