package project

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

// RepositoryPaths returns what git needs from outside the working directories: a worktree's support folder and the history
// that it borrows, or the git directories of a subfolder, a linked worktree or a submodule.
func RepositoryPaths(g *policy.Guard) []string {
	var paths []string
	if g.Worktree != "" {
		paths = append(paths, string(SupportOf(g)))
		if r, ok := OwnRepository(g, g.Workspace); ok {
			paths = append(paths, filepath.Join(r.Common, "objects"))
		}
	}
	for _, dir := range g.Directories() {
		r, ok := OwnRepository(g, dir)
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

// OwnRepository returns the repository that dir belongs to. A .git file or link can be made to name any repository, so
// one outside the working tree counts only if it names that tree in turn. A repository of the whole home directory counts
// for no folder in it.
func OwnRepository(g *policy.Guard, dir string) (secret.Repository, bool) {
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

// IsTop reports whether dir is the top of a working tree.
func IsTop(dir string) bool { return fsx.Exists(filepath.Join(dir, ".git")) }
