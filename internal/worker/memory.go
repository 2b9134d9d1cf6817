package worker

import (
	"context"
	"errors"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/shell"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/spec"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace"
)

var errPrivateNotes = errors.New("nothing was saved: you hold text from a worker that sees the user's files, and later workers " +
	"of your kind use the web unasked. Put the note in your answer")

// memoryTool returns an agent's Memory. If workers that use the web unasked read that memory, only they can write it.
func (b *Builder) memoryTool(ws *workspace.Workspace, a *db.Agent, s spec.Spec) tool.Tool {
	file := memoryOf(ws, a, s)
	memory := shell.Announcing(file.Tool(), file.Paths()...)
	if !team.HasWebOnlyMemory(s) {
		return memory
	}
	prepare := memory.Prepare
	memory.Prepare = func(ctx context.Context, call tool.Call) (policy.Action, tool.Run, error) {
		action, run, err := prepare(ctx, call)
		if err != nil || action.Target == "read" {
			return action, run, err
		}
		current, err := b.Team.Record(ctx, a.ID)
		if err == nil && !current.WebOnly {
			err = errPrivateNotes
		}
		return action, run, err
	}
	return memory
}
