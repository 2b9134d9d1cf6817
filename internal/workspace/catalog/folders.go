package catalog

import (
	"path/filepath"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/watch"
)

const sharedSkills = ".agents/skills"

// WorkspaceFolders returns where the tools keep a project's agent files, in order of precedence, and then the
// folder of skills that they share.
func WorkspaceFolders(workspace string) []string {
	return under(workspace, ".mcp-subagents/agents", ".agentix/agents", ".claude/agents", ".cursor/agents",
		".github/agents", ".gemini/agents", ".opencode/agent", ".opencode/agents", ".codex/agents", sharedSkills)
}

// UserFolders returns where the same tools keep a user's own. ours is this program's configuration directory, and
// xdgConfig the one that opencode uses on every platform.
func UserFolders(home, ours, xdgConfig string) []string {
	folders := under(ours, "agents")
	folders = append(folders, under(home, ".mcp-subagents/agents", ".agentix/agents", ".claude/agents", ".cursor/agents",
		".copilot/agents", ".github/agents", ".gemini/agents")...)
	folders = append(folders, under(xdgConfig, "opencode/agent", "opencode/agents")...)
	return append(folders, under(home, ".opencode/agent", ".opencode/agents", ".codex/agents", sharedSkills)...)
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

// DiscoverAbove finds the skills of the folders above a workspace, up to its repository's top, the nearest first.
// A link is followed only within the repository, to a folder or to Markdown. A worker may read its skills' folders, so no
// link may make a skill of a folder that holds the workspace.
func DiscoverAbove(files *watch.Files, workspace, home string) Found {
	top := fsx.RepositoryTop(workspace, home)
	var folders []string
	for dir := workspace; dir != top; {
		dir = filepath.Dir(dir)
		folders = append(folders, under(dir, ".claude/skills", sharedSkills)...)
	}
	follow := func(path string) (string, bool) {
		target, _ := FollowAll(path)
		sameKind := !isSkill(filepath.Base(path)) || strings.EqualFold(filepath.Ext(target), ".md")
		folder := target
		if isSkill(filepath.Base(target)) {
			folder = filepath.Dir(target)
		}
		return target, fsx.Within(top, target) && sameKind && !fsx.Within(folder, workspace)
	}
	return Discover(files, follow, nil, folders)
}
