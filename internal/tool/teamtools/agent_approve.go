package teamtools

import (
	"context"

	"github.com/mcpsubagents/mcp-subagents/internal/args"
	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

type approveInput struct {
	ID          string  `json:"id"`
	Decision    string  `json:"decision" enum:"allow,always,deny" jsonschema:"always also allows the same again for that template in this team, and after an edit that worker's other edits"`
	Summary     string  `json:"summary" jsonschema:"The request's summary, repeated exactly, so that the user sees what is decided"`
	Reason      string  `json:"reason,omitempty" jsonschema:"Told to the worker on deny"`
	WaitSeconds float64 `json:"wait_seconds,omitempty" jsonschema:"Then wait this long for the worker. Default 0"`
	inTeam
}

func (s *Set) agentApprove() (tool.Tool, handler) {
	t := tool.Tool{Annotations: tool.Annotations{Title: "Answer an approval", Destructive: true, Idempotent: true, OpenWorld: true}}
	t.Name = "AgentApprove"
	t.Description = "Answers a worker's request to make a call that its permissions do not cover. " +
		"Allow only what the user would let you do yourself; if in doubt, ask the user."
	return define(s, t, args.For[approveInput](), nil, func(ctx context.Context, c team.Caller, in approveInput) (outcome, error) {
		request := team.ApproveRequest{ID: in.ID, Decision: db.Decision(in.Decision), Summary: in.Summary, Reason: in.Reason}
		return waiting(in.WaitSeconds, func() (team.Wait, error) { return s.Team.Approve(ctx, c, request) })
	})
}
