package shell

import (
	"path/filepath"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/proc"
)

// newCommand returns a command with the worker's directory and environment, but with no program or sandbox yet.
func (s *shell) newCommand(g *policy.Guard, output *proc.Output) proc.Command {
	return proc.Command{Dir: g.Dir(), Env: s.pythonPath(g), Stdout: output, Stderr: output}
}

// pythonPath makes Python import a worktree's code, even where an editable install points at the original.
func (s *shell) pythonPath(g *policy.Guard) []string {
	if g.Worktree == "" {
		return nil
	}
	paths := []string{g.Worktree}
	if src := filepath.Join(g.Worktree, "src"); isFolder(src) {
		paths = append(paths, src)
	}
	paths = append(paths, filepath.SplitList(s.Host.Getenv("PYTHONPATH"))...)
	return []string{"PYTHONPATH=" + strings.Join(paths, string(filepath.ListSeparator))}
}
