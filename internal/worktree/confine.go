package worktree

import (
	"io"
	"os"
	"path/filepath"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/proc"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/disk"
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
	return git.New(m.host, dir, &proc.Sandbox{Confined: true, Readable: []string{r.workspace()}, Scratch: filepath.Join(m.root, "sandbox")})
}

// readFile returns a file that git would read for the repository. Like git, it takes an unreadable one as empty.
func (r repository) readFile(path string) []byte {
	open := os.OpenFile
	if r.Confined {
		root, err := os.OpenRoot(r.workspace())
		if err != nil {
			return nil
		}
		defer root.Close()
		open = root.OpenFile
		path, _ = fsx.Rel(r.workspace(), filepath.Clean(path)) // A path outside becomes "", which opens nothing.
	}
	f, err := open(path, disk.ReadNonblocking, 0)
	if err != nil {
		return nil
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	data, _ := io.ReadAll(f)
	return data
}
