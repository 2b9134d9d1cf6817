package teamtools

import (
	"context"

	"github.com/mcpsubagents/mcp-subagents/internal/args"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

type mergeInput struct {
	Agents []string `json:"agents" jsonschema:"Names or ids, in the order to merge"`
	Force  bool     `json:"force,omitempty" jsonschema:"Also take workers that failed or were stopped"`
	inTeam
}

func (s *Set) agentMerge() (tool.Tool, handler) {
	t := tool.Tool{Annotations: tool.Annotations{Title: "Merge workers' changes", Destructive: true, Idempotent: true}}
	t.Name = "AgentMerge"
	t.Description = "Applies the changes in finished workers' worktrees to the workspace's files, all or nothing, without committing. " +
		"On a conflict the workspace is untouched: ask that worker with TeamSay to resolve the markers, then merge again."
	return define(s, t, args.For[mergeInput](), nil, func(ctx context.Context, c team.Caller, in mergeInput) (outcome, error) {
		return reported(s.Team.Merge(ctx, c, team.MergeRequest{Team: in.Team, Agents: in.Agents, Force: in.Force}))
	})
}
