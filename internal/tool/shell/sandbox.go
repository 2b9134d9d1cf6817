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
)

// sandbox describes what one command may see and write.
type sandbox struct {
	proc.Sandbox
	readOnly bool
	remedy   string // what the model can do about a refusal
}

func (s *shell) newSandbox(ctx context.Context, g *policy.Guard, readsOnly bool) (*sandbox, error) {
	if err := os.MkdirAll(s.buildCache(), 0o700); err != nil {
		return nil, fmt.Errorf("make the sandbox's build cache: %w", err)
	}
	visible := g.Directories()
	if g.Worktree != "" && !g.Confined { // the original can be read too, so its secret files must be hidden
		visible = append(visible, g.Workspace)
	}
	found, err := s.index.scan(ctx, g, visible)
	if err != nil {
		return nil, err
	}
	explores := slices.ContainsFunc(g.Chain, func(c policy.Context) bool { return c.Mode == policy.Explore })
	box := &sandbox{readOnly: readsOnly || explores}
	box.Sandbox = proc.Sandbox{
		Writable: []string{s.buildCache()},
		Readable: slices.Concat(g.Directories(), s.readable(g)),
		Hidden:   slices.Concat(g.Private, s.credentials(g.Home), found.hidden),
		Confined: g.Confined,
		Network:  s.Network,
		Scratch:  filepath.Join(s.CacheDir, "sandbox"),
	}
	if !box.readOnly {
		box.Writable = slices.Concat(box.Writable, g.Directories(), s.Writable)
		box.Protected = s.protectedPaths(g, found)
	}
	switch {
	case explores:
		box.remedy = "In mode explore you can only read."
	case g.SandboxRequired || g.Confined:
		box.remedy = "It is required here, so unsandboxed cannot lift it: do without, or report what you need."
	default:
		box.remedy = "If the task needs that, run the command again with unsandboxed: true, which asks for approval."
	}
	return box, nil
}

// readable returns what a command needs to see besides its directories. Nothing that a command could have turned into
// a link is among it.
func (s *shell) readable(g *policy.Guard) []string {
	if g.Confined {
		if repository := filepath.Join(g.Workspace, ".git"); g.Worktree != "" && fsx.RealPath(repository) == repository {
			return []string{repository}
		}
		return nil
	}
	own := slices.Concat(g.Directories(), s.Writable, []string{g.Workspace})
	tools := slices.Concat(filepath.SplitList(s.Host.Getenv("PATH")), []string{g.Home, s.userModules(g.Home)}, g.Skills)
	return append(slices.DeleteFunc(tools, func(path string) bool {
		path = filepath.Clean(path)
		return path == "/tmp" || slices.ContainsFunc(own, func(dir string) bool { return fsx.Within(dir, path) })
	}), g.Workspace)
}

// credentials returns where well-known programs keep keys, and the sockets that act with them.
func (s *shell) credentials(home string) []string {
	paths := []string{"/etc/shadow", "/etc/ssl/private"}
	variables := []string{"SSH_AUTH_SOCK", "GNUPGHOME", "KUBECONFIG", "GOOGLE_APPLICATION_CREDENTIALS", "AWS_SHARED_CREDENTIALS_FILE"}
	for _, name := range variables {
		paths = append(paths, filepath.SplitList(s.Host.Getenv(name))...)
	}
	for _, name := range []string{
		".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".colima", ".lima", ".orbstack", ".password-store",
		".env", ".netrc", ".git-credentials", ".npmrc", ".pypirc", ".pgpass", ".vault-token", ".bash_history", ".zsh_history",
		".cargo/credentials.toml", ".gem/credentials", ".terraform.d/credentials.tfrc.json", ".cache/huggingface/token",
		".config/gcloud", ".config/gh", ".config/glab-cli", ".config/git/credentials", ".config/op", ".config/github-copilot",
		".claude.json", ".claude/.credentials.json", ".codex/auth.json", ".gemini/oauth_creds.json", ".gemini/.env",
		".local/share/opencode/auth.json", ".local/share/keyrings", "Library/Keychains",
		".mozilla", ".config/google-chrome", ".config/chromium",
	} {
		paths = append(paths, filepath.Join(home, name))
	}
	return paths
}
