package team

import (
	"context"
	"errors"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
)

// delivery lists what an answer hands to its caller for the first time. It is recorded before the answer is sent.
type delivery struct {
	agents    []*db.Agent // whose result or pause it shows, as they were then
	messages  []*db.Message
	approvals []*db.Approval // those that ended its wait
	answered  []int64        // the leader's messages whose TeamSay call it answers

	reservation *reservation // set once it is recorded for the leader
	unrecorded  bool
}

// Unrecorded reports that the store could not be written, so that what the answer holds will be delivered again.
func (answer *Answer) Unrecorded() bool { return answer.delivery.unrecorded }

func (d delivery) isEmpty() bool {
	return len(d.agents)+len(d.messages)+len(d.approvals)+len(d.answered) == 0
}

// hasReceived reports whether an earlier answer delivered an agent's result or pause to the caller. A worker's call that
// runs again, as after a crash, has not received what it was given the first time.
func (c Caller) hasReceived(a *db.Agent) bool {
	if c.Worker == nil {
		return a.DeliveredToLeader
	}
	return a.Parent == c.id() && a.DeliveredToParent != "" && a.DeliveredToParent != c.Worker.CallKey
}

// takesDelivery reports whether showing an agent's result or pause to the caller must be recorded as its delivery.
// A worker takes delivery only of its children's, and a person of none.
func (c Caller) takesDelivery(a *db.Agent) bool {
	if c.Worker == nil {
		return !c.Person && !a.DeliveredToLeader
	}
	return a.Parent == c.id() && a.DeliveredToParent == ""
}

// deliver runs build in a write transaction, and records the delivery of its answer, if it has one.
// The leader's answer must then be passed to Confirm or Undo.
func (s *Service) deliver(ctx context.Context, c Caller, build func(*db.Tx) (*Answer, error)) (*Answer, error) {
	if c.Worker == nil && !c.Person {
		return s.reserve(ctx, c.User, build)
	}
	return write(ctx, s, c.User, func(tx *db.Tx) (*Answer, error) {
		if c.Worker != nil {
			if _, err := lifecycle.CheckClaim(tx, c.id(), c.Worker.Agent.Epoch); err != nil {
				return nil, err
			}
		}
		answer, err := build(tx)
		if err != nil || answer == nil {
			return nil, err
		}
		return answer, answer.delivery.recordForParent(tx, c)
	})
}

// recordForParent marks the results in d as delivered to a worker's call. That needs no reservation, because the call runs
// again under the same key after a crash, and stopping the worker takes back the marks of a call that has no result.
func (d delivery) recordForParent(tx *db.Tx, c Caller) error {
	current, err := loadAgents(tx, idsOf(d.agents)...)
	errs := []error{err}
	for _, a := range current {
		if shown := d.agents[indexOf(d.agents, a.ID)]; a.Run != shown.Run || a.Status != shown.Status {
			continue // it has gone on since, so its flag is about a later result
		}
		a.DeliveredToParent = c.Worker.CallKey
		errs = append(errs, tx.SaveAgent(a))
	}
	return errors.Join(errs...)
}

// reserve marks everything in d as delivered to the leader, under a copy of base for each agent that it concerns.
func (d delivery) reserve(tx *db.Tx, base db.Reservation) error {
	byAgent := map[string]*db.Reservation{}
	marksOf := func(agent, team string) *db.Marks {
		if byAgent[agent] == nil {
			byAgent[agent] = &db.Reservation{Answer: base.Answer, Owner: base.Owner, User: base.User, Agent: agent, Team: team}
		}
		return &byAgent[agent].Marks
	}
	for _, a := range d.agents {
		*marksOf(a.ID, a.Team) = db.Marks{Run: a.Run, Status: a.Status}
	}
	for _, m := range d.messages {
		marks := marksOf(m.Sender, m.Team)
		marks.Messages = append(marks.Messages, m.ID)
	}
	for _, a := range d.approvals {
		marks := marksOf(a.Agent, a.Team)
		marks.Approvals = append(marks.Approvals, a.ID)
	}
	for _, id := range d.answered {
		m, err := tx.Envelope(id)
		if errors.Is(err, db.ErrNotFound) {
			continue // it was removed with its recipient
		} else if err != nil {
			return err
		}
		marks := marksOf(m.Recipient, m.Team)
		marks.Answered = append(marks.Answered, id)
	}
	for _, r := range byAgent {
		if err := lifecycle.Reserve(tx, r); err != nil {
			return err
		}
	}
	return nil
}
