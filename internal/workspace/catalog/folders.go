package catalog

import "path/filepath"

// WorkspaceFolders returns where the tools keep a project's agent files, in order of precedence.
func WorkspaceFolders(workspace string) []string {
	return under(workspace, ".mcp-subagents/agents", ".agentix/agents", ".claude/agents", ".cursor/agents",
		".github/agents", ".gemini/agents", ".opencode/agent", ".opencode/agents", ".codex/agents")
}

// UserFolders returns where the same tools keep a user's own. ours is this program's configuration directory, and
// xdgConfig the one that opencode uses on every platform.
func UserFolders(home, ours, xdgConfig string) []string {
	folders := under(ours, "agents")
	folders = append(folders, under(home, ".mcp-subagents/agents", ".agentix/agents", ".claude/agents", ".cursor/agents",
		".copilot/agents", ".github/agents", ".gemini/agents")...)
	folders = append(folders, under(xdgConfig, "opencode/agent", "opencode/agents")...)
	return append(folders, under(home, ".opencode/agent", ".opencode/agents", ".codex/agents")...)
}

func under(root string, paths ...string) []string {
	folders := make([]string, len(paths))
	for i, path := range paths {
		folders[i] = filepath.Join(root, filepath.FromSlash(path))
	}
	return folders
}

// SkillsBeside returns the folder of skills that belongs to a folder of templates.
func SkillsBeside(folder string) string { return filepath.Join(filepath.Dir(folder), "skills") }
