package team

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
)

// MaxWait is the longest that a call waits. A longer time is shortened to this.
const MaxWait = 600 * time.Second

// Wait says what a call waits for. It is stored with a worker's call, so its JSON form is a stored format.
type Wait struct {
	Team   string   `json:"team"`
	Agents []string `json:"agents,omitempty"` // their ids
	Own    bool     `json:"own,omitempty"`    // it is for the caller's own workers, in place of Agents
	Any    bool     `json:"any,omitempty"`    // one new result is enough
	Reply  bool     `json:"reply,omitempty"`  // it is for a message to the calling worker, and for no agent
	Notes  []string `json:"notes,omitempty"`  // from the use case, for the report that ends the wait
	// WorkspaceNotes are the workspace's problems, which the leader or a person is told on creating a worker.
	WorkspaceNotes []remedy.Problem `json:"-"`

	sent   []int64  // the leader's messages that this wait's report answers
	topics []string // what Await subscribes to
}

// AllNotes returns Notes, followed by each of WorkspaceNotes as explain words it.
func (w Wait) AllNotes(explain func(error) string) []string {
	notes := slices.Clone(w.Notes)
	for _, note := range w.WorkspaceNotes {
		notes = append(notes, explain(note))
	}
	return notes
}

// hearsOfBatchInstead reports whether a is a member that the wait does not name. Its pause is then no news: the batch pauses once
// none of its members can go on.
func (w Wait) hearsOfBatchInstead(a *db.Agent) bool {
	return a.IsMember() && !slices.Contains(w.Agents, a.ID)
}

func waitFor(team *db.Team, agents ...*db.Agent) Wait {
	wait := Wait{Team: team.Name}
	for _, a := range agents {
		wait.Agents = append(wait.Agents, a.ID)
		wait.topics = append(wait.topics, a.Root)
	}
	return wait
}

// WaitRequest is the arguments of AgentWait.
type WaitRequest struct {
	Agents      []string `json:"agents,omitempty" jsonschema:"Names or ids. Default: your workers that are unfinished or have a new result"`
	Mode        string   `json:"mode,omitempty" enum:"all,any" jsonschema:"Until all are finished (default), or any has a new result"`
	WaitSeconds *float64 `json:"wait_seconds,omitempty" jsonschema:"Default 45, at most 600"`
	Team        string   `json:"team,omitempty" jsonschema:"Default: default"`
}

// Wait returns the wait that a request describes. It does not block.
func (s *Service) Wait(ctx context.Context, c Caller, request WaitRequest) (Wait, error) {
	resolve := withTeam(c, request.Team, func(tx *db.Tx, team *db.Team) (Wait, error) {
		agents, err := findAgents(tx, c, team, "agents", request.Agents)
		wait := waitFor(team, agents...)
		wait.Any = request.Mode == "any"
		if len(agents) == 0 {
			wait.Own = true
			wait.topics = []string{team.ID}
		}
		return wait, err
	})
	if c.Worker != nil { // its call runs again each time that it is woken, and the names must mean the same agents
		return change(ctx, s, c, resolve)
	}
	return view(ctx, s, resolve)
}

// Await blocks the leader or a person until the wait is over or the timeout has passed, and then reports.
// With a timeout of 0 it only looks, so a pause or an approval that it shows will still end a later wait.
// The leader's answer must be passed to Confirm or Undo.
func (s *Service) Await(ctx context.Context, c Caller, wait Wait, timeout time.Duration) (*Answer, error) {
	changes, unsubscribe := s.DB.Subscribe(wait.topics...)
	defer unsubscribe()
	if c.OnWait != nil {
		c.OnWait(func(ctx context.Context) string { return s.activities(ctx, c, wait) })
	}
	timer := time.After(timeout)
	look := waitLook{Service: s, caller: c, wait: wait, blocking: timeout > 0, timedOut: timeout <= 0}
	recovered := false
	for delay := time.Millisecond; ; {
		var state *waitState
		answer, err := db.Query(ctx, s.DB, func(tx *db.Tx) (answer *Answer, err error) {
			state, answer, err = look.at(tx)
			return answer, err
		})
		if err != nil {
			return nil, err
		}
		if !recovered && s.recoverOwners(ctx, state.reserved) {
			recovered = true
			continue
		}
		if answer != nil && !answer.delivery.isEmpty() {
			if answer, err = look.deliver(ctx); answer == nil && err == nil {
				continue // another call was first, so state is out of date
			}
		}
		if answer != nil || err != nil {
			return answer, err
		}
		var recheck <-chan time.Time
		if state.inDoubt { // a confirmation wakes nobody
			recheck = time.After(delay)
			delay = min(2*delay, 250*time.Millisecond)
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-timer:
			look.timedOut = true
		case <-changes:
		case <-recheck:
		}
	}
}

// waitLook is how Await looks at the store.
type waitLook struct {
	*Service
	caller   Caller
	wait     Wait
	blocking bool // the call is willing to wait
	timedOut bool
}

// at returns the state of the wait, and its answer if it is over or has timed out.
func (l waitLook) at(tx *db.Tx) (*waitState, *Answer, error) {
	state, err := l.loadWaitState(tx, l.caller, l.wait)
	if err != nil || (!state.over && !l.timedOut) {
		return state, nil, err
	}
	answer, err := l.answerWait(tx, l.caller, l.wait, state, l.blocking)
	return state, answer, err
}

// deliver builds the leader's answer again in a write, as another call may have been first. If the store cannot be
// written, it returns the answer unrecorded, with a note.
func (l waitLook) deliver(ctx context.Context) (*Answer, error) {
	build := func(l waitLook) func(*db.Tx) (*Answer, error) {
		return func(tx *db.Tx) (*Answer, error) {
			_, answer, err := l.at(tx)
			return answer, err
		}
	}
	answer, cause := l.reservePromptly(ctx, l.caller.User, build(l))
	if cause == nil || ctx.Err() != nil {
		return answer, cause
	}
	note := fmt.Sprintf("A later call will show this again, because it could not be marked as delivered: %v.", cause)
	l.wait.Notes = append([]string{note}, l.wait.Notes...)
	answer, err := db.Query(ctx, l.DB, build(l))
	if answer != nil {
		answer.delivery = delivery{unrecorded: true}
	}
	return answer, err
}

// Poll is Await for a worker, and never blocks. It reports if the wait is over or has timed out. Otherwise it returns
// nil, and links the worker to the agents that it waits for, so that it is woken when one of them finishes or pauses.
func (s *Service) Poll(ctx context.Context, c Caller, wait Wait, timedOut bool) (*Answer, error) {
	return s.deliver(ctx, c, func(tx *db.Tx) (*Answer, error) {
		state, err := s.loadWaitState(tx, c, wait)
		if err != nil {
			return nil, err
		}
		if state.over || timedOut {
			if err := tx.SetLinks(c.id(), db.Awaits, nil); err != nil {
				return nil, err
			}
			return s.answerWait(tx, c, wait, state, false)
		}
		// A child needs no link: it wakes its parent anyway, and cannot be waiting for it.
		pending := slices.DeleteFunc(state.agents, func(a *db.Agent) bool { return a.Finished || a.Parent == c.id() })
		if err := refuseCycle(tx, c, "agents", pending); err != nil {
			return nil, err
		}
		return nil, tx.SetLinks(c.id(), db.Awaits, idsOf(pending))
	})
}

// refuseCycle keeps a worker from waiting, itself or through a new child, for an agent that waits for it.
func refuseCycle(tx *db.Tx, c Caller, argument string, targets []*db.Agent) error {
	if c.Worker == nil {
		return nil
	}
	for _, target := range targets {
		if cycle, err := lifecycle.WaitsFor(tx, target.ID, c.id()); err != nil {
			return err
		} else if cycle {
			return remedy.BlameArgument(argument, fmt.Errorf(
				"%s cannot finish before you do, so that would close a cycle; leave it out, and use TeamSay to talk to it",
				c.nameOf(target)))
		}
	}
	return nil
}
