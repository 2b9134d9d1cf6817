package shell

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/proc"
	"github.com/mcpsubagents/mcp-subagents/internal/proc/toolchain"
)

// newCommand returns a command with the worker's directory and environment, but with no program or sandbox yet.
func (s *shell) newCommand(g *policy.Guard, output *proc.Output) proc.Command {
	env := slices.Concat(s.user(g).Environ, s.pythonPath(g))
	return proc.Command{Dir: g.Dir(), Env: env, OnlyEnv: true, Stdout: output, Stderr: output}
}

// user returns the user as commands see them: with the listed variables, and those that env_pass names.
func (s *shell) user(g *policy.Guard) toolchain.User {
	return toolchain.User{Home: g.Home, Environ: toolchain.Variables(s.Host.Environ(s.EnvPass), s.EnvPass)}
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
