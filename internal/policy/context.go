package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Context is one worker's permissions, or the leader's. It is stored as JSON.
type Context struct {
	Mode  Mode   `json:"mode,omitempty"`
	Allow []Rule `json:"allow,omitempty"`
	Ask   []Rule `json:"ask,omitempty"`
	Deny  []Rule `json:"deny,omitempty"`
	// Patterns are in opencode's order: the last match wins, and then counts as an allow, ask or deny rule.
	Patterns []Pattern `json:"patterns,omitempty"`
	// Only comes from a template's tool list. A tool that has rules here is limited to their content, in every mode.
	Only []Rule `json:"only,omitempty"`
	// Directories are the working directories, as absolute paths.
	Directories []string `json:"directories,omitempty"`
	// ReadOnlyCommands lets a sandboxed command that would ask run unasked, with the working directories read-only.
	// It does not count in a worktree, and is not inherited.
	ReadOnlyCommands bool `json:"read_only_commands,omitempty"`
}

// Pattern is a rule with its verdict.
type Pattern struct {
	Rule    Rule    `json:"rule"`
	Verdict Verdict `json:"verdict,omitempty"`
}

// Mode says what happens to a call that no rule settles. The zero value acts as Default.
type Mode string

// The modes.
const (
	Default     Mode = "default"
	AcceptEdits Mode = "accept_edits"
	Explore     Mode = "explore"
	Bypass      Mode = "bypass"
	DontAsk     Mode = "dont_ask"
)

// ParseMode reads a mode in any letter case, under our name or Claude Code's.
func ParseMode(name string) (Mode, error) {
	modes := map[string]Mode{
		"default": Default, "acceptedits": AcceptEdits, "explore": Explore, "bypass": Bypass, "dontask": DontAsk,
		"plan": Explore, "bypasspermissions": Bypass,
	}
	letters := strings.NewReplacer("_", "", "-", "", " ", "").Replace(strings.ToLower(strings.TrimSpace(name)))
	if mode, ok := modes[letters]; ok {
		return mode, nil
	}
	return "", fmt.Errorf("unknown mode %q: use default, accept_edits, explore, bypass or dont_ask", name)
}

// Inheritance says what a worker takes from its creator.
type Inheritance struct{ OverrideMode, ExtendRules, ExtendDirectories bool }

// Inherit returns the context of a worker whose template gives own. Patterns and Only are never copied, because joining
// two such lists could widen either. They bind a worker's descendants through Guard.Chain instead.
func Inherit(creator, own Context, how Inheritance) Context {
	if !how.OverrideMode {
		own.Mode = creator.Mode
	}
	own.Mode = cmp.Or(own.Mode, Default)
	if how.ExtendRules {
		own.Allow = union(own.Allow, creator.Allow)
		own.Ask = union(own.Ask, creator.Ask)
		own.Deny = union(own.Deny, creator.Deny)
	}
	if how.ExtendDirectories {
		own.Directories = union(creator.Directories, own.Directories)
	}
	return own
}

// union returns a new list of the distinct items of both, in order.
func union[T comparable](first, second []T) []T {
	var all []T
	for _, item := range slices.Concat(first, second) {
		if !slices.Contains(all, item) {
			all = append(all, item)
		}
	}
	return all
}
