package teamtools

import (
	"context"

	"github.com/mcpsubagents/mcp-subagents/internal/args"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

type listInput struct {
	Offset int `json:"offset,omitempty" jsonschema:"The last page's next_offset"`
	inTeam
}

func (s *Set) agentList() (tool.Tool, handler) {
	t := tool.Tool{Annotations: tool.Annotations{Title: "List workers", ReadOnly: true, Idempotent: true}}
	t.Name = "AgentList"
	t.Description = "Lists the team's agents, newest first, with status and cost but no responses. Also finds the work of earlier chats."
	return define(s, t, args.For[listInput](), nil, func(ctx context.Context, c team.Caller, in listInput) (outcome, error) {
		return reported(s.Team.List(ctx, c, in.Team, in.Offset))
	})
}
