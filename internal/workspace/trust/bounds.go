package trust

import (
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/workspace/catalog"
	"github.com/mcpsubagents/mcp-subagents/templates"
)

// Bounds is the user's own settings, within which a workspace's files may choose without trust.
type Bounds struct {
	Provider  string   // that of the user's model, or "" if none is set
	Providers []string // all that exist, whether they are set up or not
	// ProviderFor returns the provider that a model's name leads to, with these aliases laid over the user's.
	ProviderFor func(model string, aliases map[string]string) string
	Tools       []string // the user's list
	Servers     []string // the aliases of the user's MCP servers
	// Templates returns the user's own templates, by their [catalog.TypeKey].
	Templates func() map[string]templates.Template
}

// Settings is the part of a workspace's configuration file that is compared with the [Bounds].
type Settings struct {
	File      string
	Model     string
	Fallbacks []string
	Aliases   map[string]string
	Tools     []string
	// Providers and Servers name those that the file defines, which exist only with trust.
	Providers, Servers []string
}

// GoCode is what a Go program adds to the user's settings.
type GoCode struct{ Tools, Providers []string }

// Limits holds what one workspace's files choose to the user's bounds, except where a person has approved more.
type Limits struct {
	decision *Decision
	bounds   Bounds
	toolbox  catalog.Toolbox
	ceiling  *catalog.Ceiling
	defined  []string // the providers that exist only because the trusted workspace defines them
}

// Limits returns the limits on the workspace's choices.
func (d *Decision) Limits(code GoCode) *Limits {
	bounds := d.request.Bounds
	bounds.Providers = slices.Concat(bounds.Providers, code.Providers)
	var defined, servers []string
	if d.Trusted { // A person has approved these providers and servers, so naming them needs no more trust.
		defined = filter(d.Settings.Providers, func(name string) bool { return !hasName(bounds.Providers, name) })
		servers = d.Settings.Servers
	}
	toolbox := catalog.Toolbox{GoTools: code.Tools, Servers: slices.Concat(bounds.Servers, servers)}
	ceiling := catalog.NewCeiling(toolbox, bounds.Tools, servers)
	return &Limits{decision: d, bounds: bounds, toolbox: toolbox, ceiling: ceiling, defined: defined}
}

// Ceiling returns the most tools that the workspace's files may offer without trust.
func (l *Limits) Ceiling() *catalog.Ceiling { return l.ceiling }

// isOwn reports whether a model is one of the user's own provider, or of one that the trusted workspace defines.
func (l *Limits) isOwn(model string) bool {
	provider := l.bounds.ProviderFor(model, l.decision.Settings.Aliases)
	return provider != "" && (provider == l.bounds.Provider || hasName(l.defined, provider))
}

// isElsewhere reports whether a model is one of another provider that exists. A name that leads nowhere, as sonnet
// does without an alias, is neither that nor the user's own.
func (l *Limits) isElsewhere(model string) bool {
	return l.isOtherProvider(l.bounds.ProviderFor(model, l.decision.Settings.Aliases))
}

func (l *Limits) isOtherProvider(name string) bool {
	return name != l.bounds.Provider && hasName(l.bounds.Providers, name)
}

func hasName(names []string, name string) bool {
	return slices.ContainsFunc(names, func(each string) bool { return strings.EqualFold(strings.TrimSpace(each), name) })
}
