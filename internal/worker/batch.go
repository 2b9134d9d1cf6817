package worker

import (
	"context"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/spec"
)

// RunBatch takes the turn of a claimed batch. That calls no model, so no worker is built for it.
func (b *Builder) RunBatch(ctx context.Context, a *db.Agent, s spec.Spec) error {
	return b.Team.RunBatch(ctx, a, s)
}
