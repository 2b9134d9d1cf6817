package plugins

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

const dataPlaceholder = "${CLAUDE_PLUGIN_DATA}"

var notInFolderName = text.Regexp(`[^a-zA-Z0-9_-]`)

// A Plugin is one that is installed and enabled.
type Plugin struct {
	ID   string // NAME@MARKETPLACE
	Name string // what the names of its agents and skills start with
	Root string // the real path of its folder
	// Agents are files, and folders of them. Each of Skills is a skill's folder, or a folder of those. They need not exist.
	Agents, Skills []string
	// EnabledBy is the workspace's settings file, if the plugin is on by that file's word alone. It then needs trust.
	EnabledBy string

	data         string // the folder that outlasts its updates
	placeholders *strings.Replacer
}

// Key names the setting that switches the plugin on.
func (p Plugin) Key() string { return "enabledPlugins." + p.ID }

// Expand fills in ${CLAUDE_PLUGIN_ROOT}, ${CLAUDE_PLUGIN_DATA} and ${user_config.KEY}.
func (p Plugin) Expand(content string) string { return p.placeholders.Replace(content) }

// Folders returns the real folders that a worker needs in order to follow content, a text of the plugin's before Expand.
// The data folder can hold what the plugin has gathered in other projects, so it is there only if content names it.
func (p Plugin) Folders(content string) []string {
	if strings.Contains(content, dataPlaceholder) {
		return []string{p.Root, p.data}
	}
	return []string{p.Root}
}

// plugin reads the plugin that is installed at path. ok is false if it is not there.
func (r *reader) plugin(id, path string) (p Plugin, ok bool) {
	if _, err := r.files.Stat(path); err != nil || !filepath.IsAbs(path) {
		cause := fmt.Errorf("the plugin %s is not there; install it again with `claude plugin install`", text.Line(id, 200))
		r.problems = append(r.problems, FileError{path, cause})
		return Plugin{}, false
	}
	name, marketplace, _ := strings.Cut(id, "@")
	p = Plugin{ID: id, Root: fsx.RealPath(path)}
	manifest := r.json(p.Root, ".claude-plugin", "plugin.json")
	listing := r.listing(marketplace, name)
	p.Name = cmp.Or(manifest.Get("name").String(), name)
	p.data = fsx.RealPath(filepath.Join(r.claudeDir, "plugins", "data", notInFolderName().ReplaceAllString(id, "-")))
	p.placeholders = strings.NewReplacer(append(r.options(id, manifest), "${CLAUDE_PLUGIN_ROOT}", p.Root, dataPlaceholder, p.data)...)

	if p.Agents = r.paths(p.Root, manifest.Get("agents"), listing.Get("agents")); len(p.Agents) == 0 {
		p.Agents = []string{filepath.Join(p.Root, "agents")}
	}
	p.Skills = r.paths(p.Root, manifest.Get("skills"), listing.Get("skills"))
	// Plugins whose source is the whole marketplace share its skills folder, and each lists its own part of that.
	source := listing.Get("source").String()
	if sharesFolder := source != "" && filepath.Clean(source) == "."; !sharesFolder || len(p.Skills) == 0 {
		p.Skills = append(p.Skills, filepath.Join(p.Root, "skills"))
	}
	return p, true
}

// listing returns a plugin's entry in its marketplace, which can name its agents and skills as a manifest does.
func (r *reader) listing(marketplace, name string) gjson.Result {
	known := r.json(r.claudeDir, "plugins", "known_marketplaces.json")
	location := known.Get(gjson.Escape(marketplace)).Get("installLocation").String()
	if !filepath.IsAbs(location) {
		return gjson.Result{}
	}
	if info, err := r.files.Stat(location); err == nil && info.IsDir() {
		location = filepath.Join(location, ".claude-plugin", "marketplace.json")
	}
	entries := r.json(location).Get("plugins").Array()
	if i := slices.IndexFunc(entries, func(entry gjson.Result) bool { return entry.Get("name").String() == name }); i >= 0 {
		return entries[i]
	}
	return gjson.Result{}
}

// options returns each ${user_config.KEY} followed by its value. Only the user's own settings give values, and a
// sensitive one is never filled in.
func (r *reader) options(id string, manifest gjson.Result) (pairs []string) {
	saved := r.json(r.claudeDir, "settings.json").Get("pluginConfigs").Get(gjson.Escape(id)).Get("options").Map()
	for key, option := range manifest.Get("userConfig").Map() {
		value, isSaved := saved[key]
		if !isSaved {
			value = option.Get("default")
		}
		if value.Exists() && !option.Get("sensitive").Bool() {
			pairs = append(pairs, "${user_config."+key+"}", value.String())
		}
	}
	return pairs
}

// paths returns the paths in some fields, each of which holds one or a list. It leaves out those that leave root.
func (r *reader) paths(root string, fields ...gjson.Result) (paths []string) {
	for _, field := range fields {
		for _, each := range field.Array() {
			if path := filepath.FromSlash(each.String()); filepath.IsLocal(path) {
				paths = append(paths, filepath.Join(root, path))
				continue
			}
			cause := errors.New(text.Line(each.Raw, 200) + " is not a path within the plugin, such as ./agents/reviewer.md")
			r.problems = append(r.problems, FileError{root, cause})
		}
	}
	return paths
}
