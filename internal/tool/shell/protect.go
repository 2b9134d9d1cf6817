package shell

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
)

// dependencyFolders names the folders that package managers and build tools fill with other people's files. Those that
// the index skips are exempt as well.
const dependencyFolders = "vendor target bower_components Pods .venv .tox .nox .gradle .terraform .build _build _deps .cache " +
	".yarn .pnpm-store .next .nuxt .dart_tool .bundle"

// protection is the state of the locked paths before a sandboxed command: the protected ones, and those under a rule
// that binds commands. Its fields are exported for the ledger.
type protection struct {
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

// protect returns the state of the locked paths in writable. found is the walk of the worker's directories. What the sandbox
// hides has a mount in any case, and so does not count against maxMounts.
func (x *index) protect(ctx context.Context, g *policy.Guard, writable, hidden []string, found findings) *protection {
	p := &protection{Started: time.Now(), Present: map[string]bool{}, Links: map[string]string{}, Unreadable: found.unreadable}
	for _, dir := range writable {
		p.Writable = append(p.Writable, fsx.RealPath(dir))
	}
	dirs := g.Directories()
	exempt := func(path string) bool { return inDependencies(dirs, path) }
	repositories := slices.Clone(found.repositories)
	for _, l := range found.locked {
		if filepath.Base(l.path) == "HEAD" { // it may be a bare one
			repositories = append(repositories, filepath.Dir(l.path))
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
	for _, l := range x.lockedIn(ctx, g, p.Writable, found) {
		switch {
		case l.isLink && !l.exempt:
			p.Watched = append(p.Watched, l.path)
		case !l.isLink && l.keptReadOnly():
			if _, err := fsx.Lstat(l.path); err == nil { // another command's sweep may have taken it since the walk
				p.Mounts = append(p.Mounts, l.path)
				p.Present[l.path] = true
			}
		}
	}
	p.Watched = append(p.Watched, slices.DeleteFunc(slices.Clone(found.lockedLinks), exempt)...)
	for _, path := range p.Watched {
		p.record(path, dirs)
	}
	isHidden := setOf(hidden)
	mounts := fitMounts(slices.DeleteFunc(slices.Clone(p.Mounts), func(path string) bool { return isHidden[path] }), p.Writable)
	p.Mounts = append(mounts, slices.DeleteFunc(p.Mounts, func(path string) bool { return !isHidden[path] })...)
	return p
}

// record notes the links that lead to a locked path, and what lies at their end.
func (p *protection) record(path string, dirs []string) {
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

// regions returns what the sandbox is to protect. That includes missing paths, which Seatbelt keeps from being made.
func (p *protection) regions() []string {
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
func (p *protection) exposed(path string) bool {
	return fsx.WithinAny(p.Writable, path) && !fsx.WithinAny(p.Mounts, path) && !fsx.WithinAny(p.Unreadable, path)
}

// locked is an outermost path that its name or a rule locks.
type locked struct {
	path   string
	lock   policy.Lock
	isLink bool
	// exempt says that it belongs to a dependency, so that a command may make it.
	exempt bool
}

// keptReadOnly reports whether a path that exists is mounted. A dependency's editor settings are not, so that the folder
// can be installed again. Its repository is, since it may be a submodule of the user's.
func (l locked) keptReadOnly() bool {
	return !l.exempt || l.lock == policy.LockedByRule || filepath.Base(l.path) == ".git"
}

// lockedIn returns the locked paths that exist in writable. found is the walk of the worker's directories. The other
// writable folders tend to be large caches, and are searched only at the top and where a rule points into them.
func (x *index) lockedIn(ctx context.Context, g *policy.Guard, writable []string, found findings) (all []locked) {
	dirs := g.Directories()
	add := func(roots []string, paths []locked) {
		for _, l := range paths {
			// Whoever opens a dependency folder by itself gets the settings at its top, so those are not exempt.
			holder := l.path
			if l.lock == policy.LockedByName {
				holder = filepath.Dir(filepath.Dir(l.path))
			}
			l.exempt = inDependencies(roots, holder)
			all = append(all, l)
		}
	}
	add(dirs, found.locked)
	for _, root := range g.LockRoots() {
		if fsx.WithinAny(writable, root) && fsx.RealPath(root) == root && (!covered(root, dirs) || inDependencies(dirs, root)) {
			add([]string{root}, x.walk(ctx, g, root).locked)
		}
	}
	for _, dir := range writable {
		if slices.Contains(dirs, dir) || dir == supportOf(g).path(sandboxedGitDir) {
			continue
		}
		entries, _ := os.ReadDir(dir) // it may be a file, or missing
		for _, entry := range entries {
			if path := filepath.Join(dir, entry.Name()); g.Lock(path, entry.IsDir()) == policy.LockedByName {
				all = append(all, locked{path: path, lock: policy.LockedByName, isLink: entry.Type()&os.ModeSymlink != 0})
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
