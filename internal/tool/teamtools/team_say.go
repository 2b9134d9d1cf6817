package teamtools

import (
	"context"

	"github.com/mcpsubagents/mcp-subagents/internal/args"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

type sayInput struct {
	Content     string  `json:"content"`
	To          string  `json:"to,omitempty" jsonschema:"A member's name. Without it, every unfinished member"`
	WaitSeconds float64 `json:"wait_seconds,omitempty" jsonschema:"Wait this long for the answer. Default 0"`
	inTeam
}

func (s *Set) teamSay() (tool.Tool, handler) {
	t := tool.Tool{Annotations: tool.Annotations{Title: "Message a worker", OpenWorld: true, Destructive: true}}
	t.Name = "TeamSay"
	t.Description = "Sends a message. A running worker reads it before its next step. A finished or paused one that is named in to goes on, " +
		"with its conversation intact, so a follow-up costs less than a new worker. Also answers a worker's question."
	if s.ForWorker {
		t.Description = "Sends a message to a member of your team, or to leader. With wait_seconds it waits for the next message to you, " +
			"so use that to ask what you cannot find out yourself. Do not send your result this way: your final answer is delivered for you."
	}
	return define(s, t, args.For[sayInput](), nil, func(ctx context.Context, c team.Caller, in sayInput) (outcome, error) {
		return waiting(in.WaitSeconds, func() (team.Wait, error) {
			return s.Team.Say(ctx, c, team.SayRequest{Team: in.Team, To: in.To, Content: in.Content, Waits: in.WaitSeconds > 0})
		})
	})
}
