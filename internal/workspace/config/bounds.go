package config

import (
	"maps"
	"slices"
	"sync"

	"github.com/mcpsubagents/mcp-subagents/internal/llm"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/catalog"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/trust"
	"github.com/mcpsubagents/mcp-subagents/templates"
)

// UsersProvider returns the provider of the model that the user has set, whatever a workspace says, or "" if none is set.
func (c *Config) UsersProvider() string { return c.bounds.Provider }

// setBounds records what a workspace's files may choose without trust. user is all of the user's own settings.
func (c *Config) setBounds(user *layer) {
	providerFor := func(model string, aliases map[string]string) string {
		return llm.Config{Aliases: merged(user.keys.Aliases, aliases)}.ProviderFor(model)
	}
	c.bounds = trust.Bounds{
		Provider:    providerFor(c.orFirstLogin(user.model()), nil),
		Providers:   slices.AppendSeq(llm.Providers(), maps.Keys(user.keys.Providers)),
		ProviderFor: providerFor,
		Tools:       user.keys.Tools,
		Servers:     slices.Sorted(maps.Keys(user.keys.MCPServers)),
		Templates:   sync.OnceValue(c.Templates.usersByType),
	}
}

// usersByType returns the user's own templates by their [catalog.TypeKey]. The first of each type wins.
func (s TemplateSources) usersByType() map[string]templates.Template {
	byType := map[string]templates.Template{}
	for _, entry := range slices.Backward(slices.Concat(s.UserAgents, s.InNamedFolders().Entries, s.InUserFolders().Entries)) {
		byType[catalog.TypeKey(entry.Template.Type)] = entry.Template
	}
	return byType
}

// orFirstLogin returns model or, if that is "", the provider of the first login, if there is one.
func (c *Config) orFirstLogin(model string) string {
	if model == "" && len(c.Logins) > 0 {
		return c.Logins[0].Provider
	}
	return model
}

// model returns the layer's MODEL as it will be used, or "".
func (l *layer) model() string {
	name, _ := parseModel(l.values["MODEL"]) // A layer's variables have been checked, so only an unset one fails.
	return string(name)
}

// choices returns those of a workspace's settings that are held to the user's bounds.
func (l *layer) choices() trust.Settings {
	return trust.Settings{
		File: l.path, Model: l.model(), Fallbacks: l.keys.FallbackModels, Aliases: l.keys.Aliases, Tools: l.keys.Tools,
		Providers: slices.Sorted(maps.Keys(l.keys.Providers)), Servers: slices.Sorted(maps.Keys(l.keys.MCPServers)),
	}
}

// limitModels takes out of a workspace's layer the models that it may not choose, and returns those parts.
func (l *layer) limitModels(d *trust.Decision) []trust.Part {
	lost := d.LimitModels()
	if d.Settings.Model == "" {
		delete(l.values, "MODEL")
	}
	l.keys.FallbackModels = d.Settings.Fallbacks
	l.keys.Aliases = d.Settings.Aliases
	return lost
}
