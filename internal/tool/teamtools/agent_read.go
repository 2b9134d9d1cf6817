package teamtools

import (
	"context"

	"github.com/mcpsubagents/mcp-subagents/internal/args"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

type readInput struct {
	Agent  string `json:"agent" jsonschema:"A name or id"`
	View   string `json:"view,omitempty" enum:"result,transcript,diff,tasks,messages" jsonschema:"Default: result. diff is what AgentMerge would bring"`
	Offset int    `json:"offset,omitempty" jsonschema:"The last next_offset"`
	inTeam
}

func (s *Set) agentRead() (tool.Tool, handler) {
	t := tool.Tool{Annotations: tool.Annotations{Title: "Read a worker's work", ReadOnly: true, Idempotent: true}}
	t.Name = "AgentRead"
	t.Description = "Reads one page of an agent's result, transcript, diff, tasks or messages."
	return define(s, t, args.For[readInput](), nil, func(ctx context.Context, c team.Caller, in readInput) (outcome, error) {
		page, answer, err := s.Team.Read(ctx, c, team.ReadRequest{Team: in.Team, Agent: in.Agent, View: in.View, Offset: in.Offset})
		return outcome{reply: Reply{Structured: team.JSON(page), Text: page.Text(), Answer: answer}}, err
	})
}
