package worker

import (
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/loop"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/spec"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/instructions"
)

// instructionsOf returns the reader of the project's instruction files for the worker that has this guard.
func instructionsOf(ws *workspace.Workspace, guard *policy.Guard) *instructions.Reader {
	return instructions.NewReader(guard, ws.Config.Trust.ForInstructions())
}

// laterInstructions returns the source of the instructions that a worker gets as it uses files, or nil if it gets none.
func laterInstructions(ws *workspace.Workspace, s spec.Spec, guard *policy.Guard) loop.Instructions {
	if !*s.Template.WithDefaults().ProjectInstructions {
		return nil
	}
	return instructionsOf(ws, guard)
}
