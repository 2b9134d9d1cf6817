package teamtools

import (
	"cmp"
	"context"

	"github.com/mcpsubagents/mcp-subagents/internal/args"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

// defaultWaitSeconds is below the 60 s after which several clients give up on a call.
const defaultWaitSeconds = 45.0

type waitInput struct {
	Agents      []string `json:"agents,omitempty" jsonschema:"Names or ids. Default: your workers that are unfinished or have a new result"`
	Mode        string   `json:"mode,omitempty" enum:"all,any" jsonschema:"Until all are finished (default), or any has a new result"`
	WaitSeconds *float64 `json:"wait_seconds,omitempty" jsonschema:"Default 45, at most 600"`
	inTeam
}

func (s *Set) agentWait() (tool.Tool, handler) {
	t := tool.Tool{Annotations: tool.Annotations{Title: "Wait for workers", ReadOnly: true}}
	t.Name = "AgentWait"
	t.Description = "Waits for workers, and returns their results with evidence. " +
		"It ends early when one sends you a message, needs an approval or pauses. " +
		"If the time runs out they go on: call it again. Waiting costs no tokens, so use this and do not poll."
	if s.ForWorker {
		t.Description = "Waits for agents, and returns their results. It ends early on a message to you. " +
			"If the time runs out they go on: call it again."
	}
	return define(s, t, args.For[waitInput](), nil, func(ctx context.Context, c team.Caller, in waitInput) (outcome, error) {
		return waiting(*cmp.Or(in.WaitSeconds, new(defaultWaitSeconds)), func() (team.Wait, error) {
			return s.Team.Wait(ctx, c, team.WaitRequest{Team: in.Team, Agents: in.Agents, Any: in.Mode == "any"})
		})
	})
}
