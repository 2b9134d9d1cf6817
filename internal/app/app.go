// Package app wires the parts of the program together. It holds no rules of its own.
// app.go makes and closes them, work.go runs agents, background.go what outlives a request, and serve.go puts MCP and the dashboard in
// front.
package app

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"time"

	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
	"github.com/mcpsubagents/mcp-subagents/internal/proc"
	"github.com/mcpsubagents/mcp-subagents/internal/release/version"
	"github.com/mcpsubagents/mcp-subagents/internal/runner"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/telemetry"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/mcpclient"
	"github.com/mcpsubagents/mcp-subagents/internal/worker"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/config"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree"
	"github.com/mcpsubagents/mcp-subagents/templates"
	"github.com/mcpsubagents/mcp-subagents/tools"
)

// Options is what an App is made from. Config, Log and Secrets are required.
type Options struct {
	Config  *config.Config
	Log     *slog.Logger
	Secrets *secret.Set

	// These come from a Go program.
	Templates []templates.Template
	Tools     []tools.Tool
	Models    map[string]llms.Model // by provider
}

// App is the parts of one process, wired to one store.
type App struct {
	Options
	Team       *team.Service
	Workspaces *workspace.Registry
	Runner     *runner.Runner

	db         *db.DB
	telemetry  *telemetry.Telemetry
	mcpServers *mcpclient.Pool
	holdings   *worker.Holdings
	builder    *worker.Builder
	observer   *worker.Observer
	background *background
}

// New opens the store. It runs no agent until Work is called.
func New(ctx context.Context, options Options) (*App, error) {
	cfg := options.Config
	goTools, goToolNames, err := worker.ConvertGoTools(options.Tools)
	if err != nil {
		return nil, err
	}
	a := &App{Options: options}
	host := proc.NewHost(cfg.Environ(), a.Secrets)
	// The registry comes first, because it adds the keys to the secrets before anything is logged or started.
	a.Workspaces = workspace.NewRegistry(workspace.Options{
		Config: cfg, Secrets: a.Secrets, Host: host, Log: a.Log, Templates: a.Templates, GoTools: goToolNames, Models: a.Models,
	})
	if a.db, err = db.Open(ctx, cfg.StoreLocation()); err != nil {
		return nil, err
	}
	if a.telemetry, err = telemetry.New(ctx, cfg.Getenv, version.Read().Version, a.Log); err != nil {
		return nil, errors.Join(err, a.db.Close())
	}
	machine := &lifecycle.Machine{}
	worktrees := worktree.New(host, filepath.Join(cfg.DataDir, "worktrees")).Confined(cfg.MultiUser()).WithJournal(team.WrittenFiles(a.db))
	a.Team = &team.Service{DB: a.db, Lifecycle: machine, Workspaces: a.Workspaces, Worktrees: worktrees, Secrets: a.Secrets}
	a.mcpServers = mcpclient.NewPool(host, cfg.Getenv, a.Secrets, a.Log)
	a.holdings = worker.NewHoldings(a.Team, host)
	services := worker.Services{
		Team: a.Team, MCPServers: a.mcpServers, Holdings: a.holdings, Host: host, Telemetry: a.telemetry, Log: a.Log,
	}
	a.builder = worker.NewBuilder(services, goTools)
	a.observer = worker.NewObserver(ctx, services)
	a.Runner = runner.New(a.db, machine, a.builder, a.Log)
	machine.Observe = a.observer.Observe
	a.Team.CheckRunnable = a.Runner.CheckRunnable
	a.Team.Process = a.Runner
	a.Team.RunCheck = func(ctx context.Context, agent *db.Agent, in worktree.Scratch) (journal.Check, error) {
		return a.builder.RunCheck(ctx, agent, a.Runner.ApprovalsOf(agent), in)
	}
	a.background = newBackground(ctx)
	a.Team.Background = a.background.start
	return a, nil
}

// Check reads the local user's workspace, so that a mistake in its settings or templates stops the start.
func (a *App) Check() error {
	_, err := a.Workspaces.Get(a.Workspaces.DirOf(team.LocalUser))
	return err
}

// Close gives hooks and clean-ups under way the grace period to end, and closes the store. Work must have returned.
func (a *App) Close(grace time.Duration) error {
	const flushTimeout = 300 * time.Millisecond
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	a.background.close(ctx)
	a.observer.Close(ctx)
	flushCtx, cancelFlush := context.WithTimeout(ctx, flushTimeout)
	defer cancelFlush()
	a.telemetry.Close(flushCtx)
	a.mcpServers.Close()
	a.Team.Worktrees.EmptyTrash()
	defer a.Workspaces.Close() // last, since it may wait for a sign-in that is being refreshed
	return a.db.Close()
}
