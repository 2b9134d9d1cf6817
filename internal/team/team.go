// Package team holds the use cases and their report, for MCP, workers, the command line and the dashboard alike.
// None of them blocks or runs a worker: a wait is a value that its caller polls.
package team

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/spec"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree"
)

// LocalUser is the user of stdio and of the command line.
const LocalUser = "local"

// MaxText is the size limit of a prompt or a message.
const MaxText = 1 << 20

// Service carries out the use cases.
type Service struct {
	DB         *db.DB
	Lifecycle  *lifecycle.Machine
	Workspaces *workspace.Registry
	Worktrees  *worktree.Manager
	// Secrets are kept out of messages and views.
	Secrets *secret.Set
	// Obstacle says why this process will not run a queued agent, if it will not.
	Obstacle func(*db.Agent) error
}

// Caller is who is calling: the leader, unless Worker or Person says otherwise.
type Caller struct {
	User      string
	Workspace string
	// Person has the leader's powers, but what a person sees does not count as delivered to the leader.
	Person bool
	Worker *Worker
}

// Leader returns the leader of a user's workspace as a caller.
func (s *Service) Leader(user string) Caller {
	return Caller{User: user, Workspace: s.Workspaces.DirOf(user)}
}

// Person returns a user as a caller.
func (s *Service) Person(user string) Caller {
	return Caller{User: user, Workspace: s.Workspaces.DirOf(user), Person: true}
}

// Worker is a worker in one of its tool calls.
type Worker struct {
	Agent *db.Agent // as it was claimed
	Spec  spec.Spec
	Call  string // the call's key
	Room  int    // the bytes that its answer may take
}

// id returns the caller as a message's sender, or a parent.
func (c Caller) id() string {
	if c.Worker == nil {
		return db.Leader
	}
	return c.Worker.Agent.ID
}

func (c Caller) name() string {
	if c.Worker == nil {
		return leaderName
	}
	return c.Worker.Agent.Name
}

// room returns the bytes that an answer to the caller may take.
func (c Caller) room() int {
	if c.Worker == nil {
		return MaxAnswer
	}
	return min(MaxAnswer, max(c.Worker.Room, fairShare))
}

// change runs fn in a write. A worker's call takes effect once: if it is made again, it gets the first outcome.
func change[T any](ctx context.Context, s *Service, c Caller, fn func(*db.Tx) (T, error)) (outcome T, err error) {
	if err := s.Lifecycle.ExpireAll(ctx, s.DB); err != nil {
		return outcome, err
	}
	err = s.DB.Write(ctx, c.User, func(tx *db.Tx) (err error) {
		if c.Worker == nil {
			outcome, err = fn(tx)
			return err
		}
		if _, err := lifecycle.Held(tx, c.id(), c.Worker.Agent.Epoch); err != nil {
			return err
		}
		if done, err := recall(tx, c, &outcome); done || err != nil {
			return err
		}
		if outcome, err = fn(tx); err != nil {
			return err
		}
		stored, err := json.Marshal(outcome)
		if err != nil {
			return err
		}
		return tx.SaveEffect(c.id(), c.Worker.Call, stored)
	})
	return outcome, err
}

// recall reads the outcome of a worker's call that has already taken effect.
func recall[T any](tx *db.Tx, c Caller, outcome *T) (done bool, err error) {
	if c.Worker == nil {
		return false, nil
	}
	stored, err := tx.Effect(c.id(), c.Worker.Call)
	if errors.Is(err, db.ErrNotFound) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return true, json.Unmarshal(stored, outcome)
}

// view runs fn in a read, with time to live brought up to date.
func view[T any](ctx context.Context, s *Service, fn func(*db.Tx) (T, error)) (T, error) {
	_ = s.Lifecycle.ExpireAll(ctx, s.DB) // a store that cannot be written can still be read
	return db.Query(ctx, s.DB, fn)
}

// checkText refuses a text argument that is past the size limit, or blank although it is required.
func checkText(argument, value string, required bool) error {
	if len(value) > MaxText {
		return remedy.InvalidArgument(argument, "has %d bytes, over the limit of 1 MiB: put the material in a file, and name that", len(value))
	}
	if required && strings.TrimSpace(value) == "" {
		return remedy.InvalidArgument(argument, "must not be empty")
	}
	return nil
}
