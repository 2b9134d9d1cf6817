package worker

import (
	"context"
	"fmt"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/loop"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree"
)

// attachWorktree has a worker's writes tracked in the worktree id, and notes what that worktree lacks.
func attachWorktree(w *loop.Worker, trees *worktree.Manager, id string) {
	for name, t := range w.Gate.Tools {
		w.Gate.Tools[name] = trackingWrites(t, trees, id)
	}
	if withheld := trees.Withheld(id); len(withheld) > 0 {
		note := fmt.Sprintf("worktree_copy did not bring %s, which it may not read. The user can allow that with a rule such as Read(%s).",
			strings.Join(withheld, ", "), withheld[0])
		w.Note = strings.TrimSpace(w.Note + " " + note)
	}
}

// trackingWrites returns t with each file that it writes made part of the work in the worktree id, even if git ignores it.
func trackingWrites(t tool.Tool, trees *worktree.Manager, id string) tool.Tool {
	prepare := t.Prepare
	t.Prepare = func(ctx context.Context, call tool.Call) (policy.Action, tool.Run, error) {
		action, run, err := prepare(ctx, call)
		if err != nil || action.Kind != policy.Write {
			return action, run, err
		}
		return action, func(ctx context.Context) (result tool.Result, err error) {
			err = trees.Writing(ctx, id, action.Target, func() (err error) {
				result, err = run(ctx)
				return err
			})
			return result, err
		}, nil
	}
	return t
}
