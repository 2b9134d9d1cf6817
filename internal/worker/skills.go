package worker

import (
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/skills"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/spec"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace"
)

// skillsPrompt returns the part of a system prompt that holds a worker's preloaded skills and lists its others, or "".
func skillsPrompt(ws *workspace.Workspace, a *db.Agent, s spec.Spec, tools *toolset) string {
	preloads := ws.Catalog.PreloadsSkills(s.Template)
	if !preloads && !tools.has("Skill") {
		return ""
	}
	var loaded string
	list := skills.Readable(ws.Catalog.Skills(s.Template), tools.guard)
	if preloads {
		loaded, list = skills.Preload(list, tools.guard, a.Session)
	}
	if !tools.has("Skill") {
		return loaded
	}
	return strings.TrimSpace(loaded + "\n\n" + skills.Prompt(list))
}

// skillFolders returns the folders of a worker's plugin and of its skills, which it may read wherever they lie.
func skillFolders(ws *workspace.Workspace, s spec.Spec) []string {
	folders := slices.Clone(ws.Catalog.PluginFolders(s.Template))
	if slices.Contains(s.Tools.Names, "Skill") || ws.Catalog.PreloadsSkills(s.Template) {
		for _, skill := range ws.Catalog.Skills(s.Template) {
			folders = append(folders, skill.Folders...)
		}
	}
	slices.Sort(folders)
	return slices.Compact(folders)
}

// withProjectDir fills in ${CLAUDE_PROJECT_DIR} in the prompt of a plugin's agent. Any other template's prompt is literal.
func withProjectDir(ws *workspace.Workspace, s spec.Spec, prompt, dir string) string {
	if len(ws.Catalog.PluginFolders(s.Template)) == 0 {
		return prompt
	}
	return skills.InProject(prompt, dir)
}
