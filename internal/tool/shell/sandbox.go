package shell

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/proc"
	"github.com/mcpsubagents/mcp-subagents/internal/proc/toolchain"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/shell/project"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/shell/scan"
)

// sandbox describes what one command may see and write.
type sandbox struct {
	proc.Sandbox
	readOnly bool
	guard    *policy.Guard
}

func (s *shell) newSandbox(ctx context.Context, g *policy.Guard, readsOnly bool) (*sandbox, error) {
	if err := os.MkdirAll(s.cache.Dir, 0o700); err != nil {
		return nil, fmt.Errorf("make the sandbox's build cache: %w", err)
	}
	untrusted := s.untrusted(g)
	// A command could have turned a path in one of the untrusted folders into a link to anywhere.
	isRedirected := func(path string) bool {
		_, links := fsx.Follow(path)
		return slices.ContainsFunc(links, func(link string) bool { return fsx.WithinAny(untrusted, link) })
	}
	writable := slices.DeleteFunc(slices.Clone(s.Writable), isRedirected)
	folders := slices.Concat(project.Folders(g, s.Host), project.MonorepoFolders(g),
		slices.DeleteFunc(slices.Concat(s.Readable, g.Skills), isRedirected))
	box := &sandbox{readOnly: readsOnly || explores(g), guard: g}
	box.Sandbox = proc.Sandbox{
		Writable: []string{s.cache.Dir},
		Readable: slices.Concat(folders, writable, project.RepositoryPaths(g)),
		Replaced: map[string]string{},
		Env: []string{
			"GIT_DISCOVERY_ACROSS_FILESYSTEM=1", // a mount lies between a subfolder and its repository
			"HUSKY=0",                           // its prepare script writes .git and .husky, which would fail npm install
		},
		Confined: g.Confined,
		Network:  s.Network,
		Memory:   int64(s.MemoryMB) << 20,
		Scratch:  s.scratch(),
	}
	for _, name := range g.Chain[0].Directories { // a directory that was given by a link keeps that name
		if resolved := fsx.RealPath(name); resolved != name && slices.Contains(folders, resolved) && !isRedirected(name) {
			box.Readable = append(box.Readable, name)
		}
	}
	box.Absent = absentFolders(g, box.Readable)
	if !g.Confined { // the server account's tools and downloads are not this user's to see
		personal, err := s.showToolchains(ctx, g, untrusted, folders, &box.Sandbox)
		if err != nil {
			return nil, err
		}
		folders = append(folders, personal...)
	}
	found, err := s.index.Scan(ctx, g, scan.OutermostFolders(folders))
	if err != nil {
		return nil, err
	}
	box.Hidden = slices.Concat(g.Private, s.credentials(g.Home), found.Hidden)
	box.Sockets = slices.Concat(found.Sockets, gitSockets(g, found))
	if !box.readOnly {
		box.Writable = slices.Concat(box.Writable, g.Directories(), writable)
	}
	return box, s.secrets.Apply(ctx, g, found, &box.Sandbox)
}

func explores(g *policy.Guard) bool {
	return slices.ContainsFunc(g.Chain, func(c policy.Context) bool { return c.Mode == policy.Explore })
}

// untrusted returns the folders that a command of this worker's or of another's can write.
func (s *shell) untrusted(g *policy.Guard) toolchain.Untrusted {
	folders := slices.Concat(g.Directories(), []string{g.Workspace, g.Worktrees, s.CacheDir})
	for _, path := range s.Writable {
		if !fsx.WithinAny(folders, path) {
			folders = append(folders, path)
		}
	}
	return scan.OutermostFolders(folders)
}

// absentFolders returns what must be left out even if it lies in a folder of the system's: the home directory, the
// workspace's neighbours, and other workers' files. visible lists what the user has chosen to show.
func absentFolders(g *policy.Guard, visible []string) []string {
	folders := []string{g.Home}
	if parent := filepath.Dir(g.Workspace); !g.Confined && fsx.WithinAny([]string{"/opt", "/usr/src"}, parent) {
		folders = append(folders, parent)
	}
	if g.Worktree != "" {
		folders = append(folders, g.Workspace)
	}
	folders = slices.DeleteFunc(folders, func(dir string) bool { return fsx.WithinAny(visible, dir) })
	if g.Worktree != "" && slices.Contains(visible, g.Workspace) { // the original's index and settings are not the worktree's
		folders = append(folders, filepath.Join(g.Workspace, ".git"))
	}
	return append(folders, g.Worktrees)
}

// credentials returns where well-known programs keep keys, and the sockets that act with them. They stay hidden even where
// a working directory or sandbox_readable shows the folder around them.
func (s *shell) credentials(home string) []string {
	paths := []string{"/etc/shadow", "/etc/shadow-", "/etc/ssl/private"}
	variables := []string{
		"SSH_AUTH_SOCK", "GNUPGHOME", "KUBECONFIG", "GOOGLE_APPLICATION_CREDENTIALS", "CLOUDSDK_CONFIG",
		"AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
	}
	for _, name := range variables {
		paths = append(paths, filepath.SplitList(s.Host.Getenv(name))...)
	}
	for _, name := range []string{
		".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".colima", ".lima", ".orbstack", ".password-store",
		".env", ".netrc", ".git-credentials", ".pypirc", ".pgpass", ".vault-token", ".bash_history", ".zsh_history",
		".cargo/credentials.toml", ".cargo/credentials", ".m2/settings-security.xml", ".gradle/gradle.properties",
		".gem/credentials", ".terraform.d/credentials.tfrc.json", ".cache/huggingface/token",
		".config/gcloud", ".config/gh", ".config/glab-cli", ".config/git/credentials", ".config/op", ".config/github-copilot",
		".claude.json", ".claude/.credentials.json", ".codex/auth.json", ".gemini/oauth_creds.json", ".gemini/.env",
		".local/share/opencode/auth.json", ".local/share/keyrings", "Library/Keychains",
		".mozilla", ".config/google-chrome", ".config/chromium",
	} {
		paths = append(paths, filepath.Join(home, name))
	}
	return paths
}

// gitSockets returns where git's file system monitor may listen. The scan does not enter git's directories.
func gitSockets(g *policy.Guard, found scan.Findings) []string {
	var sockets []string
	for _, dir := range slices.Concat(g.Directories(), found.Repositories) {
		if r, ok := secret.FindRepository(dir); ok {
			sockets = append(sockets, filepath.Join(r.Dir, "fsmonitor--daemon.ipc"), filepath.Join(r.Common, "fsmonitor--daemon.ipc"))
		}
	}
	return sockets
}
