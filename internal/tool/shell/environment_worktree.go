package shell

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/proc/toolchain"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/shell/project"
)

// worktreeVariables makes the variables that lead into the workspace lead into a worker's worktree, so that its commands
// run and import the worktree's code.
func worktreeVariables(g *policy.Guard, user toolchain.User) (variables []string) {
	if g.Worktree == "" {
		return nil
	}
	for _, name := range []string{"VIRTUAL_ENV", "CONDA_PREFIX"} {
		if dir, ok := counterpart(g, user.Getenv(name)); ok {
			variables = append(variables, name+"="+dir)
		}
	}
	for _, name := range []string{"PATH", "NODE_PATH"} {
		if value := user.Getenv(name); value != "" {
			variables = append(variables, pathVariable(name, withCounterparts(g, value)))
		}
	}
	imported := []string{project.SupportOf(g).Path(project.PythonFolder), g.Worktree, filepath.Join(g.Worktree, "src")}
	imported = slices.DeleteFunc(imported, func(dir string) bool { return !fsx.IsFolder(dir) })
	return append(variables, pathVariable("PYTHONPATH", append(imported, withCounterparts(g, user.Getenv("PYTHONPATH"))...)))
}

// unsandboxedPath returns PATH for a command that leaves the sandbox. That has none of the worktree's folders in which a
// sandboxed command has put a program under the name of another, since whoever allows `git push` means their own git.
func (s *shell) unsandboxedPath(g *policy.Guard) []string {
	user := s.user(g)
	if g.Worktree == "" || user.Getenv("PATH") == "" {
		return nil
	}
	dirs := slices.DeleteFunc(withCounterparts(g, user.Getenv("PATH")), func(dir string) bool {
		below, inWorktree := fsx.Rel(g.Worktree, dir)
		if !inWorktree {
			return false
		}
		programs, err := os.ReadDir(dir)
		return err != nil || slices.ContainsFunc(programs, func(program os.DirEntry) bool {
			has := func(dir string) bool { return fsx.Exists(filepath.Join(dir, program.Name())) }
			return !has(filepath.Join(g.Workspace, below)) && slices.ContainsFunc(user.SearchPath(), has)
		})
	})
	return []string{pathVariable("PATH", dirs)}
}

// withCounterparts splits a search path, and puts the worktree's folder before each of the workspace's. The latter stays for
// what git ignores in it, such as built programs.
func withCounterparts(g *policy.Guard, searchPath string) (dirs []string) {
	for _, dir := range filepath.SplitList(searchPath) {
		if own, ok := counterpart(g, dir); ok {
			dirs = append(dirs, own)
		}
		dirs = append(dirs, dir)
	}
	return dirs
}

// counterpart returns the worktree's folder for one in the workspace, and whether there is one.
func counterpart(g *policy.Guard, dir string) (string, bool) {
	if !filepath.IsAbs(dir) || fsx.Within(g.Worktree, dir) {
		return "", false
	}
	below, ok := fsx.Rel(g.Workspace, filepath.Clean(dir))
	if !ok {
		below, ok = fsx.Rel(g.Workspace, fsx.RealPath(dir))
	}
	own := filepath.Join(g.Worktree, below)
	return own, ok && fsx.IsFolder(own)
}

func pathVariable(name string, dirs []string) string {
	return name + "=" + strings.Join(dirs, string(filepath.ListSeparator))
}
