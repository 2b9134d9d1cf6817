package workspace

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/spec"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/catalog"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/instructions"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/plugins"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/trust"
)

// readCatalog sets w.Catalog from every source of templates, and w.Ignored. The workspace's own templates and tools
// lose what lacks trust.
func (w *Workspace) readCatalog() (err error) {
	cfg := w.Config
	var fromGo catalog.Found
	for _, t := range w.registry.Templates {
		if t.Type == "" {
			return errors.New("a template from Go code has no Type")
		}
		if err := t.Validate(); err != nil {
			return fmt.Errorf("template %q: %w", t.Type, err)
		}
		fromGo.Entries = append(fromGo.Entries, catalog.Entry{Template: t, Source: "Go code"})
	}

	limits := cfg.Trust.Limits(trust.GoCode{Tools: w.GoTools, Providers: slices.Collect(maps.Keys(w.registry.Models))})
	leaderCeiling, lostTools := limits.LeaderTools()
	withheld := slices.Concat(cfg.Withheld, lostTools)
	restrict := func(entry *catalog.Entry) bool {
		lost, usable := limits.Restrict(entry)
		if !usable { // A missing template matters most, and the note has room for only the first few files.
			withheld = append(lost, withheld...)
			return false
		}
		for _, part := range lost {
			entry.Warnings = append(entry.Warnings, "ignored until `mcp-subagents trust` is run in the workspace: "+part.Key)
		}
		withheld = append(withheld, lost...)
		return true
	}
	inline := catalog.Found{Entries: cfg.Templates.WorkspaceAgents, Restrict: restrict}
	inFolders := cfg.Trust.Templates()
	notes := slices.Clone(cfg.Notes)
	inFolders.Restrict = func(entry *catalog.Entry) bool {
		if w.linksToHiddenFile(entry.Source) {
			notes = append(notes, text.Line(cfg.Trust.Fence.Relative(entry.Source), 200)+
				" is left out: it is a link to a secret file, or to one that a rule keeps workers from reading.")
			return false
		}
		return restrict(entry)
	}
	var above, inPlugins catalog.Found
	if !cfg.MultiUser() { // Neither the folders above a user's workspace nor the server account's plugins are that user's.
		above = catalog.DiscoverAbove(cfg.Files, w.Dir, cfg.Home)
		var lost []trust.Part
		inPlugins, lost = w.readPlugins()
		withheld = append(withheld, lost...)
	}

	w.Catalog, err = catalog.New(catalog.Options{
		Sources: []catalog.Found{
			fromGo,
			inline,
			{Entries: cfg.Templates.UserAgents},
			cfg.Templates.InNamedFolders(),
			inFolders,
			above,
			cfg.Templates.InUserFolders(),
			inPlugins,
		},
		Home: cfg.Home, ClaudeDir: cfg.ClaudeDir(), Files: cfg.Files,
		Toolbox:     catalog.Toolbox{GoTools: w.GoTools, Servers: slices.Sorted(maps.Keys(cfg.MCPServers))},
		LeaderTools: cfg.Tools, LeaderCeiling: leaderCeiling, UsersCeiling: limits.Ceiling(),
		WebSearch: cfg.WebSearch.Engine != "", CheckModel: w.checkModel,
	})
	w.Ignored = cfg.Trust.Notes(withheld)
	for _, note := range notes {
		w.Ignored = append(w.Ignored, remedy.Problem{Cause: note})
	}
	return err
}

// linksToHiddenFile reports whether a link leads from path to a file of the repository that workers must not read.
// A link to another kind of file does not count, because it is followed only once a person has approved it.
func (w *Workspace) linksToHiddenFile(path string) bool {
	target := fsx.RealPath(path)
	if target == path || !strings.EqualFold(filepath.Ext(path), filepath.Ext(target)) {
		return false
	}
	guard := w.Guard(spec.Spec{Permissions: []policy.Context{w.Config.Permissions}}, "")
	return instructions.NewReader(guard, instructions.Trust{}).Hides(target)
}

// readPlugins returns what the enabled Claude Code plugins supply, and the settings that enable one in vain, for lack of trust.
func (w *Workspace) readPlugins() (found catalog.Found, withheld []trust.Part) {
	enabled, problems := plugins.Enabled(w.Config.Files, w.Config.ClaudeDir(), w.Dir)
	var allowed []plugins.Plugin
	for _, plugin := range enabled {
		if plugin.EnabledBy == "" || w.Config.Trust.IDEApproved {
			allowed = append(allowed, plugin)
		} else {
			withheld = append(withheld, trust.Part{File: plugin.EnabledBy, Key: plugin.Key()})
		}
	}
	found = catalog.DiscoverPlugins(w.Config.Files, allowed)
	found.Restrict = narrowPluginAgent
	for _, problem := range problems {
		found.Problems = append(found.Problems, catalog.Problem{Source: problem.Path, Message: problem.Error()})
	}
	return found, withheld
}

// narrowPluginAgent takes out of a plugin's agent all that would widen a worker. A plugin updates itself, and no one
// reviews the new version, so no trust gives that back.
func narrowPluginAgent(entry *catalog.Entry) bool {
	var lost []trust.Part
	entry.Template, lost = trust.Narrow(entry.Template, entry.Source)
	for _, part := range lost {
		entry.Warnings = append(entry.Warnings, "ignored in a plugin's agent, unless you copy the file to ~/.claude/agents: "+part.Key)
	}
	return true
}
