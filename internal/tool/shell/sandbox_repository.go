package shell

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/proc/toolchain"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
)

// inheritedNames are what git and build tools look for in the folders above a package, up to the top of its repository.
const inheritedNames = ".gitignore .gitattributes .editorconfig node_modules tsconfig.json tsconfig.base.json " +
	".tool-versions .nvmrc .node-version .python-version rust-toolchain.toml"

// repositoryPaths returns what git needs from outside the working directories: a worktree's support folder and the history
// that it borrows, or the git directories of a subfolder, a linked worktree or a submodule.
func repositoryPaths(g *policy.Guard) []string {
	var paths []string
	if g.Worktree != "" {
		paths = append(paths, string(supportOf(g)))
		if r, ok := ownRepository(g, g.Workspace); ok {
			paths = append(paths, filepath.Join(r.Common, "objects"))
		}
	}
	for _, dir := range g.Directories() {
		r, ok := ownRepository(g, dir)
		if !ok || fsx.Within(g.Worktree, dir) {
			continue
		}
		paths = append(paths, filepath.Join(r.Top, ".git"), r.Common)
		for dir != r.Top {
			dir = filepath.Dir(dir)
			for name := range strings.FieldsSeq(inheritedNames) {
				paths = append(paths, filepath.Join(dir, name))
			}
		}
	}
	return slices.DeleteFunc(paths, func(path string) bool {
		info, err := os.Lstat(path)
		return err != nil || info.Mode().Type() == fs.ModeSymlink
	})
}

// ownRepository returns the repository that dir belongs to. A .git file or link can be made to name any repository, so
// one outside the working tree counts only if it names that tree in turn. A repository of the whole home directory counts
// for no folder in it.
func ownRepository(g *policy.Guard, dir string) (secret.Repository, bool) {
	r, ok := secret.FindRepository(dir)
	if !ok || (r.Top != dir && fsx.Within(r.Top, fsx.RealPath(g.Home))) {
		return r, false
	}
	if g.Confined {
		return r, r.Top == dir && fsx.Within(dir, r.Common)
	}
	read := func(name string) string { return toolchain.ReadStart(filepath.Join(r.Dir, name), secret.MaxFile) }
	leadsTo := func(name, want string) bool { return fsx.RealPath(fsx.Abs(r.Dir, strings.TrimSpace(name))) == want }
	switch {
	case r.Dir != r.Common: // a linked worktree
		return r, filepath.Dir(r.Dir) == filepath.Join(r.Common, "worktrees") && leadsTo(read("gitdir"), filepath.Join(r.Top, ".git"))
	case fsx.Within(r.Top, r.Dir):
		return r, true
	}
	_, setting, _ := strings.Cut(read("config"), "\tworktree = ") // a submodule
	tree, _, _ := strings.Cut(setting, "\n")
	return r, leadsTo(tree, r.Top)
}

// gitSockets returns where git's file system monitor may listen. The scan does not enter git's directories.
func gitSockets(g *policy.Guard, found findings) []string {
	var sockets []string
	for _, dir := range slices.Concat(g.Directories(), found.repositories) {
		if r, ok := secret.FindRepository(dir); ok {
			sockets = append(sockets, filepath.Join(r.Dir, "fsmonitor--daemon.ipc"), filepath.Join(r.Common, "fsmonitor--daemon.ipc"))
		}
	}
	return sockets
}
