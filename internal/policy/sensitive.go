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
	".github/agents .github/skills .github/hooks .config/opencode .config/git .config/fish .config/autostart " +
	".profile .bashrc .bash_profile .bash_login .bash_logout .bash_aliases .zshrc .zshenv .zprofile .zlogin .zlogout " +
	".envrc .env"

const (
	secretFolders = ".ssh .gnupg .aws .azure .kube"
	secretFiles   = ".envrc .netrc _netrc .pgpass .pypirc .git-credentials id_rsa id_dsa id_ecdsa id_ed25519"
	// sampleFolders hold keys that are published with the code, and that builds and tests need.
	sampleFolders = "testdata fixtures node_modules site-packages"
	systemFolders = "/usr /bin /sbin /lib /lib32 /lib64 /etc /opt /System /private/etc"
)

// Protected reports whether writing to a real path always needs an approval.
func (g *Guard) Protected(target string) bool { return g.protects(g.pathNames(target, "")) }

func (g *Guard) protects(p pathNames) bool {
	return p.within(g.compiled().protected()) || slices.ContainsFunc(p.normalized, func(name string) bool {
		name = g.trimWorkspace(name)
		return isEnvFile(path.Base(name)) || path.Ext(path.Base(name)) == ".code-workspace" || hasSegment(name, protectedNames)
	})
}

// ProtectedPaths returns the absolute paths that the sandbox keeps read-only. They need not exist.
func (g *Guard) ProtectedPaths() []string {
	dirs := g.Directories()
	paths := protectedIn(union(dirs, []string{g.Dir()}))
	for _, path := range slices.Concat(g.Protect, g.Private) {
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

// holdsSecret reports whether a file is, by its name, an .env file or a key.
func (g *Guard) holdsSecret(p pathNames) bool {
	return slices.ContainsFunc(p.normalized, func(name string) bool {
		name = g.trimWorkspace(name)
		file := path.Base(name)
		return isEnvFile(file) || listed(secretFiles, file) || hasSegment(name, secretFolders) ||
			(isKeyFile(file) && !hasSegment(name, sampleFolders))
	})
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

func isEnvFile(name string) bool {
	marksSample := func(part string) bool { return listed("example sample template dist", part) }
	isEnv := strings.HasPrefix(name, ".env.") || strings.HasSuffix(name, ".env")
	return isEnv && !slices.ContainsFunc(strings.Split(name, "."), marksSample)
}

func isKeyFile(name string) bool {
	if stem, ok := strings.CutSuffix(name, ".pem"); ok {
		return !listed("ca cacert cert chain fullchain ca-bundle ca-certificates public", stem)
	}
	return listed(".key .p12 .pfx .p8 .jks .keystore .ppk", path.Ext(name))
}

// isSystemPath reports whether a real path is part of the installed system, which every user may read. A folder that
// holds this user's files may hold the others' too, and so does not count.
func (g *Guard) isSystemPath(target string) bool {
	for dir := range strings.FieldsSeq(systemFolders) {
		if fsx.Within(dir, target) {
			return !fsx.Within(dir, g.Workspace) && !fsx.Within(dir, g.Worktree) && !fsx.Within(dir, g.Home)
		}
	}
	return false
}
