// Package leader is the MCP endpoint's backend: it offers each user the team tools of their workspace.
package leader

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/endpoint"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/teamtools"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace"
)

// Backend implements endpoint.Backend for one endpoint.
type Backend struct {
	team    *team.Service
	log     *slog.Logger
	toolsOf func(*workspace.Workspace) *teamtools.Set

	watched sync.Map          // maps each user to the folder that is watched for them
	watches chan watchRequest // to WatchTools
}

// watchRequest asks WatchTools to start watching a workspace for a user.
type watchRequest struct {
	user      string
	workspace *workspace.Workspace
	moved     bool // the user's last tool list was another workspace's
}

// NewBackend returns a Backend whose ListTools tool is answered by listTools.
func NewBackend(service *team.Service, listTools teamtools.Lister, log *slog.Logger) *Backend {
	toolsOf := workspace.Memoize(func(ws *workspace.Workspace) *teamtools.Set {
		return teamtools.NewSet(teamtools.Options{Team: service, Workspace: ws, ListTools: listTools, Log: log})
	})
	return &Backend{team: service, log: log, toolsOf: toolsOf, watches: make(chan watchRequest, 64)}
}

// Tools implements endpoint.Backend.
func (b *Backend) Tools(ctx context.Context, user string) ([]tool.Tool, error) {
	ws, err := b.team.Workspaces.Get(b.team.Workspaces.DirOf(user))
	if err != nil {
		return nil, err
	}
	b.watch(ctx, user, ws)
	return b.toolsOf(ws).Tools(), nil
}

// watch asks WatchTools to notify a user when a workspace's tools change, unless it does so already.
func (b *Backend) watch(ctx context.Context, user string, ws *workspace.Workspace) {
	if before, known := b.watched.Swap(user, ws.Dir); before != ws.Dir {
		select {
		case b.watches <- watchRequest{user: user, workspace: ws, moved: known}:
		case <-ctx.Done():
			b.watched.Delete(user)
		}
	}
}

// WatchTools implements endpoint.Backend.
func (b *Backend) WatchTools(ctx context.Context, changed func(user string)) {
	var watchers sync.WaitGroup
	defer watchers.Wait()
	for {
		select {
		case <-ctx.Done():
			return
		case request := <-b.watches:
			watchers.Go(func() { request.workspace.Watch(ctx, func() { changed(request.user) }) })
			if request.moved {
				changed(request.user)
			}
		}
	}
}

// Call implements endpoint.Backend.
func (b *Backend) Call(ctx context.Context, request endpoint.Request) (endpoint.Answer, error) {
	caller := b.team.Leader(request.User)
	ws, err := b.team.Workspaces.Get(caller.Workspace)
	if err != nil {
		return endpoint.Answer{}, b.toolError(err)
	}
	if _, listed := b.watched.Load(request.User); listed { // a client's roots can come after its first tools/list
		b.watch(ctx, request.User, ws)
	}
	caller.OnWait = request.OnWait
	reply, err := b.toolsOf(ws).CallAsLeader(ctx, caller, request.Tool, request.Arguments)
	if err != nil {
		return endpoint.Answer{}, b.toolError(err)
	}
	answer := endpoint.Answer{Structured: reply.Structured, Text: reply.Text, WaitLeft: reply.WaitLeft}
	if reply.Answer == nil {
		return answer, nil
	}
	answer.Confirm = func() {
		if err := b.team.Confirm(ctx, reply.Answer); err != nil {
			b.log.Warn("an answer was written but is not yet recorded, so it may be delivered again", "error", err)
		}
	}
	answer.Undo = func() {
		if err := b.team.Undo(ctx, reply.Answer); err != nil {
			b.log.Warn("an answer was not written, and is held back until the store can record that", "error", err)
		}
	}
	for _, approval := range reply.Answer.NewApprovals {
		answer.Approvals = append(answer.Approvals, endpoint.Approval{
			ID: approval.ID, Agent: approval.Agent, Tool: approval.Tool, Summary: approval.Summary, Reason: approval.Details(),
		})
	}
	answer.Resume = func(timeout time.Duration) endpoint.Request {
		name, arguments := reply.Resume(timeout)
		return endpoint.Request{User: request.User, Tool: name, Arguments: arguments, OnWait: request.OnWait}
	}
	return answer, nil
}

// toolError redacts secrets from an error for the client, and shortens it to fit an answer.
func (b *Backend) toolError(err error) error {
	if errors.Is(err, context.Canceled) {
		return err
	}
	return errors.New(text.Shorten(b.team.Secrets.Redact(err.Error()), team.MaxAnswer/2))
}

// Decide implements endpoint.Backend.
func (b *Backend) Decide(ctx context.Context, user, id, decision string) error {
	_, err := b.team.Approve(ctx, b.team.Person(user), team.ApproveRequest{ID: id, Decision: db.Decision(decision)})
	return err
}
