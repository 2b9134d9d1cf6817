package worker

import (
	"context"
	"strings"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/shell"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/gate"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/loop"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree"
)

// evidenceTimeout bounds the storing of what an interrupted turn's commands did.
const evidenceTimeout = 5 * time.Second

// attachFiles ties a worker to the place where its files are, and to the worktrees of its children and dependencies.
func (b *Builder) attachFiles(ctx context.Context, w *loop.Worker, trees *worktree.Manager, a *db.Agent, approvals gate.Approvals) error {
	files := &workspaceFiles{builder: b, trees: trees, agent: a, signals: a.Signals}
	w.Files = files
	if a.Worktree != "" {
		w.Files = &worktreeFiles{workspaceFiles: files, worker: w, audit: b.auditFor(trees, a, w.Template.Check, approvals)}
		attachWorktree(w, trees, a.Worktree)
	}
	if a.Signals == 0 && a.Run == 1 {
		return nil
	}
	gathered, err := files.gather(ctx)
	w.Notices = append(w.Notices, gathered.Notices...)
	w.Note = strings.TrimSpace(w.Note + " " + gathered.Note)
	return err
}

// workspaceFiles is the loop.Files of an agent that works in the workspace itself.
type workspaceFiles struct {
	loop.PlainFiles
	builder *Builder
	trees   *worktree.Manager
	agent   *db.Agent
	signals int64 // the agent's count of them when its children's work was last gathered
	tracker *shell.Tracker
}

func (f *workspaceFiles) Open(ctx context.Context) (context.Context, func(), error) {
	ctx, end := f.track(ctx)
	return ctx, end, nil
}

// track follows the commands that run in the returned context, until end is called.
func (f *workspaceFiles) track(ctx context.Context) (tracked context.Context, end func()) {
	settings := f.builder.Team.Workspaces.Config
	shell.AwaitInterrupted(ctx, f.builder.Host, settings.StateDir, settings.CacheDir, f.agent.ID)
	tracked, tracker := shell.Track(ctx, settings.StateDir, f.agent.ID)
	f.tracker = tracker
	return tracked, func() {
		_ = tracker.Close(ctx) // a turn that was not interrupted has its changes in the journal
		if ctx.Err() != nil {  // the agent may have been stopped from another machine, which cannot read this one's ledger
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), evidenceTimeout)
			defer cancel()
			_ = f.builder.Team.RecordOutcomes(ctx, f.agent) // they stay in the ledger, for the agent's next turn
		}
	}
}

// Gather relies on the signal that comes with a message, and with a child's end.
func (f *workspaceFiles) Gather(ctx context.Context, signals int64) ([]string, error) {
	if signals == f.signals {
		return nil, nil
	}
	f.signals = signals
	gathered, err := f.gather(ctx)
	return gathered.Notices, err
}

// gather brings in the work of the agent's children, and the newer work of its dependencies.
func (f *workspaceFiles) gather(ctx context.Context) (team.Gathered, error) {
	gathered, err := f.builder.Team.Gather(ctx, f.trees, f.agent)
	if err != nil {
		return gathered, err
	}
	note, err := f.builder.Team.CatchUp(ctx, f.trees, f.agent)
	gathered.Note = strings.TrimSpace(gathered.Note + " " + note)
	return gathered, err
}

func (f *workspaceFiles) ChangedByCommands(ctx context.Context) []string {
	return f.tracker.Changed(ctx)
}

// worktreeFiles is the loop.Files of an agent that works in a worktree, its own or that of a worker above it.
type worktreeFiles struct {
	*workspaceFiles
	worker  *loop.Worker
	audit   auditFunc
	gitNote string // as last stored
}

func (f *worktreeFiles) Open(ctx context.Context) (context.Context, func(), error) {
	release, err := f.trees.Use(ctx, f.agent.Worktree)
	if err != nil {
		return nil, nil, err
	}
	ctx, end := f.track(ctx)
	return ctx, func() {
		end()
		release()
	}, nil
}

func (f *worktreeFiles) Audit(ctx context.Context, check func() (bool, error)) ([]string, error) {
	return f.audit(ctx, check)
}

// Changed comes just before the worker finishes, so it also looks for work that its git holds back.
func (f *worktreeFiles) Changed(ctx context.Context, journaled []string) ([]string, error) {
	if f.agent.Worktree != f.agent.ID {
		return journaled, nil
	}
	note, err := f.trees.GitNote(ctx, f.agent.ID)
	if err == nil && (note != "" || f.gitNote != "") { // even the same one again, as a new note of the loop's replaces it
		f.gitNote = note
		err = f.builder.Team.RecordGitNote(ctx, f.agent, f.worker.Note, note)
	}
	if err != nil {
		return nil, err
	}
	return f.trees.Changed(ctx, f.agent.ID)
}
