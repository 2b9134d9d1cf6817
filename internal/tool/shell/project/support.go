package project

import (
	"path/filepath"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
)

// These name the support folder that package worktree writes beside a checkout, and what is in it. It describes them.
const (
	supportSuffix    = ".support"
	outerGitDir      = "git"
	SandboxedGitDir  = "sandboxed-git"
	SandboxedGitFile = "sandboxed-gitfile"
	HiddenPatterns   = "hidden"
	StartRevisions   = "uncommitted"
	PythonFolder     = "python"
)

// Support is the path of a worktree's support folder, or "" for a worker without a worktree.
type Support string

// SupportOf goes by the worktree's path alone, and by nothing that a command can write.
func SupportOf(g *policy.Guard) Support {
	below, ok := fsx.Rel(g.Worktrees, g.Worktree)
	if !ok {
		return ""
	}
	id, _, _ := strings.Cut(below, string(filepath.Separator))
	return Support(filepath.Join(g.Worktrees, id+supportSuffix))
}

// Path returns where the folder has a name, or "".
func (s Support) Path(name string) string {
	if s == "" {
		return ""
	}
	return filepath.Join(string(s), name)
}

// Exists reports whether the folder has been written.
func (s Support) Exists() bool { return fsx.Exists(s.Path(SandboxedGitFile)) }

// Holds reports whether r is the worktree's own repository.
func (s Support) Holds(r secret.Repository) bool { return r.Dir == s.Path(outerGitDir) }
