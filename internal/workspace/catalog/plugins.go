package catalog

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/plugins"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/watch"
	"github.com/mcpsubagents/mcp-subagents/templates"
)

// DiscoverPlugins reads the agents of Claude Code plugins, and finds their skills. No link is followed out of a plugin.
func DiscoverPlugins(files *watch.Files, enabled []plugins.Plugin) Found {
	var found Found
	var agents []file
	for _, plugin := range enabled {
		follow := func(path string) (string, bool) {
			target, _ := FollowAll(path)
			return target, fsx.Within(plugin.Root, target)
		}
		w := walker{files: files, follow: follow, visited: map[string]bool{}, plugin: &plugin}
		agents = append(agents, w.pluginAgents()...)
		found.skills = append(found.skills, w.pluginSkills()...)
		found.Problems = append(found.Problems, w.problems...)
	}
	entries, problems := loadAll(files.Read, agents)
	found.Entries = entries
	found.Problems = append(found.Problems, problems...)
	return found
}

func (w *walker) pluginAgents() (agents []file) {
	isAgent := func(name string) bool { return strings.EqualFold(filepath.Ext(name), ".md") && !isDocument(name) }
	for _, path := range w.plugin.Agents {
		if !isAgent(filepath.Base(path)) {
			agents = append(agents, w.find(path, isAgent, false)...)
		} else if agent, ok := w.pluginFile(path); ok {
			agents = append(agents, agent)
		}
	}
	return agents
}

// pluginSkills looks only one level deep, as Claude Code does: a SKILL.md further down is an example or a test's.
func (w *walker) pluginSkills() (skills []file) {
	add := func(folder string) bool {
		skill, ok := w.pluginFile(filepath.Join(folder, "SKILL.md"))
		if ok {
			skills = append(skills, skill)
		}
		return ok
	}
	for _, folder := range w.plugin.Skills {
		if add(folder) {
			continue
		}
		entries, err := w.files.List(folder)
		if err != nil && !watch.Missing(err) {
			w.report(folder, err)
		}
		for _, entry := range entries {
			add(filepath.Join(folder, entry.Name()))
		}
	}
	if len(skills) == 0 {
		add(w.plugin.Root) // The plugin may be a single skill.
	}
	return skills
}

// pluginFile returns the file at path, if that lies in the plugin and has not been met before.
func (w *walker) pluginFile(path string) (found file, ok bool) {
	if _, err := w.files.Stat(path); err != nil {
		return file{}, false
	}
	real, ok := w.follow(path)
	if !ok || w.visited[real] {
		return file{}, false
	}
	w.visited[real] = true
	return file{path: path, real: real, plugin: w.plugin}, true
}

// pluginEntry reads a plugin's agent, gives it its full name, and fills in its placeholders.
func pluginEntry(plugin *plugins.Plugin, path string, data []byte) (Entry, error) {
	t, warnings, err := templates.ParsePluginAgent(path, data)
	if err != nil {
		return Entry{}, err
	}
	entry := Entry{Source: path, Warnings: warnings, Plugin: plugin.ID, folders: plugin.Folders(t.Prompt)}
	t.Type = strings.Join(slices.Concat([]string{plugin.Name}, subfolders(plugin, path), []string{t.Type}), ":")
	t.Prompt = plugin.Expand(t.Prompt)
	for _, rules := range [][]string{t.Tools, t.DisallowedTools} {
		for i, rule := range rules {
			rules[i] = plugin.Expand(rule)
		}
	}
	if err := t.Validate(); err != nil {
		return Entry{}, fmt.Errorf("%s: with its plugin's name, as %q: %w", path, t.Type, err)
	}
	entry.Template = t
	return entry, nil
}

// subfolders returns the folders between one of a plugin's folders of agents and the file at path.
func subfolders(plugin *plugins.Plugin, path string) []string {
	for _, folder := range plugin.Agents {
		if between, ok := fsx.Rel(folder, filepath.Dir(path)); ok && between != "" {
			return strings.Split(filepath.ToSlash(between), "/")
		}
	}
	return nil
}

// PluginFolders returns the real folders of the plugin whose agent t is, or none for any other template.
func (c *Catalog) PluginFolders(t templates.Template) []string {
	if pluginPrefix(t.Type) == "" {
		return nil
	}
	entry, _ := c.Find(t.Type) // A plugin that has been switched off since has none.
	return entry.folders
}
