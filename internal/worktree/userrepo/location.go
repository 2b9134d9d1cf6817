package userrepo

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/disk"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/git"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/writer"
)

// Location says where the user's repository around a workspace is. It is a stored format: a field may be added but never renamed.
type Location struct {
	Top      string // the top of its working tree
	Prefix   string // the workspace's path in Top: empty, or ending in a slash
	Common   string // the folder with the objects and refs
	Hash     string // sha1 or sha256
	Confined bool   // the workspace is one of several users', and nothing outside it may be read
}

// Locate returns the repository around the folder that g starts in.
func Locate(ctx context.Context, g git.Git) (Location, error) {
	output, err := g.Line(ctx, "rev-parse", "--path-format=absolute",
		"--show-toplevel", "--show-prefix", "--git-common-dir", "--show-object-format")
	lines := strings.Split(output, "\n")
	switch {
	case git.ExitedWith(err, 128) && strings.Contains(err.Error(), "not a git repository"):
		return Location{}, fmt.Errorf("%s is not in a git repository: run git init there", g.Dir())
	case err != nil:
		return Location{}, err
	case len(lines) != 4:
		return Location{}, fmt.Errorf("git cannot tell where the repository of %q is: install git 2.39 or newer", g.Dir())
	}
	r := Location{Top: filepath.FromSlash(lines[0]), Prefix: lines[1], Common: filepath.FromSlash(lines[2]), Hash: lines[3]}
	if r.Prefix != "" && g.Setenv("GIT_LITERAL_PATHSPECS=0").Do(ctx, "check-ignore", "-q", ".") == nil {
		return Location{}, fmt.Errorf("the git repository at %s ignores %s: run git init there", r.Top, g.Dir())
	}
	return r, nil
}

// Workspace returns the workspace's absolute path.
func (r Location) Workspace() string { return filepath.Join(r.Top, r.Prefix) }

// Objects returns the folder with the repository's objects.
func (r Location) Objects() string { return filepath.Join(r.Common, "objects") }

// IsWorkspace reports whether dir is the repository's workspace, however it is spelled.
func (r Location) IsWorkspace(dir string) bool {
	own, ownErr := os.Stat(r.Workspace())
	other, otherErr := os.Stat(dir)
	return dir == r.Workspace() || (ownErr == nil && otherErr == nil && os.SameFile(own, other))
}

// InWorkspace reports whether a path of the repository lies in the workspace.
func (r Location) InWorkspace(path string) bool {
	return r.Prefix == "" || fsx.Within(r.Prefix, path)
}

// Relative makes paths of the repository start at the workspace.
func (r Location) Relative(paths []string) (relative []string) {
	for _, path := range paths {
		relative = append(relative, strings.TrimPrefix(path, r.Prefix))
	}
	return relative
}

// OpenWriter returns a writer for the workspace's files under top, which is r.Top or the top of a checkout.
func (r Location) OpenWriter(top string) (writer.Writer, error) {
	return writer.Open(top, r.Prefix, r.Hash)
}

// ReadFile returns a file that git would read for the repository, or nothing if it cannot be read. For a confined repository
// that is so of every file outside the workspace.
func (r Location) ReadFile(path string) []byte {
	if !r.Confined {
		return disk.ReadRegular(path)
	}
	name, _ := fsx.Rel(r.Workspace(), filepath.Clean(path)) // A path outside becomes "", which opens nothing.
	return disk.ReadRegularIn(r.Workspace(), name)
}
