// Package team holds the use cases: all that the leader, a worker or a person can do with a team of agents. The MCP
// tools, the command line and the dashboard call the same methods of [Service], each with a [Caller] that says who asks.
//
// No use case runs a worker. One that may wait returns a [Wait], which is then passed to [Service.Await] or, for a
// worker, to [Service.Poll]. Most answer with a [Report]: answer.go chooses what goes in it, fit.go cuts that to size,
// and delivery.go records what the caller has received, which for the leader takes the two steps in reservation.go.
// waitstate.go decides when a wait is over, and webonly.go when a researcher's web calls start to need approval.
// catchup.go brings a dependant up to date, and listing.go makes the entries of reports. draft.go follows a reply as it
// is written, and activity.go tells how a wait goes. The files named batch_ make and run batches, read_table.go pages their
// results, and removal.go removes them a few members at a time. needs.go lists what waits for a person,
// stalled.go finds agents that no process runs, and shown.go ties a person's request to what was shown. The other files are named
// after the use case that they hold.
//
// A request, such as [CreateRequest], is also its tool's arguments: the tags and order of its fields are the tool's
// schema. Its WaitSeconds is how long the caller means to wait afterwards.
package team

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/spec"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree"
)

// LocalUser is the user of stdio and of the command line.
const LocalUser = "local"

// MaxText is the size limit of a prompt or a message, in bytes.
const MaxText = 1 << 20

// Service carries out the use cases. Every field is required, unless its comment says when it is needed.
type Service struct {
	DB         *db.DB
	Lifecycle  *lifecycle.Machine
	Workspaces *workspace.Registry
	Worktrees  *worktree.Manager
	// Secrets are redacted from messages and views.
	Secrets *secret.Set
	// CheckRunnable returns why this process cannot run a queued agent, or nil if it can.
	CheckRunnable func(*db.Agent) error
	// Process is needed to deliver anything to the leader.
	Process Process
	// RunCheck runs an agent's check in a scratch checkout, as the agent's own turn would. It is needed only to merge work
	// that has a check.
	RunCheck func(context.Context, *db.Agent, worktree.Scratch) (journal.Check, error)
	// Background runs a job on the process's context, so that it outlives the request. It is needed where RunCheck is.
	Background func(job func(context.Context))

	reservations sync.Map // those of this process, from an answer's id to its *reservation

	bookmarks   memo[tablePage, bookmark]
	transcripts memo[string, *transcriptIndex] // by the agent's id
	taskLists   memo[string, tasksSoFar]       // likewise
	lastAtWork  sync.Map                       // by provider, when Processes last saw a living process run an agent on it
}

// Process is this process, among those that share the store.
type Process interface {
	// Join returns its id, and has the others see it as alive until leave is called.
	Join(ctx context.Context, stateDir string) (id string, leave func(), err error)
	// LeaveReceipt records, quickly and outside the store, that an answer was written. RecoverDead then confirms it.
	LeaveReceipt(stateDir, answer string) (remove func())
	// RecoverDead takes back the claims and the reservations of the processes that have died.
	RecoverDead(ctx context.Context, stateDir string) error
	// Alive returns the ids of the processes that are alive.
	Alive(ctx context.Context, stateDir string) []string
	// CannotRun says why a process with this one's settings could not run an agent, if it could not.
	CannotRun(*db.Agent) error
}

// Caller says who is calling. It is the leader, unless Worker or Person is set.
type Caller struct {
	User      string
	Workspace string
	// Person has the leader's powers, but what a person sees does not count as delivered to the leader.
	Person bool
	Worker *Worker
	// OnWait, if set, is called when Await begins, with a function that says what the awaited agents are doing.
	OnWait func(activities func(context.Context) string)

	conditions []Condition // see If
}

// Worker is a calling worker, in one of its tool calls.
type Worker struct {
	Agent       *db.Agent // its record as it was claimed
	Spec        spec.Spec
	CallKey     string // the key of the tool call, which is the same if the call runs again
	ResultLimit int    // the size limit of the call's result, in bytes
}

// Leader returns the leader of a user's workspace as a caller.
func (s *Service) Leader(user string) Caller {
	return Caller{User: user, Workspace: s.Workspaces.DirOf(user)}
}

// Person returns a user as a caller.
func (s *Service) Person(user string) Caller {
	return Caller{User: user, Workspace: s.Workspaces.DirOf(user), Person: true}
}

// id returns the id that stands for the caller as the sender of a message or the parent of an agent.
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

// answerLimit returns the size limit of an answer to the caller, in bytes.
func (c Caller) answerLimit() int {
	if c.Worker == nil {
		return MaxAnswer
	}
	return min(MaxAnswer, max(c.Worker.ResultLimit, fairShare))
}

// view stops the agents that have expired, and then runs fn in a read transaction.
func view[T any](ctx context.Context, s *Service, fn func(*db.Tx) (T, error)) (T, error) {
	// A store that cannot be written can still be read.
	_ = waitAtMost(upkeepTimeout, func() error { return s.Lifecycle.ExpireAll(ctx, s.DB) })
	return db.Query(ctx, s.DB, fn)
}

// write runs fn in a write transaction, and returns its value.
func write[T any](ctx context.Context, s *Service, user string, fn func(*db.Tx) (T, error)) (value T, err error) {
	err = s.DB.Write(ctx, user, func(tx *db.Tx) (err error) {
		value, err = fn(tx)
		return err
	})
	return value, err
}

// change stops the agents that have expired, and then runs fn in a write transaction. A worker's call takes effect
// once: fn's outcome is stored as JSON under the call's key, and is returned in place of running fn again.
func change[T any](ctx context.Context, s *Service, c Caller, fn func(*db.Tx) (T, error)) (none T, err error) {
	if err := s.Lifecycle.ExpireAll(ctx, s.DB); err != nil {
		return none, err
	}
	if c.Worker == nil {
		return write(ctx, s, c.User, guarded(c, fn))
	}
	return write(ctx, s, c.User, func(tx *db.Tx) (outcome T, err error) {
		if _, err := lifecycle.CheckClaim(tx, c.id(), c.Worker.Agent.Epoch); err != nil {
			return none, err
		}
		if found, err := loadOutcome(tx, c, &outcome); found || err != nil {
			return outcome, err
		}
		if outcome, err = fn(tx); err != nil {
			return none, err
		}
		stored, err := json.Marshal(outcome)
		if err != nil {
			return none, err
		}
		return outcome, tx.SaveEffect(c.id(), c.Worker.CallKey, stored)
	})
}

// loadOutcome reads the outcome that change stored for a worker's call, and reports whether there is one.
func loadOutcome[T any](tx *db.Tx, c Caller, outcome *T) (found bool, err error) {
	if c.Worker == nil {
		return false, nil
	}
	stored, err := tx.Effect(c.id(), c.Worker.CallKey)
	if errors.Is(err, db.ErrNotFound) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return true, json.Unmarshal(stored, outcome)
}

// checkText refuses a text argument that is past the size limit, or blank although it is required.
func checkText(argument, value string, required bool) error {
	if len(value) > MaxText {
		return remedy.InvalidArgument(argument,
			"has %d bytes, over the limit of 1 MiB: put the material in a file, and name that", len(value))
	}
	if required && strings.TrimSpace(value) == "" {
		return remedy.InvalidArgument(argument, "must not be empty")
	}
	return nil
}
