package teamtools

import (
	"context"

	"github.com/mcpsubagents/mcp-subagents/internal/args"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

type stopInput struct {
	Agents []string `json:"agents" jsonschema:"Names or ids"`
	Delete bool     `json:"delete,omitempty" jsonschema:"Also remove their data, unmerged changes included"`
	inTeam
}

func (s *Set) agentStop() (tool.Tool, handler) {
	t := tool.Tool{Annotations: tool.Annotations{Title: "Stop workers", Destructive: true, Idempotent: true}}
	t.Name = "AgentStop"
	t.Description = "Stops agents at once, with the agents and processes that they started. Their work so far is kept."
	return define(s, t, args.For[stopInput](), nil, func(ctx context.Context, c team.Caller, in stopInput) (outcome, error) {
		return reported(s.Team.Stop(ctx, c, team.StopRequest{Team: in.Team, Agents: in.Agents, Delete: in.Delete}))
	})
}
