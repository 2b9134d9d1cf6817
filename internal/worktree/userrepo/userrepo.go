// Package userrepo reads the user's git repository around a workspace, and moves a branch in it. It never writes the user's
// index or files, and runs none of the programs that the repository's settings name.
//
// location.go says where the repository is, files.go lists the files on disk or in a commit, and branch.go has the rules for a
// branch that work is committed on.
package userrepo

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/proc"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/git"
)

// Repository is the user's repository.
type Repository struct {
	Location
	// Git starts at Top, with the user's settings.
	Git git.Git
	// Host has the user's home directory and environment.
	Host *proc.Host
}

// Ignores reports whether the user's git ignores a path, and tracks nothing in it.
func (r Repository) Ignores(ctx context.Context, path string) bool {
	return r.Git.Setenv("GIT_LITERAL_PATHSPECS=0").Do(ctx, "check-ignore", "-q", "--", "./"+path) == nil
}

// Setting returns one of the user's git settings, read as the given type, or "" if it is not set.
func (r Repository) Setting(ctx context.Context, kind, name string) string {
	value, _ := r.Git.Line(ctx, "config", "--type="+kind, "--get", name)
	return value
}

// Excludes returns the user's ignore rules that are in no .gitignore: the global ones, and info/exclude.
func (r Repository) Excludes(ctx context.Context) []byte {
	local := r.ReadFile(filepath.Join(r.Common, "info", "exclude"))
	return slices.Concat(r.GlobalFile(ctx, "core.excludesFile", "ignore"), []byte("\n"), local, []byte("\n"))
}

// GlobalFile returns the file that one of the user's settings names, or else the one of a name in git's configuration folder.
func (r Repository) GlobalFile(ctx context.Context, setting, name string) []byte {
	configHome := cmp.Or(r.Host.Getenv("XDG_CONFIG_HOME"), filepath.Join(r.Host.Home(), ".config"))
	file := cmp.Or(r.Setting(ctx, "path", setting), filepath.Join(configHome, "git", name))
	return r.ReadFile(fsx.Abs(r.Top, file))
}
