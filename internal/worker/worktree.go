package worker

import (
	"context"
	"fmt"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/loop"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree"
)

// attachWorktree ties a worker to the worktree that it works in, if it has one, and to those of its children.
func (b *Builder) attachWorktree(ctx context.Context, w *loop.Worker, trees *worktree.Manager, a *db.Agent) error {
	if a.Worktree != "" {
		w.Hold = func(ctx context.Context) (func(), error) { return trees.Use(ctx, a.Worktree) }
		for name, t := range w.Gate.Tools {
			w.Gate.Tools[name] = trackingWrites(t, trees, a.Worktree)
		}
		if withheld := trees.Withheld(a.Worktree); len(withheld) > 0 {
			note := fmt.Sprintf("worktree_copy did not bring %s, which it may not read. The user can allow that with a rule such as Read(%s).",
				strings.Join(withheld, ", "), withheld[0])
			w.Note = strings.TrimSpace(w.Note + " " + note)
		}
	}
	// A child that ends signals its parent, so there is nothing to gather until the count of signals has risen.
	seen := a.Signals
	w.Gather = func(ctx context.Context, signals int64) ([]string, error) {
		if signals == seen {
			return nil, nil
		}
		seen = signals
		gathered, err := b.Team.Gather(ctx, trees, a)
		return gathered.Notices, err
	}
	if a.Signals == 0 && a.Run == 1 {
		return nil
	}
	gathered, err := b.Team.Gather(ctx, trees, a)
	w.Notices = append(w.Notices, gathered.Notices...)
	w.Note = strings.TrimSpace(w.Note + " " + gathered.Note)
	return err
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
