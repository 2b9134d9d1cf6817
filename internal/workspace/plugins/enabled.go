// Package plugins finds the Claude Code plugins that are installed and enabled for a workspace.
//
// [Enabled] reads Claude Code's list of installations and its settings (enabled.go), and then what each plugin's
// manifest and marketplace say of it (plugin.go). It changes none of Claude Code's files.
package plugins

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpsubagents/mcp-subagents/internal/document"
	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/watch"
)

// A FileError is a file of Claude Code's, or of a plugin, that cannot be used.
type FileError struct {
	Path  string
	Cause error
}

func (e FileError) Error() string { return fmt.Sprintf("%s: %v", e.Path, e.Cause) }

// A reader reads the plugins of one workspace.
type reader struct {
	files     *watch.Files
	claudeDir string
	workspace string

	parsed   map[string]gjson.Result // by path, since plugins share their marketplace's files
	problems []FileError
}

// Enabled returns the plugins that are on in a workspace, in the order of their ids. claudeDir is the user's ~/.claude.
// For a user without plugins it looks at one file.
func Enabled(files *watch.Files, claudeDir, workspace string) (enabled []Plugin, problems []FileError) {
	r := reader{files: files, claudeDir: claudeDir, workspace: workspace, parsed: map[string]gjson.Result{}}
	installed := r.json(claudeDir, "plugins", "installed_plugins.json").Get("plugins").Map()
	for _, id := range slices.Sorted(maps.Keys(installed)) {
		// Version 1 of the file has one installation of each plugin, and version 2 a list. Array reads both.
		installation, forProject := r.installationOf(installed[id].Array())
		on, byWorkspace := r.setting(id)
		if !installation.Exists() || !on {
			continue
		}
		plugin, ok := r.plugin(id, installation.Get("installPath").String())
		if !ok {
			continue
		}
		if !forProject { // To install a plugin for a project is to ask for it there.
			plugin.EnabledBy = byWorkspace
		}
		enabled = append(enabled, plugin)
	}
	return enabled, r.problems
}

// installationOf picks the installation for this folder, else one for its repository, else the one for every project.
func (r *reader) installationOf(all []gjson.Result) (chosen gjson.Result, forProject bool) {
	for _, each := range all {
		project := each.Get("projectPath").String()
		switch scope := each.Get("scope").String(); {
		case scope != "project" && scope != "local":
			if !chosen.Exists() {
				chosen = each
			}
		case !filepath.IsAbs(project):
		case fsx.RealPath(project) == r.workspace:
			return each, true
		case !forProject && r.sameRepository(fsx.RealPath(project)):
			chosen, forProject = each, true
		}
	}
	return chosen, forProject
}

// setting reports whether enabledPlugins has a plugin on. If it is on only by the project's word, byWorkspace is that file.
func (r *reader) setting(id string) (on bool, byWorkspace string) {
	entry := func(path string) gjson.Result { return r.json(path).Get("enabledPlugins").Get(gjson.Escape(id)) }
	if managed := entry(managedSettings()); managed.Exists() {
		return managed.Bool(), ""
	}
	byUser := entry(filepath.Join(r.claudeDir, "settings.json")).Bool()
	for _, dir := range slices.Compact([]string{r.workspace, r.top(r.workspace)}) {
		for _, name := range []string{"settings.local.json", "settings.json"} {
			path := filepath.Join(dir, ".claude", name)
			switch stated := entry(path); {
			case !stated.Exists():
			case byUser || !stated.Bool():
				return stated.Bool(), ""
			default:
				return true, path
			}
		}
	}
	return byUser, ""
}

// managedSettings returns the file in which an administrator overrules the user and the project.
func managedSettings() string {
	switch runtime.GOOS {
	case "darwin":
		return "/Library/Application Support/ClaudeCode/managed-settings.json"
	case "windows":
		return `C:\Program Files\ClaudeCode\managed-settings.json`
	}
	return "/etc/claude-code/managed-settings.json"
}

// json returns the content of a JSON file, which is empty if the file is missing or wrong.
func (r *reader) json(parts ...string) gjson.Result {
	path := filepath.Join(parts...)
	if content, known := r.parsed[path]; known {
		return content
	}
	content, err := readJSON(r.files, path)
	if err != nil && !watch.Missing(err) {
		r.problems = append(r.problems, FileError{path, err})
	}
	r.parsed[path] = content
	return content
}

func readJSON(files *watch.Files, path string) (gjson.Result, error) {
	data, err := files.Read(path)
	if err != nil {
		return gjson.Result{}, err
	}
	source, err := text.Decode(data)
	if err != nil || strings.TrimSpace(source) == "" {
		return gjson.Result{}, err
	}
	root, err := document.ParseJSON(source, document.Large())
	if err != nil {
		return gjson.Result{}, errors.New("it is not valid JSON, so what it says of plugins is ignored")
	}
	return gjson.ParseBytes(root.JSON()), nil
}

// top returns the top of the repository that holds dir. One that holds Claude Code's own folder is of dotfiles.
func (r *reader) top(dir string) string { return fsx.RepositoryTop(dir, filepath.Dir(r.claudeDir)) }

// sameRepository reports whether the workspace lies in the repository of project, or in a linked worktree of it. It goes by
// the project's record of its worktrees, because a download can bring a .git file that points anywhere.
func (r *reader) sameRepository(project string) bool {
	project, workspace := r.top(project), r.top(r.workspace)
	records := filepath.Join(project, ".git", "worktrees")
	worktrees, _ := os.ReadDir(records) // Most repositories have none.
	return project == workspace || slices.ContainsFunc(worktrees, func(worktree os.DirEntry) bool {
		record := filepath.Join(records, worktree.Name())
		link, err := os.ReadFile(filepath.Join(record, "gitdir"))
		return err == nil && fsx.RealPath(fsx.Abs(record, strings.TrimSpace(string(link)))) == filepath.Join(workspace, ".git")
	})
}
