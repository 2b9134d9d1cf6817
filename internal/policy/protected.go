package policy

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
)

// protectedNames are the files and folders, at any depth, whose content something will later run or obey.
const protectedNames = ".git .gitconfig .gitmodules .githooks .husky .pre-commit-config.yaml lefthook.yml .ssh .gnupg " +
	".vscode .idea .zed .devcontainer .mcp.json .mcp-subagents .agentix .claude .claude.json .cursor .cursorignore " +
	".gemini .codex .opencode opencode.json opencode.jsonc .windsurf .continue .roo .kiro " +
	".github/agents .github/skills .agents/skills .github/hooks .config/opencode .config/git " +
	".config/fish .config/autostart " +
	".profile .bashrc .bash_profile .bash_login .bash_logout .bash_aliases .zshrc .zshenv .zprofile .zlogin .zlogout " +
	".envrc"

// Protected reports whether writing to a real path always needs an approval.
func (g *Guard) Protected(target string) bool { return g.protects(g.pathNames(target, "")) }

func (g *Guard) protects(p pathNames) bool {
	return p.within(g.compiled().protected()) || g.hasProtectedName(p) || completesRepository(p.real) ||
		p.within(g.withLinkTargets(g.gitPaths(filepath.Dir(p.real))))
}

// hasProtectedName reports whether a file is protected by its name, or by that of a folder above it. A folder named
// .env is a virtual environment, and protects nothing.
func (g *Guard) hasProtectedName(p pathNames) bool {
	return isRepositoryHead(p.real) || slices.ContainsFunc(p.normalized, func(name string) bool {
		name = g.trimWorkspace(name)
		return isEnvFile(path.Base(name)) || path.Ext(path.Base(name)) == ".code-workspace" || hasSegment(name, protectedNames)
	})
}

// repositoryParts names what git wants beside a file named HEAD, one or the other, to take their folder for a bare
// repository. A git that is started there obeys that folder's configuration.
const repositoryParts = "refs commondir"

// isRepositoryHead reports whether a real path is, or would be, the HEAD of a bare repository.
func isRepositoryHead(target string) bool {
	return filepath.Base(target) == "HEAD" && slices.ContainsFunc(strings.Fields(repositoryParts), func(name string) bool {
		return isPresent(filepath.Join(filepath.Dir(target), name))
	})
}

// completesRepository reports whether writing a real path would put one of repositoryParts beside a file named HEAD.
func completesRepository(target string) bool {
	for ; target != filepath.Dir(target); target = filepath.Dir(target) {
		isPart := slices.Contains(strings.Fields(repositoryParts), strings.ToLower(filepath.Base(target)))
		if isPart && isPresent(filepath.Join(filepath.Dir(target), "HEAD")) {
			return true
		}
	}
	return false
}

func isPresent(path string) bool {
	_, err := fsx.Lstat(path)
	return err == nil
}

// ApprovedFiles returns the protected files that a sandboxed command line is seen to write or copy, if it can run only
// because a person has approved it.
func (g *Guard) ApprovedFiles(line string) (paths []string) {
	action := Action{Kind: Command, Tool: "Bash", Target: line}
	for _, file := range g.newCall(action).script.files {
		if file.Target == file.GivenPath && g.hasProtectedName(file.path) && g.fileLastGuard(file, false) != "" {
			paths = append(paths, file.Target)
		}
	}
	if len(paths) == 0 || g.WithGrants(nil, g.AcceptEdits, g.WebOnly).Decide(action).Verdict != Ask {
		return nil
	}
	return paths
}

// gitPaths returns what git runs or obeys in the workspace's repository, and in those that hold dirs.
func (g *Guard) gitPaths(dirs ...string) []string {
	if g.GitPaths == nil {
		return nil
	}
	originals := []string{g.Workspace}
	for _, dir := range dirs {
		originals = append(originals, rebase(dir, g.Worktree, g.Workspace))
	}
	return g.GitPaths(originals...)
}

// ProtectedPaths returns the absolute paths that the sandbox keeps read-only. They need not exist. repositories are
// the top folders of the git repositories in the worker's directories.
func (g *Guard) ProtectedPaths(repositories ...string) []string {
	dirs := g.Directories()
	paths := protectedIn(union(dirs, []string{g.Dir()}))
	for _, path := range slices.Concat(g.Protect, g.Private, g.gitPaths(slices.Concat(dirs, repositories)...)) {
		paths = append(paths, path, rebase(path, g.Workspace, g.Worktree))
	}
	if g.Worktree != "" && withinAny(dirs, g.Workspace) && !fsx.Within(g.Workspace, g.Worktree) {
		paths = append(paths, g.Workspace)
	}
	return slices.Compact(slices.Sorted(slices.Values(paths)))
}

// protectedIn returns the path of each of protectedNames in each of dirs.
func protectedIn(dirs []string) (paths []string) {
	for _, dir := range dirs {
		for name := range strings.FieldsSeq(protectedNames) {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	return paths
}

// trimWorkspace drops the workspace from a normalized path, since the names of the folders above it say nothing of its files.
func (g *Guard) trimWorkspace(name string) string {
	if rest, ok := fsx.Rel(g.compiled().workspace, name); ok {
		return rest
	}
	return name
}

// hasSegment reports whether a normalized path has a file or folder in it whose name is in the space-separated list.
func hasSegment(name, list string) bool {
	name = "/" + name + "/"
	for item := range strings.SplitSeq(list, " ") {
		if strings.Contains(name, item) && strings.Contains(name, "/"+item+"/") {
			return true
		}
	}
	return false
}
