package workspace

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/catalog"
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
			entry.Warnings = append(entry.Warnings, part.Key+" is ignored until `mcp-subagents trust` is run in the workspace")
		}
		withheld = append(withheld, lost...)
		return true
	}
	inline := catalog.Found{Entries: cfg.Templates.WorkspaceAgents, Restrict: restrict}
	inFolders := cfg.Trust.Templates()
	inFolders.Restrict = restrict

	w.Catalog, err = catalog.New(catalog.Options{
		Sources: []catalog.Found{
			fromGo,
			inline,
			{Entries: cfg.Templates.UserAgents},
			cfg.Templates.InNamedFolders(),
			inFolders,
			cfg.Templates.InUserFolders(),
		},
		Workspace: w.Dir, Home: cfg.Home, Files: cfg.Files, Follow: cfg.Trust.Fence.Follow,
		Toolbox:     catalog.Toolbox{GoTools: w.GoTools, Servers: slices.Sorted(maps.Keys(cfg.MCPServers))},
		LeaderTools: cfg.Tools, LeaderCeiling: leaderCeiling, UsersCeiling: limits.Ceiling(),
		WebSearch: cfg.WebSearch.Engine != "", CheckModel: w.Models.Check,
	})
	w.Ignored = cfg.Trust.Notes(withheld)
	for _, note := range cfg.Notes {
		w.Ignored = append(w.Ignored, remedy.Problem{Cause: note})
	}
	return err
}
