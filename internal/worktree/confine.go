package worktree

import (
	"path/filepath"

	"github.com/mcpsubagents/mcp-subagents/internal/proc"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/git"
)

// Confined returns a manager that, if on is set, reads nothing outside a workspace on its behalf. A worktree that it
// registers stays confined in every process.
//
// A worker can leave anything in its workspace, at any time, and git follows links, .git files, alternates and settings
// wherever they lead. So nothing is checked beforehand. Git runs in a sandbox that has only the workspace and the
// folders that the server keeps for it, and the server opens the user's files through an os.Root.
func (m *Manager) Confined(on bool) *Manager {
	confined := *m
	confined.confined = m.confined || on
	return &confined
}

// gitFor returns a git that runs in dir with the user's settings, and in a sandbox if r is confined.
func (m *Manager) gitFor(r repository, dir string) git.Git {
	if !r.Confined {
		return git.New(m.host, dir, nil)
	}
	return git.New(m.host, dir, &proc.Sandbox{Confined: true, Readable: []string{r.Workspace()}, Scratch: filepath.Join(m.root, "sandbox")})
}
