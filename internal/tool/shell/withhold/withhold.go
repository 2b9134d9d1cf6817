// Package withhold closes what hiding the secret files from a command leaves open.
//
// credentials.go shows settings files without their credentials. uncommitted.go and dropped.go find the versions of secret files that
// git holds and that were never committed, and index.go, objects.go and packs.go keep git from showing them. standin.go stores the
// files that are shown in the place of others. own.go gives a worktree's worker a git directory that it may write, harden.go keeps
// a read-only git from running other programs, and plumbing.go runs the package's own git.
package withhold

import (
	"context"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/proc"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/shell/memo"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/shell/project"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/shell/scan"
)

// Keeper keeps credentials and uncommitted secrets from commands. It caches what that takes, so that a command whose
// repositories have not changed costs no other process. It is safe for concurrent use.
type Keeper struct {
	host     *proc.Host
	index    *scan.Index
	standIns standIns
	scratch  string

	stripped    memo.Table[string] // the stand-ins for settings files
	uncommitted memo.Table[uncommitted]
	unreachable memo.Table[unreachable]
	unused      memo.Table[[]string]          // the unnamed blobs that a worktree does not use
	indexes     memo.Table[string]            // the stand-ins for indexes
	objects     memo.Table[map[string]string] // the stand-ins for git's objects
	skipped     memo.Table[struct{}]          // that a worktree's own index passes over the hidden files
}

// New returns a keeper that stores its stand-ins in the folder standInDir. scratch is that of the sandboxes for its own git.
func New(host *proc.Host, index *scan.Index, standInDir, scratch string) *Keeper {
	return &Keeper{host: host, index: index, standIns: standIns{dir: standInDir}, scratch: scratch}
}

// replacesFiles reports whether a command is shown stand-ins. Seatbelt can only hide a file, and git needs its index.
func replacesFiles(sandbox *proc.Sandbox) bool { return sandbox != nil && runtime.GOOS == "linux" }

// Apply adds to a sandbox what hiding the secret files leaves open: the credentials in settings files, and git's
// view of what was never committed. found is the scan of the working directories.
func (k *Keeper) Apply(ctx context.Context, g *policy.Guard, found scan.Findings, sandbox *proc.Sandbox) error {
	sandbox.StandIns = k.standIns.dir
	var repositories []secret.Repository
	for _, dir := range slices.Concat(g.Directories(), found.Repositories) {
		if r, ok := secret.FindRepository(dir); ok && !slices.Contains(repositories, r) {
			repositories = append(repositories, r)
		}
	}
	if g.Confined { // a .git file can name another user's repository
		sees := sandbox.Sees()
		repositories = slices.DeleteFunc(repositories, func(r secret.Repository) bool { return !sees(r.Dir) || !sees(r.Common) })
	}
	if err := k.stripCredentials(g, found, repositories, sandbox); err != nil || !replacesFiles(sandbox) {
		return err
	}
	for _, r := range repositories {
		u, err := k.uncommittedIn(ctx, g, r)
		if err != nil {
			return err
		}
		if err := k.replaceObjects(ctx, g, u, sandbox); err != nil {
			return err
		}
		if err := k.hideFromIndex(ctx, g, u, found, sandbox); err != nil {
			return err
		}
	}
	borrowed, err := k.borrowed(ctx, g)
	if err != nil {
		return err
	}
	return k.replaceObjects(ctx, g, borrowed, sandbox)
}

// hideFromIndex makes every tracked file that the sandbox hides, replaces or leaves out look unchanged to git.
func (k *Keeper) hideFromIndex(ctx context.Context, g *policy.Guard, u uncommitted, found scan.Findings, sandbox *proc.Sandbox) error {
	absent := slices.DeleteFunc(slices.Clone(u.outside), func(path string) bool { return fsx.WithinAny(sandbox.Readable, u.abs(path)) })
	paths := slices.Concat(u.withheldPaths(g), absent, u.gitPaths(alsoCovered(g, u.Top, found, sandbox)))
	scanned := setOf(found.Hidden)
	for _, path := range u.hidden { // the scan skips folders such as node_modules
		if !withinSet(scanned, u.abs(path)) && scan.Hides(g, u.abs(path), fsx.IsFolder(u.abs(path))) {
			sandbox.Hidden = append(sandbox.Hidden, u.abs(path))
		}
	}
	if project.SupportOf(g).Holds(u.Repository) {
		return k.showOwnGit(ctx, g, u, append(paths, u.gitPaths(found.Hidden)...), sandbox)
	}
	if len(paths) == 0 || !fsx.Exists(filepath.Join(u.Dir, "index")) {
		return nil
	}
	standIn, err := k.indexWithout(ctx, g, u.Repository, paths)
	if err == nil {
		replace(sandbox, filepath.Join(u.Dir, "index"), standIn)
	}
	return err
}

// withinSet is fsx.WithinAny for many folders.
func withinSet(dirs map[string]bool, path string) bool {
	for !dirs[path] && path != filepath.Dir(path) {
		path = filepath.Dir(path)
	}
	return dirs[path]
}

// alsoCovered returns the files in top that the sandbox hides or replaces although their own names give no cause, such as
// the target of a link named .env.
func alsoCovered(g *policy.Guard, top string, found scan.Findings, sandbox *proc.Sandbox) (targets []string) {
	for _, path := range sandbox.Hidden {
		if !fsx.Within(top, path) || !fsx.Exists(path) {
			continue
		}
		if target := fsx.RealPath(path); !scan.Hides(g, target, fsx.IsFolder(target)) {
			targets = append(targets, target)
		}
	}
	for _, path := range found.Masked {
		if target := fsx.RealPath(path); target != path && sandbox.Replaced[target] != "" {
			targets = append(targets, target)
		}
	}
	return targets
}

// replaceObjects keeps git from reading the uncommitted versions of secret files.
func (k *Keeper) replaceObjects(ctx context.Context, g *policy.Guard, u uncommitted, sandbox *proc.Sandbox) error {
	standIns, err := k.objectsWithout(ctx, g, u)
	for path, standIn := range standIns {
		replace(sandbox, path, standIn)
		if filepath.Ext(path) == ".pack" && !slices.Contains(sandbox.Env, ignorePackCaches) {
			sandbox.Env = append(sandbox.Env, ignorePackCaches)
		}
	}
	return err
}
