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

// readCatalog sets w.Catalog from every source of templates, and w.Ignored. Without trust, the workspace's own
// templates are narrowed.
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

	withheld := slices.Clone(cfg.Withheld)
	narrow := func(entry *catalog.Entry) {
		var lost []trust.Part
		entry.Template, lost = trust.Narrow(entry.Template, entry.Source)
		for _, part := range lost {
			entry.Warnings = append(entry.Warnings, part.Key+" is ignored until `mcp-subagents trust` is run in the workspace")
		}
		withheld = append(withheld, lost...)
	}
	inline := catalog.Found{Entries: cfg.Templates.WorkspaceAgents}
	inFolders := cfg.Trust.Templates()
	if !cfg.Trust.Trusted {
		inline.Restrict = narrow
		inFolders.Restrict = narrow
	}

	w.Catalog, err = catalog.New(catalog.Options{
		Sources: []catalog.Found{
			fromGo,
			inline,
			{Entries: cfg.Templates.UserAgents},
			catalog.Discover(cfg.Files, catalog.FollowAll, cfg.Templates.NamedFolders, nil),
			inFolders,
			catalog.Discover(cfg.Files, catalog.FollowAll, nil, cfg.Templates.UserFolders),
		},
		Workspace: w.Dir, Home: cfg.Home, Files: cfg.Files, Follow: cfg.Trust.Fence.Follow,
		LeaderTools: cfg.Tools, GoTools: w.GoTools, Servers: slices.Sorted(maps.Keys(cfg.MCPServers)),
		WebSearch: cfg.WebSearch.Engine != "", CheckModel: w.Models.Check,
	})
	w.Ignored = cfg.Trust.Notes(withheld)
	for _, note := range cfg.Notes {
		w.Ignored = append(w.Ignored, remedy.Problem{Cause: note})
	}
	return err
}
