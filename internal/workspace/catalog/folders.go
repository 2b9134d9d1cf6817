package catalog

import (
	"path/filepath"
)

// A Folder is a place to look for templates, with skills beside it.
type Folder struct {
	Path     string
	Required bool // a person named it, so it is a problem if it is missing
}

// Named returns the folders at paths that a person gave.
func Named(paths []string) []Folder {
	folders := make([]Folder, len(paths))
	for i, path := range paths {
		folders[i] = Folder{Path: path, Required: true}
	}
	return folders
}

// WorkspaceFolders returns where the tools keep a project's agent files, in order of precedence.
func WorkspaceFolders(workspace string) []Folder {
	return under(workspace, ".mcp-subagents/agents", ".agentix/agents", ".claude/agents", ".cursor/agents",
		".github/agents", ".gemini/agents", ".opencode/agent", ".opencode/agents", ".codex/agents")
}

// UserFolders returns where the same tools keep a user's own. ours is this program's configuration directory, and
// xdgConfig the one that opencode uses on every platform.
func UserFolders(home, ours, xdgConfig string) []Folder {
	folders := under(ours, "agents")
	folders = append(folders, under(home, ".mcp-subagents/agents", ".agentix/agents", ".claude/agents", ".cursor/agents",
		".copilot/agents", ".github/agents", ".gemini/agents")...)
	folders = append(folders, under(xdgConfig, "opencode/agent", "opencode/agents")...)
	return append(folders, under(home, ".opencode/agent", ".opencode/agents", ".codex/agents")...)
}

func under(root string, paths ...string) []Folder {
	folders := make([]Folder, len(paths))
	for i, path := range paths {
		folders[i].Path = filepath.Join(root, filepath.FromSlash(path))
	}
	return folders
}

func (f Folder) skills() string {
	return filepath.Join(filepath.Dir(f.Path), "skills")
}
