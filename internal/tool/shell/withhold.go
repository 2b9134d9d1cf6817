package shell

import (
	"context"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/proc"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
)

// withheld caches what it takes to keep credentials and uncommitted secrets from commands, so that a command whose
// repositories have not changed costs no other process.
type withheld struct {
	stripped    memo[string] // the stand-ins for settings files
	uncommitted memo[uncommitted]
	unreachable memo[unreachable]
	unused      memo[[]string]          // the unnamed blobs that a worktree does not use
	indexes     memo[string]            // the stand-ins for indexes
	objects     memo[map[string]string] // the stand-ins for git's objects
	skipped     memo[struct{}]          // that a worktree's own index passes over the hidden files
}

// replacesFiles reports whether a command is shown stand-ins. Seatbelt can only hide a file, and git needs its index.
func replacesFiles(sandbox *proc.Sandbox) bool { return sandbox != nil && runtime.GOOS == "linux" }

// withhold adds to a sandbox what hiding the secret files leaves open: the credentials in settings files, and git's
// view of what was never committed. found is the scan of the working directories.
func (s *shell) withhold(ctx context.Context, g *policy.Guard, found findings, sandbox *proc.Sandbox) error {
	var repositories []secret.Repository
	for _, dir := range slices.Concat(g.Directories(), found.repositories) {
		if r, ok := secret.FindRepository(dir); ok && !slices.Contains(repositories, r) {
			repositories = append(repositories, r)
		}
	}
	if g.Confined { // a .git file can name another user's repository
		sees := sandbox.Sees()
		repositories = slices.DeleteFunc(repositories, func(r secret.Repository) bool { return !sees(r.Dir) || !sees(r.Common) })
	}
	if err := s.stripCredentials(g, found, repositories, sandbox); err != nil || !replacesFiles(sandbox) {
		return err
	}
	for _, r := range repositories {
		u, err := s.uncommittedIn(ctx, g, r)
		if err != nil {
			return err
		}
		if err := s.replaceObjects(ctx, g, u, sandbox); err != nil {
			return err
		}
		if err := s.hideFromIndex(ctx, g, u, found, sandbox); err != nil {
			return err
		}
	}
	borrowed, err := s.borrowed(ctx, g)
	if err != nil {
		return err
	}
	return s.replaceObjects(ctx, g, borrowed, sandbox)
}

// hideFromIndex makes every tracked file that the sandbox hides, replaces or leaves out look unchanged to git.
func (s *shell) hideFromIndex(ctx context.Context, g *policy.Guard, u uncommitted, found findings, sandbox *proc.Sandbox) error {
	absent := slices.DeleteFunc(slices.Clone(u.outside), func(path string) bool { return fsx.WithinAny(sandbox.Readable, u.abs(path)) })
	paths := slices.Concat(u.withheldPaths(g), absent, u.gitPaths(alsoCovered(g, u.Top, found, sandbox)))
	scanned := setOf(found.hidden)
	for _, path := range u.hidden { // the scan skips folders such as node_modules
		if !withinSet(scanned, u.abs(path)) && hides(g, u.abs(path), isFolder(u.abs(path))) {
			sandbox.Hidden = append(sandbox.Hidden, u.abs(path))
		}
	}
	if supportOf(g).holds(u.Repository) {
		return s.showOwnGit(ctx, g, u, append(paths, u.gitPaths(found.hidden)...), sandbox)
	}
	if len(paths) == 0 || !exists(filepath.Join(u.Dir, "index")) {
		return nil
	}
	standIn, err := s.indexWithout(ctx, g, u.Repository, paths)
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
func alsoCovered(g *policy.Guard, top string, found findings, sandbox *proc.Sandbox) (targets []string) {
	for _, path := range sandbox.Hidden {
		if !fsx.Within(top, path) || !exists(path) {
			continue
		}
		if target := fsx.RealPath(path); !hides(g, target, isFolder(target)) {
			targets = append(targets, target)
		}
	}
	for _, path := range found.masked {
		if target := fsx.RealPath(path); target != path && sandbox.Replaced[target] != "" {
			targets = append(targets, target)
		}
	}
	return targets
}

// replaceObjects keeps git from reading the uncommitted versions of secret files.
func (s *shell) replaceObjects(ctx context.Context, g *policy.Guard, u uncommitted, sandbox *proc.Sandbox) error {
	standIns, err := s.objectsWithout(ctx, g, u)
	for path, standIn := range standIns {
		replace(sandbox, path, standIn)
		if filepath.Ext(path) == ".pack" && !slices.Contains(sandbox.Env, ignorePackCaches) {
			sandbox.Env = append(sandbox.Env, ignorePackCaches)
		}
	}
	return err
}
