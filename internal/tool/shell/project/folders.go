// Package project says which folders make up a worker's project: its own (folders.go), what git needs (repository.go), a package's
// siblings (monorepo.go), and the support folder of a worktree (support.go). It trusts nothing that a command can write.
package project

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/proc"
	"github.com/mcpsubagents/mcp-subagents/internal/proc/toolchain"
)

// Folders returns the working directories, with the rest of a worktree's checkout. A worker in a worktree sees the
// original workspace only if PATH leads into it, as it does to an activated virtual environment.
func Folders(g *policy.Guard, host *proc.Host) []string {
	folders := g.Directories()
	if g.Worktree == "" {
		return folders
	}
	if below, ok := fsx.Rel(g.Worktrees, g.Worktree); ok {
		id, _, _ := strings.Cut(below, string(filepath.Separator))
		folders = append(folders, filepath.Join(g.Worktrees, id))
	}
	if !g.Confined && slices.ContainsFunc(filepath.SplitList(host.Getenv("PATH")), func(dir string) bool {
		return filepath.IsAbs(dir) && toolchain.Untrusted{g.Workspace}.Touches(dir) && fsx.IsFolder(dir)
	}) {
		folders = append(folders, g.Workspace)
	}
	return folders
}
