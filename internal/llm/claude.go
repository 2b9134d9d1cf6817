package llm

import (
	"cmp"
	"strings"
)

// claudeProvider is the provider on which Claude Code's short names for models need no alias.
const claudeProvider = "anthropic"

// claudeFamily returns the family that one of Claude Code's short names means, or "". A model has one window here, so
// the [1m] by which Claude Code asks for a larger one says nothing.
func claudeFamily(name string) string {
	switch name = strings.TrimSuffix(normalizeName(name), "[1m]"); name {
	case "haiku", "sonnet", "opus":
		return name
	case "opusplan": // It is Opus only in Claude Code's plan mode.
		return "sonnet"
	}
	return ""
}

// unalias returns what a name stands for among normalized aliases, or else the name. An alias for a family of Claude
// also holds for that family's other short names.
func unalias(aliases map[string]string, name string) string {
	if family := claudeFamily(name); family != "" {
		return cmp.Or(aliases[normalizeName(name)], aliases[family], name)
	}
	return cmp.Or(aliases[normalizeName(name)], name)
}

// Qualify returns what a model's name means to a creator that runs on the model creator. That is the name itself, unless
// it is no alias and is inherit, or is one of Claude Code's short names and the creator is on Anthropic or Claude Code.
func (r *Registry) Qualify(name, creator string) string {
	if _, _, err := r.find(name); err == nil || unalias(r.aliases, name) != name {
		return name
	}
	provider := ProviderOf(unalias(r.aliases, creator))
	onAnthropic := provider == claudeProvider || provider == claudeCode
	switch normal := normalizeName(name); {
	case creator != "" && (normal == "inherit" || (onAnthropic && normal == "default")):
		return creator
	case onAnthropic && claudeFamily(name) != "":
		return provider + "/" + claudeFamily(name)
	}
	return name
}
