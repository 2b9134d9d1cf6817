package app

import (
	"context"
	"io"

	"github.com/mcpsubagents/mcp-subagents/internal/endpoint"
	"github.com/mcpsubagents/mcp-subagents/internal/endpoint/leader"
	"github.com/mcpsubagents/mcp-subagents/internal/release/version"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
)

func (a *App) endpointOptions(moreInstructions string) endpoint.Options {
	instructions := leader.Instructions + moreInstructions
	return endpoint.Options{Name: "mcp-subagents", Version: version.Read().Version, Instructions: instructions, Log: a.Log}
}

func (a *App) leaderBackend() endpoint.Backend {
	return leader.NewBackend(a.Team, a.builder.ListTools, a.Log)
}

// ServeStdio serves one client until its input or ctx ends.
func (a *App) ServeStdio(ctx context.Context, in io.Reader, out io.Writer) error {
	return endpoint.ServeStdio(ctx, a.leaderBackend(), a.endpointOptions(""), endpoint.Stdio{In: in, Out: out, User: team.LocalUser})
}

// WorkAndServeStdio is ServeStdio that also runs the workspace's agents. With no workspace, it first takes one from
// the client's roots.
func (a *App) WorkAndServeStdio(ctx context.Context, in io.Reader, out io.Writer) error {
	stdio := endpoint.Stdio{In: in, Out: out, User: team.LocalUser}
	workspaceKnown := make(chan struct{})
	if a.Config.NoWorkspace {
		stdio.Roots = func(roots []string) {
			a.Workspaces.UseRoots(roots)
			close(workspaceKnown)
		}
	} else {
		close(workspaceKnown)
	}
	work := func(ctx context.Context) error {
		select {
		case <-workspaceKnown:
			return a.Work(ctx, Scope{Workspace: a.Workspaces.DirOf(team.LocalUser)})
		case <-ctx.Done():
			return nil
		}
	}
	serve := func(ctx context.Context) error {
		return endpoint.ServeStdio(ctx, a.leaderBackend(), a.endpointOptions(""), stdio)
	}
	return workWhile(ctx, work, serve)
}
