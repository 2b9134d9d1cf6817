package teamtools

import (
	"context"

	"github.com/mcpsubagents/mcp-subagents/internal/args"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

func (s *Set) teamCreate() (tool.Tool, handler) {
	type input struct {
		Name        string `json:"name"`
		Description string `json:"description,omitempty" jsonschema:"Its purpose, which its later workers are told"`
	}
	t := tool.Tool{Annotations: tool.Annotations{Title: "Make a team", Idempotent: true}}
	t.Name = "TeamCreate"
	t.Description = "Makes a team, or updates its description. A team keeps its names and messages apart from others. " +
		"You need none to start a worker."
	return define(s, t, args.For[input](), nil, func(ctx context.Context, c team.Caller, in input) (outcome, error) {
		return reported(s.Team.CreateTeam(ctx, c, in.Name, in.Description))
	})
}

func (s *Set) teamDelete() (tool.Tool, handler) {
	type input struct {
		Name string `json:"name"`
	}
	t := tool.Tool{Annotations: tool.Annotations{Title: "Delete a team", Destructive: true, Idempotent: true}}
	t.Name = "TeamDelete"
	t.Description = "Stops a team's members and removes them with their data, unmerged changes included."
	return define(s, t, args.For[input](), nil, func(ctx context.Context, c team.Caller, in input) (outcome, error) {
		return reported(s.Team.DeleteTeam(ctx, c, in.Name))
	})
}
