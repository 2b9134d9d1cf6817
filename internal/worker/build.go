// Package worker turns an agent's stored record into a worker that can take a turn. [Builder.Build] is the one place
// where that happens. [Observer] does what follows outside the store when an agent finishes, pauses or is removed.
// [Holdings] keeps its background commands and its agent CLI from one turn to the next.
//
// The packages below hold a worker's parts: spec is what it was created with, journal what it has done, loop its
// steps, and gate the path of each tool call, with hooks for the user's own commands. check.go runs a worker's check in
// a scratch checkout: before a merge, and with the tests and scripts that it changed put back as they were.
package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/proc"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/telemetry"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/mcpclient"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/teamtools"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/gate"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/hooks"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/loop"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/spec"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/config"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree"
)

// Services are the parts of a process that all of its workers use.
type Services struct {
	Team *team.Service // also has the workspaces, the worktrees and the secrets
	// MCPServers holds the connections to workers' MCP servers. They outlive a turn, and are held in the agent's id.
	MCPServers *mcpclient.Pool
	Holdings   *Holdings
	Host       *proc.Host
	Telemetry  *telemetry.Telemetry
	Log        *slog.Logger
}

// A Builder builds workers. It is safe for concurrent use.
type Builder struct {
	Services
	// Each of these makes its tools on first need, and keeps them.
	sharedToolsOf func(*workspace.Workspace) map[string]tool.Tool
	teamToolsOf   func(*workspace.Workspace) *teamtools.Set
}

// NewBuilder returns a Builder whose workers can have the built-in tools, and those of a Go program.
func NewBuilder(services Services, goTools []tool.Tool) *Builder {
	b := &Builder{Services: services}
	b.sharedToolsOf = workspace.Memoize(func(ws *workspace.Workspace) map[string]tool.Tool { return b.sharedTools(ws, goTools) })
	b.teamToolsOf = workspace.Memoize(func(ws *workspace.Workspace) *teamtools.Set {
		return teamtools.NewSet(teamtools.Options{Team: b.Team, Workspace: ws, ListTools: b.ListTools, Log: b.Log, ForWorker: true})
	})
	return b
}

// Limits returns the limits for an agent's turn. It fails if this process cannot run the agent, because it lacks the
// agent's provider or one of its Go tools.
func (b *Builder) Limits(turn *db.Turn) (lifecycle.Limits, error) {
	ws, err := b.Team.Workspaces.Get(turn.Workspace)
	if err != nil {
		return lifecycle.Limits{}, err
	}
	if ws.Config.InsideWorker() {
		return lifecycle.Limits{}, config.ErrInsideWorker
	}
	model := cmp.Or(turn.Model, ws.Config.Model)
	if model == "" {
		return lifecycle.Limits{}, errors.New("it has no model, and MCP_SUBAGENTS_MODEL is not set")
	}
	if _, err := ws.Models.Resolve(model); err != nil {
		return lifecycle.Limits{}, err
	}
	for name := range strings.SplitSeq(turn.GoTools, ",") {
		if name != "" && !slices.Contains(ws.GoTools, name) {
			return lifecycle.Limits{}, fmt.Errorf("it needs the tool %s of the Go program that created it", name)
		}
	}
	return lifecycle.LimitsOf(ws.Config), nil
}

// HeldElsewhere reports whether another process has an agent's background commands and temporary files.
func (b *Builder) HeldElsewhere(agent string) bool { return b.Holdings.HeldElsewhere(agent) }

// Build returns the worker for one turn of a claimed agent. setup is the system prompt and tools that the agent's
// conversation began with, or nil if it has not begun.
func (b *Builder) Build(ctx context.Context, a *db.Agent, s spec.Spec, setup *journal.Setup, approvals gate.Approvals) (*loop.Worker, error) {
	ws, err := b.Team.Workspaces.Get(a.Workspace)
	if err != nil {
		return nil, err
	}
	if len(s.Models) == 0 { // it was imported where no model was set
		model, err := ws.Models.Resolve(cmp.Or(a.Model, ws.Config.Model))
		if err != nil {
			return nil, err
		}
		s.Models = []string{model}
	}
	worktrees := b.Team.WorktreesOf(ws, s)
	b.Team.MakeRoomFor(ctx, a)
	checkout, err := checkOut(ctx, worktrees, ws, a, s)
	if err != nil {
		return nil, fmt.Errorf("its worktree cannot be made: %w", err)
	}
	tools := b.selectTools(ctx, ws, a, s, checkout.Dir)
	if setup == nil {
		if setup, err = b.setupFor(ctx, ws, a, s, tools); err != nil {
			return nil, err
		}
	}
	w := &loop.Worker{
		Begin:         journal.Begin{Agent: a.ID, Run: a.Run, Seen: a.Seen},
		Template:      s.Template.WithDefaults(),
		Models:        ws.Models,
		ModelNames:    s.Models,
		AfterOutage:   a.Status == db.Paused,
		Setup:         *setup,
		Notices:       notices(setup, tools, checkout),
		Note:          strings.Join(tools.unreachable, " "),
		Shell:         b.shellFor(ws, s),
		CheckApproved: s.CheckApproved,
		Instructions:  laterInstructions(ws, s, tools.guard),
		Gate:          b.newGate(ws, a, s, tools.guard, approvals),
	}
	w.Gate.Tools = tools.offeredIn(setup)
	if err := b.attachFiles(ctx, w, worktrees, a, approvals); err != nil {
		return nil, err
	}
	if b.Telemetry.On() {
		b.instrument(w, ws, a)
	}
	b.Holdings.attach(ctx, w, a)
	return w, nil
}

// newGate returns the gate for an agent's calls, with no tools yet.
func (b *Builder) newGate(ws *workspace.Workspace, a *db.Agent, s spec.Spec, guard *policy.Guard, approvals gate.Approvals) *gate.Gate {
	return &gate.Gate{
		Guard: guard, Approvals: approvals, Secrets: b.Team.Secrets, Hooks: ws.Hooks, Worker: hookEvent(a, s, guard.Dir()),
		BatchCheck: gate.BatchCheck{Batch: a.Parent, Pattern: s.BatchCheck, Command: s.Template.Check},
	}
}

// checkOut makes sure that the worktree which an agent works in is on disk. It returns the zero Checkout if it has none.
func checkOut(ctx context.Context, worktrees *worktree.Manager, ws *workspace.Workspace, a *db.Agent, s spec.Spec) (worktree.Checkout, error) {
	if a.Worktree == "" {
		return worktree.Checkout{}, nil
	}
	if s.Imported { // an export holds no worktree
		if err := worktrees.Adopt(ctx, worktree.Plan{ID: a.Worktree, Workspace: a.Workspace, Copy: ws.Config.WorktreeCopy}); err != nil {
			return worktree.Checkout{}, err
		}
	}
	return worktrees.Ensure(ctx, a.Worktree)
}

// hookEvent returns what every hook is told of an agent.
func hookEvent(a *db.Agent, s spec.Spec, dir string) hooks.Event {
	return hooks.Event{AgentID: a.ID, AgentName: a.Name, AgentType: cmp.Or(s.Template.AgentType, a.Type), Cwd: dir}
}

// instrument has a worker's turn, model calls and tool calls traced and counted.
func (b *Builder) instrument(w *loop.Worker, ws *workspace.Workspace, a *db.Agent) {
	w.Models = b.Telemetry.Models(ws.Models)
	w.Shell = b.Telemetry.Tool(w.Shell)
	for name, t := range w.Gate.Tools {
		w.Gate.Tools[name] = b.Telemetry.Tool(t)
	}
	w.Trace = func(ctx context.Context) (context.Context, func()) {
		return b.Telemetry.Turn(ctx, telemetry.Agent{ID: a.ID, Name: a.Name, Type: a.Type, Session: a.Session, Model: a.Model})
	}
}
