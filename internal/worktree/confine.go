package worktree

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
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

// writable lets a confined git write in folders of the server's.
func (g git) writable(dirs ...string) git {
	if g.sandbox != nil {
		wider := *g.sandbox
		wider.Writable = slices.Concat(wider.Writable, dirs)
		g.sandbox = &wider
	}
	return g
}

// readNonblocking opens a file for reading, without waiting if it is a named pipe.
const readNonblocking = os.O_RDONLY | syscall.O_NONBLOCK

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
	f, err := open(path, readNonblocking, 0)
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
