package catalog

import (
	"path/filepath"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/templates"
)

// Permissions returns the permission context of a worker of template t that is offered tools.
func Permissions(t templates.Template, tools Toolset, creator policy.Context, workspace string) (policy.Context, error) {
	own, err := ownPermissions(t.PermissionContext, workspace)
	if err != nil {
		return policy.Context{}, err
	}
	own.Only = tools.Only
	own.ReadOnlyCommands = t.Commands == "read_only"
	own.Deny = append(own.Deny, tools.Deny...)
	t = t.WithDefaults()
	return policy.Inherit(creator, own, policy.Inheritance{
		OverrideMode:      t.OverrideLeaderMode,
		ExtendRules:       *t.ExtendLeaderPermissionRules,
		ExtendDirectories: *t.ExtendLeaderWorkingDirectories,
	}), nil
}

func ownPermissions(stated templates.PermissionContext, workspace string) (own policy.Context, err error) {
	if stated.Mode != "" {
		if own.Mode, err = policy.ParseMode(stated.Mode); err != nil {
			return own, err
		}
	}
	if own.Allow, err = policy.ParseRules(stated.Allow); err != nil {
		return own, err
	}
	if own.Ask, err = policy.ParseRules(stated.Ask); err != nil {
		return own, err
	}
	if own.Deny, err = policy.ParseRules(stated.Deny); err != nil {
		return own, err
	}
	for _, pattern := range stated.Patterns {
		var parsed policy.Pattern
		if parsed.Rule, err = policy.ParseRule(pattern.Rule); err != nil {
			return own, err
		}
		if err = parsed.Verdict.UnmarshalText([]byte(pattern.Decision)); err != nil {
			return own, err
		}
		own.Patterns = append(own.Patterns, parsed)
	}
	for _, dir := range stated.WorkingDirectories {
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(workspace, dir)
		}
		own.Directories = append(own.Directories, fsx.RealPath(dir))
	}
	return own, nil
}
