package app

import (
	"context"
	"io"

	"github.com/mcpsubagents/mcp-subagents/internal/endpoint"
	"github.com/mcpsubagents/mcp-subagents/internal/endpoint/leader"
	"github.com/mcpsubagents/mcp-subagents/internal/release/version"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
)

func (a *App) endpointOptions(more string) endpoint.Options {
	return endpoint.Options{Name: "mcp-subagents", Version: version.Read().Version, Instructions: leader.Instructions + more, Log: a.Log}
}

// ServeStdio serves one client until its input or ctx ends.
func (a *App) ServeStdio(ctx context.Context, in io.Reader, out io.Writer) error {
	return a.serveStdio(ctx, endpoint.Stdio{In: in, Out: out})
}

func (a *App) serveStdio(ctx context.Context, stdio endpoint.Stdio) error {
	stdio.User = team.LocalUser
	return endpoint.ServeStdio(ctx, leader.NewBackend(a.Team, a.builder.ListTools, a.Log), a.endpointOptions(""), stdio)
}

// WorkAndServeStdio is ServeStdio that also runs the workspace's agents. With no workspace, it first takes one from
// the client's roots.
func (a *App) WorkAndServeStdio(ctx context.Context, in io.Reader, out io.Writer) error {
	stdio, settled := endpoint.Stdio{In: in, Out: out}, make(chan struct{})
	if a.Config.NoWorkspace {
		stdio.Roots = func(roots []string) {
			a.Workspaces.UseRoots(roots)
			close(settled)
		}
	} else {
		close(settled)
	}
	work := func(ctx context.Context) error {
		select {
		case <-settled:
			return a.Work(ctx, Scope{Workspace: a.Workspaces.DirOf(team.LocalUser)})
		case <-ctx.Done():
			return nil
		}
	}
	return workWhile(ctx, work, func(ctx context.Context) error { return a.serveStdio(ctx, stdio) })
}
