package worker

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/shell"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/hooks"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

// commandTimeout is how long the Observer waits for an ended agent's command to be cleared up after.
const commandTimeout = time.Minute

// An Observer follows up on agents that finish, pause, need approval or are removed. It runs the user's hooks, and
// frees what outlives a turn: connections to MCP servers, Holdings, and worktrees.
type Observer struct {
	Services

	ctx     context.Context // ends at Close
	cancel  context.CancelFunc
	mu      sync.Mutex
	closed  bool
	running sync.WaitGroup
}

// NewObserver returns an Observer, which must be closed. Its work keeps the values of ctx, and goes on after ctx ends.
func NewObserver(ctx context.Context, services Services) *Observer {
	o := &Observer{Services: services}
	o.ctx, o.cancel = context.WithCancel(context.WithoutCancel(ctx))
	return o
}

// Observe starts what follows from an event, and does not block. After Close it starts nothing.
func (o *Observer) Observe(event lifecycle.Event) {
	a := &event.Agent
	if a.Finished || a.Reason == journal.Quota { // such a pause can last for days
		o.MCPServers.Release(a.ID)
	}
	followUp := func() { o.removed(a) }
	if !event.Removed {
		o.Telemetry.Changed(string(a.Status), string(a.Reason))
		followUp = func() { o.statusChanged(a, event.Message) }
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.closed {
		o.running.Go(followUp)
	}
}

// Close waits for the hooks and clean-ups under way, and cancels them once ctx is done.
func (o *Observer) Close(ctx context.Context) {
	defer o.cancel()
	defer context.AfterFunc(ctx, o.cancel)()
	o.mu.Lock()
	o.closed = true
	o.mu.Unlock()
	o.running.Wait()
}

func (o *Observer) removed(a *db.Agent) {
	ctx, cancel := context.WithTimeout(o.ctx, commandTimeout)
	defer cancel()
	o.Holdings.release(ctx, a.ID)
	o.settleAbandonedCommands(ctx)
	o.Team.Commands().Await(ctx, a.ID)
	o.Team.Commands().Forget(a.ID)
	if err := o.Team.RemoveWorktree(o.ctx, a); err != nil {
		o.Log.Warn("could not remove a worktree", "agent", a.ID, "error", err)
	}
}

func (o *Observer) statusChanged(a *db.Agent, message string) {
	o.Log.Info("agent "+string(a.Status), "name", a.Name, "id", a.ID, "reason", a.Reason, "steps", a.Usage.Steps)
	o.Holdings.review(o.ctx, a)
	if a.Finished {
		o.recordCommands(a)
	}
	if err := o.Team.CollectChanges(o.ctx, a); err != nil { // A batch that is stopped or paused has not concluded.
		o.Log.Warn("could not collect the changes of a batch", "agent", a.ID, "error", err)
	}
	if err := o.Team.RecordChangedFiles(o.ctx, a); err != nil {
		o.Log.Warn("could not list the files that an agent changed", "agent", a.ID, "error", err)
	}
	o.runHooks(a, message)
	if a.Finished && a.Worktree != "" {
		o.Team.RemoveIdleWorktree(o.ctx, a.Workspace, a.Worktree)
	}
}

// recordCommands sees to it that a finished agent's last command is cleared up after, and is in its evidence.
func (o *Observer) recordCommands(a *db.Agent) {
	ctx, cancel := context.WithTimeout(o.ctx, commandTimeout)
	defer cancel()
	o.settleAbandonedCommands(ctx)
	if err := o.Team.RecordCommands(ctx, a); err != nil {
		o.Log.Warn("could not record what an agent's last command did", "agent", a.ID, "error", err)
	}
}

func (o *Observer) settleAbandonedCommands(ctx context.Context) {
	settings := o.Team.Workspaces.Config
	if err := shell.SettleAbandoned(ctx, o.Host, settings.StateDir, settings.CacheDir); err != nil && ctx.Err() == nil {
		o.Log.Warn("could not clear up after a command whose server died", "error", err)
	}
}

// runHooks runs the SubagentStop hooks for a finished agent, and the Notification hooks for any other.
func (o *Observer) runHooks(a *db.Agent, message string) {
	ws, err := o.Team.Workspaces.Get(a.Workspace)
	if err != nil || len(ws.Config.Hooks) == 0 || (a.IsMember() && a.Status == db.Paused) { // its batch pauses for it
		return
	}
	// An agent that was deleted as it stopped has no spec left. The hooks are then told its type.
	_, s, _, err := o.Team.Inspect(o.ctx, team.Caller{User: a.User, Workspace: a.Workspace, Person: true}, "", a.ID)
	dir := a.Workspace
	if err == nil && a.Worktree != "" && a.Entries > 0 && !a.IsBatch() { // a batch has no checkout, nor has one that never started
		trees := o.Team.WorktreesOf(ws, s)
		if a.IsMember() { // the next member to start would take its checkout from under the hooks
			if release, err := trees.Use(o.ctx, a.Worktree); err == nil {
				defer release()
			}
		}
		if checkout, err := trees.Ensure(o.ctx, a.Worktree); err == nil {
			dir = checkout.Dir
		}
	}
	event := hookEvent(a, s, dir)
	event.Name = hooks.Notification
	event.Message = message
	if a.Finished {
		event.Name = hooks.SubagentStop
		event.Message = lifecycle.StatusText(a)
	}
	_ = ws.Hooks.Run(o.ctx, event) // only PreToolUse can block
}

// Poll releases the MCP servers of agents that another process has finished or removed, and clears up after the commands
// of processes that have died, until ctx is done. Such changes cause no event here.
func (o *Observer) Poll(ctx context.Context) {
	for ticks := time.Tick(2 * time.Second); ; {
		o.settleAbandonedCommands(ctx)
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		for _, id := range o.MCPServers.Holders() {
			if strings.HasPrefix(id, listingPrefix+"-") { // a ListTools call releases its own
				continue
			}
			a, err := o.Team.Record(ctx, id)
			if errors.Is(err, db.ErrNotFound) || (err == nil && a.Finished) {
				o.MCPServers.Release(id)
			}
		}
	}
}
