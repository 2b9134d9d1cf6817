// Package protect keeps a sandboxed command from leaving a locked path changed. protect.go records them before the command, and
// mounts.go fits those that exist into its sandbox. sweep.go restores the rest afterwards, with aside.go for those that are new.
// placeholder.go keeps the likeliest of them from being made.
package protect

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/proc"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/shell/project"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/shell/scan"
)

// dependencyFolders names the folders that package managers and build tools fill with other people's files. Those that
// the index skips are exempt as well.
const dependencyFolders = "vendor target bower_components Pods .venv .tox .nox .gradle .terraform .build _build _deps .cache " +
	".yarn .pnpm-store .next .nuxt .dart_tool .bundle"

// State is the state of the locked paths before a sandboxed command: the protected ones, and those under a rule
// that binds commands. Its fields are exported for the ledger.
type State struct {
	// Started is when the state was recorded.
	Started time.Time
	// Writable is where the command may write.
	Writable []string
	// Watched lists the locked paths that are known by name, whether they exist or not.
	Watched []string
	// Present says of the real path of a locked file or folder whether it exists.
	Present map[string]bool
	// Links has the target of each link that is locked, or leads to a locked path. No mount can hold a link in place.
	Links map[string]string
	// Mounts are the real paths that the sandbox keeps read-only.
	Mounts []string
	// Unreadable lists the folders that could not be searched, which the sandbox hides.
	Unreadable []string
}

// Record returns the state of the locked paths that a sandbox can write. found is the walk of the worker's directories. What
// the sandbox hides has a mount in any case, and so takes none of the host's room for protected paths.
func Record(ctx context.Context, host *proc.Host, x *scan.Index, g *policy.Guard, box *proc.Sandbox, found scan.Findings) *State {
	p := &State{Started: time.Now(), Present: map[string]bool{}, Links: map[string]string{}, Unreadable: found.Unreadable}
	for _, dir := range box.Writable {
		p.Writable = append(p.Writable, fsx.RealPath(dir))
	}
	dirs := g.Directories()
	exempt := func(path string) bool { return inDependencies(dirs, path) }
	repositories := slices.Clone(found.Repositories)
	for _, l := range found.Locked {
		if filepath.Base(l.Path) == "HEAD" { // it may be a bare one
			repositories = append(repositories, filepath.Dir(l.Path))
		}
	}
	p.Watched = g.ProtectedPaths(slices.DeleteFunc(repositories, exempt)...)
	if g.Worktree != "" { // the original, should it lie in another writable folder
		p.Watched = append(p.Watched, g.Workspace)
	}
	for _, root := range slices.Concat(dirs, g.LockRoots()) {
		if g.Lock(root, true) != policy.Unlocked {
			p.Watched = append(p.Watched, root)
		}
	}
	for _, l := range lockedIn(ctx, x, g, p.Writable, found) {
		switch {
		case l.IsLink && !l.exempt:
			p.Watched = append(p.Watched, l.Path)
		case !l.IsLink && l.keptReadOnly():
			if _, err := fsx.Lstat(l.Path); err == nil { // another command's sweep may have taken it since the walk
				p.Mounts = append(p.Mounts, l.Path)
				p.Present[l.Path] = true
			}
		}
	}
	p.Watched = append(p.Watched, slices.DeleteFunc(slices.Clone(found.LockedLinks), exempt)...)
	for _, path := range p.Watched {
		p.record(path, dirs)
	}
	isHidden := map[string]bool{}
	for _, path := range box.Hidden {
		isHidden[path] = true
	}
	mounts := fitMounts(slices.DeleteFunc(slices.Clone(p.Mounts), func(path string) bool { return isHidden[path] }), p.Writable, host.RoomToProtect)
	p.Mounts = slices.Concat(mounts, slices.DeleteFunc(p.Mounts, func(path string) bool { return !isHidden[path] }))
	return p
}

// record notes the links that lead to a locked path, and what lies at their end.
func (p *State) record(path string, dirs []string) {
	target, links := fsx.Follow(path)
	for _, link := range links {
		p.Links[link], _ = os.Readlink(link) // it has just been followed
	}
	_, err := fsx.Lstat(target)
	if p.Present[target] = err == nil; err != nil {
		return
	}
	// A link to a working directory or above it, such as .claude -> ., must not lock every file.
	holdsDirectory := slices.ContainsFunc(dirs, func(dir string) bool { return fsx.Within(target, dir) })
	if len(links) == 0 || !holdsDirectory {
		p.Mounts = append(p.Mounts, target)
	}
}

// Regions returns what the sandbox is to protect. That includes missing paths, which Seatbelt keeps from being made.
func (p *State) Regions() []string {
	if runtime.GOOS == "linux" {
		return p.Mounts
	}
	regions := slices.Clone(p.Mounts)
	for _, path := range p.Watched {
		if _, err := fsx.Lstat(path); err != nil {
			regions = append(regions, path)
		}
	}
	return regions
}

// exposed reports whether the command could write at a real path.
func (p *State) exposed(path string) bool {
	return fsx.WithinAny(p.Writable, path) && !fsx.WithinAny(p.Mounts, path) && !fsx.WithinAny(p.Unreadable, path)
}

// locked is a locked path, with what follows from where it lies.
type locked struct {
	scan.Locked
	// exempt says that it belongs to a dependency, so that a command may make it.
	exempt bool
}

// keptReadOnly reports whether a path that exists is mounted. A dependency's editor settings are not, so that the folder
// can be installed again. Its repository is, since it may be a submodule of the user's.
func (l locked) keptReadOnly() bool {
	return !l.exempt || l.Lock == policy.LockedByRule || filepath.Base(l.Path) == ".git"
}

// lockedIn returns the locked paths that exist in writable. found is the walk of the worker's directories. The other
// writable folders tend to be large caches, and are searched only at the top and where a rule points into them.
func lockedIn(ctx context.Context, x *scan.Index, g *policy.Guard, writable []string, found scan.Findings) (all []locked) {
	dirs := g.Directories()
	add := func(roots []string, paths []scan.Locked) {
		for _, l := range paths {
			// Whoever opens a dependency folder by itself gets the settings at its top, so those are not exempt.
			holder := l.Path
			if l.Lock == policy.LockedByName {
				holder = filepath.Dir(filepath.Dir(l.Path))
			}
			all = append(all, locked{l, inDependencies(roots, holder)})
		}
	}
	add(dirs, found.Locked)
	for _, root := range g.LockRoots() {
		if fsx.WithinAny(writable, root) && fsx.RealPath(root) == root && (!scan.Covered(root, dirs) || inDependencies(dirs, root)) {
			add([]string{root}, x.Walk(ctx, g, root).Locked)
		}
	}
	for _, dir := range writable {
		if slices.Contains(dirs, dir) || dir == project.SupportOf(g).Path(project.SandboxedGitDir) {
			continue
		}
		entries, _ := os.ReadDir(dir) // it may be a file, or missing
		for _, entry := range entries {
			if path := filepath.Join(dir, entry.Name()); g.Lock(path, entry.IsDir()) == policy.LockedByName {
				all = append(all, locked{Locked: scan.Locked{Path: path, Lock: policy.LockedByName, IsLink: entry.Type()&os.ModeSymlink != 0}})
			}
		}
	}
	return all
}

// inDependencies reports whether path is a dependency folder below one of roots, or lies in one.
func inDependencies(roots []string, path string) bool {
	return slices.ContainsFunc(roots, func(root string) bool {
		below, _ := fsx.Rel(root, path)
		return slices.ContainsFunc(strings.Split(below, string(filepath.Separator)), func(name string) bool {
			return slices.Contains(strings.Fields(dependencyFolders), name)
		})
	})
}
