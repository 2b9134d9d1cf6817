package teamtools

import (
	"context"

	"github.com/mcpsubagents/mcp-subagents/internal/args"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

func (s *Set) addTeamSay() {
	t := tool.Tool{Annotations: tool.Annotations{Title: "Message a worker", OpenWorld: true, Destructive: true}}
	t.Name = "TeamSay"
	t.Description = "Sends a message or an answer. A running worker reads it before its next step. A finished or paused one named in to " +
		"goes on with its conversation, which costs less than a new worker. A batch reruns only what is not done."
	if s.ForWorker {
		t.Description = "Sends a message to a member of your team, or to leader. With wait_seconds it waits for the next message to you, " +
			"so use that to ask what you cannot find out yourself. Do not send your result this way: your final answer is delivered for you."
	}
	add(s, t, args.For[team.SayRequest](), nil, func(ctx context.Context, c team.Caller, in team.SayRequest) (Reply, error) {
		return waiting(in.WaitSeconds, func() (team.Wait, error) { return s.Team.Say(ctx, c, in) })
	})
}

func (s *Set) addTeamCreate() {
	type input struct {
		Name        string `json:"name"`
		Description string `json:"description,omitempty" jsonschema:"Its purpose, which its later workers are told"`
	}
	t := tool.Tool{Annotations: tool.Annotations{Title: "Make a team", Idempotent: true}}
	t.Name = "TeamCreate"
	t.Description = "Makes a team, which keeps names and messages apart, or updates its description. Workers need none."
	add(s, t, args.For[input](), nil, func(ctx context.Context, c team.Caller, in input) (Reply, error) {
		return reported(s.Team.CreateTeam(ctx, c, in.Name, in.Description))
	})
}

func (s *Set) addTeamDelete() {
	type input struct {
		Name  string `json:"name"`
		Force bool   `json:"force,omitempty" jsonschema:"Discard unmerged work"`
	}
	t := tool.Tool{Annotations: tool.Annotations{Title: "Delete a team", Destructive: true, Idempotent: true}}
	t.Name = "TeamDelete"
	t.Description = "Stops a team's members and removes them with their data."
	add(s, t, args.For[input](), nil, func(ctx context.Context, c team.Caller, in input) (Reply, error) {
		return reported(s.Team.DeleteTeam(ctx, c, in.Name, in.Force))
	})
}
