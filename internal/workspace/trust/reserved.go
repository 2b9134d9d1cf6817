package trust

import (
	"slices"

	"github.com/mcpsubagents/mcp-subagents/internal/workspace/catalog"
	"github.com/mcpsubagents/mcp-subagents/templates"
)

// isReserved reports whether t would take the name of a built-in template, or that of one of the user's without keeping
// its restrictions. The leader picks a template by its name, and relies on what that one cannot do.
func (l *Limits) isReserved(t templates.Template) bool {
	key := catalog.TypeKey(t.Type)
	if slices.Contains(catalog.BuiltInTypes(), key) {
		return true
	}
	users, taken := l.bounds.Templates()[key]
	if !taken {
		return false
	}
	if l.isElsewhere(catalog.ModelOf(users)) { // Its work is meant for that provider, which may be a local one.
		return true
	}
	narrowed, _ := Narrow(t, "")
	return !l.keepsTools(narrowed, users) || !keepsPermissions(narrowed, users)
}

// keepsTools reports whether t's lists offer no tool that those of users leave out.
func (l *Limits) keepsTools(t, users templates.Template) bool {
	if !containsAll(t.DisallowedTools, users.DisallowedTools) {
		return false
	}
	if len(users.Tools) == 0 {
		return true
	}
	return len(t.Tools) > 0 && !catalog.NewCeiling(l.toolbox, users.Tools, nil).Exceeds(t.Tools)
}

// keepsPermissions reports whether the narrowed template t has all of the rules, mode and isolation that restrict users.
func keepsPermissions(t, users templates.Template) bool {
	users = users.WithDefaults()
	if users.Check != "" || !*users.ExtendLeaderPermissionRules || !*users.ExtendLeaderWorkingDirectories {
		return false // A narrowed template can have none of these.
	}
	if users.OverrideLeaderMode && !t.OverrideLeaderMode { // The only mode that t can pin is explore, the strictest.
		return false
	}
	if users.Isolation == "worktree" && t.Isolation != "worktree" {
		return false
	}
	has, wanted := t.PermissionContext, users.PermissionContext
	// The last pattern that matches wins, so more patterns could restrict less.
	samePatterns := len(wanted.Patterns) == 0 || slices.Equal(has.Patterns, wanted.Patterns)
	return samePatterns && containsAll(has.Ask, wanted.Ask) && containsAll(has.Deny, wanted.Deny)
}

func containsAll(list, wanted []string) bool {
	return !slices.ContainsFunc(wanted, func(each string) bool { return !slices.Contains(list, each) })
}
