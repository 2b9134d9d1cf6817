package team

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/llm"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/spec"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace"
)

// lacksTrust reports whether the caller is a worker that follows an untrusted template's prompt, or is below one. It
// has no more choice than that template, so what it creates keeps to the user's provider and tools, and out of their memory.
func lacksTrust(c Caller, ws *workspace.Workspace) bool {
	return c.Worker != nil && c.Worker.Spec.Untrusted && !ws.Config.Trust.Trusted
}

// whyUntrusted tells a caller that lacks trust the reason.
const whyUntrusted = "your template or that of a worker above you comes from a workspace that is not trusted"

// checkProvider returns an error if the caller lacks trust, and the model is neither of the user's own provider nor of
// one that the caller itself was given.
func checkProvider(c Caller, ws *workspace.Workspace, model string) error {
	provider := llm.ProviderOf(model)
	sameProvider := func(own string) bool { return llm.ProviderOf(own) == provider }
	if !lacksTrust(c, ws) || provider == ws.Config.UsersProvider() || slices.ContainsFunc(c.Worker.Spec.Models, sameProvider) {
		return nil
	}
	return fmt.Errorf("your workers cannot use the provider %s, because %s; choose a model of your own provider", provider, whyUntrusted)
}

// limitTools takes from a new worker, if the caller lacks trust, the tools that the user's own list leaves out and the
// user's memory. It returns a note if there were any.
func limitTools(sp *spec.Spec, c Caller, ws *workspace.Workspace) (notes []string) {
	if !lacksTrust(c, ws) {
		return nil
	}
	offered := func() []string {
		return slices.Concat(sp.Tools.Names, sp.Tools.Shared, slices.Sorted(maps.Keys(sp.Template.MCPServers)))
	}
	before := offered()
	sp.Tools = ws.Catalog.UsersCeiling().Limit(sp.Tools)
	sp.Template.MCPServers = nil
	if sp.Template.Memory == "user" {
		sp.Template.Memory = ""
		sp.Tools.Names = slices.DeleteFunc(sp.Tools.Names, func(name string) bool { return name == "Memory" })
	}
	after := offered()
	if lost := slices.DeleteFunc(before, func(name string) bool { return slices.Contains(after, name) }); len(lost) > 0 {
		notes = append(notes, fmt.Sprintf("The worker runs without %s, because %s.", strings.Join(lost, ", "), whyUntrusted))
	}
	return notes
}
