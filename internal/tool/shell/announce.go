package shell

import (
	"cmp"
	"context"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/ledger"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

// Announcing returns t, changed so that no running command is blamed for the files that t changes, and none of them is
// moved aside. Those are the files in its result, and those of inWorkspace that change during a call.
func Announcing(t tool.Tool, inWorkspace ...string) tool.Tool {
	if t.Effect == tool.ReadOnly {
		return t
	}
	prepare := t.Prepare
	t.Prepare = func(ctx context.Context, call tool.Call) (policy.Action, tool.Run, error) {
		action, run, err := prepare(ctx, call)
		tree := treeOf(call.Guard)
		if len(inWorkspace) > 0 {
			tree = ledger.In(call.Guard.State).Tree(call.Guard.Workspace)
		}
		return action, func(ctx context.Context) (result tool.Result, err error) {
			lockErr := tree.Vouch(ctx, func() []string {
				written := changedBy(inWorkspace, func() { result, err = run(ctx) })
				return append(written, result.Changed...)
			})
			return result, cmp.Or(err, lockErr)
		}, err
	}
	return t
}

// changedBy calls fn, and returns those of paths that changed meanwhile.
func changedBy(paths []string, fn func()) (changed []string) {
	before := make([]fsx.Status, len(paths))
	for i, path := range paths {
		before[i], _ = fsx.Lstat(path) // it may be missing
	}
	fn()
	for i, path := range paths {
		if after, err := fsx.Lstat(path); err == nil && !after.Changed.Equal(before[i].Changed) {
			changed = append(changed, path)
		}
	}
	return changed
}
