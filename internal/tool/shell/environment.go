package shell

import (
	"slices"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/proc"
	"github.com/mcpsubagents/mcp-subagents/internal/proc/toolchain"
)

// newCommand returns a command with the worker's directory and environment, but with no program or sandbox yet.
func (s *shell) newCommand(g *policy.Guard, output *proc.Output) proc.Command {
	user := s.user(g)
	env := slices.Concat(user.Environ, worktreeVariables(g, user))
	return proc.Command{Dir: g.Dir(), Env: env, OnlyEnv: true, Stdout: output, Stderr: output}
}

// user returns the user as commands see them: with the listed variables, and those that env_pass names.
func (s *shell) user(g *policy.Guard) toolchain.User {
	return toolchain.User{Home: g.Home, Environ: toolchain.Variables(s.Host.Environ(s.EnvPass), s.EnvPass)}
}
