package app

import (
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/mcpsubagents/mcp-subagents/internal/runner"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
)

// Scope says which agents a process runs, and for how long.
type Scope struct {
	Workspace string // "" for those of every workspace
	UntilIdle bool   // end once no agent can go on
}

// ServerScope is the scope of a server: its workspace's agents, or everyone's if each user has a workspace.
func (a *App) ServerScope() Scope {
	if strings.Contains(a.Config.Workspace, "{user}") {
		return Scope{}
	}
	return Scope{Workspace: a.Workspaces.DirOf(team.LocalUser)}
}

// Work runs agents until ctx is done, and then leaves them to the next process. It is called at most once.
func (a *App) Work(ctx context.Context, scope Scope) error {
	var background sync.WaitGroup
	defer background.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	background.Go(func() { a.SettleMerges(ctx) })
	background.Go(func() { a.observer.Poll(ctx) })
	background.Go(func() { a.holdings.Watch(ctx) })
	defer a.holdings.Close(ctx) // the agents are left to the next process
	return a.Runner.Run(ctx, runner.Scope{
		Workspace: scope.Workspace, UntilIdle: scope.UntilIdle, Slots: a.Config.MaxRunning, StateDir: a.Config.StateDir,
		Prune: func(ctx context.Context) {
			if err := a.Team.PruneDaily(ctx); err != nil && ctx.Err() == nil {
				a.Log.Warn("could not prune old agents", "error", err)
			}
		},
	})
}

// SettleMerges settles each merge whose process has died, until ctx is done. Work does this too.
func (a *App) SettleMerges(ctx context.Context) {
	a.Team.Worktrees.KeepRecovering(ctx, func(err error) { a.Log.Warn("could not settle an interrupted merge", "error", err) })
}

// WorkWhile runs agents for as long as fn runs. If they can no longer be run, fn's context ends.
func (a *App) WorkWhile(ctx context.Context, scope Scope, fn func(context.Context) error) error {
	return workWhile(ctx, func(ctx context.Context) error { return a.Work(ctx, scope) }, fn)
}

func workWhile(ctx context.Context, work, fn func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// The work outlasts fn even if ctx ends, so that fn can still stop an agent and see it end.
	workCtx, stop := context.WithCancel(context.WithoutCancel(ctx))
	workErr := make(chan error, 1)
	go func() {
		defer cancel()
		workErr <- work(workCtx)
	}()
	err := fn(ctx)
	stop()
	return errors.Join(<-workErr, err)
}
