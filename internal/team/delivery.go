package team

import (
	"context"
	"errors"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
)

// delivery lists what an answer hands to its caller for the first time. It is recorded before the answer is sent, because
// the client's next call could arrive before anything that is stored later. Undo takes it back if the answer is never sent.
type delivery struct {
	agents    []*db.Agent // whose result or pause it shows, as they were then
	messages  []*db.Message
	approvals []*db.Approval // those that ended its wait
	answered  []int64        // the leader's messages whose TeamSay call it answers
}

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
func (s *Service) deliver(ctx context.Context, c Caller, build func(*db.Tx) (*Answer, error)) (*Answer, error) {
	return write(ctx, s, c.User, delivering(c, build))
}

// delivering returns the body of a write transaction, which runs build and records the delivery of its answer, if it has one.
func delivering(c Caller, build func(*db.Tx) (*Answer, error)) func(*db.Tx) (*Answer, error) {
	return func(tx *db.Tx) (*Answer, error) {
		answer, err := build(tx)
		if err != nil || answer == nil {
			return nil, err
		}
		return answer, answer.delivery.record(tx, c, true)
	}
}

// record marks everything in d as delivered to the caller, or as undelivered.
func (d delivery) record(tx *db.Tx, c Caller, delivered bool) error {
	current, err := loadAgents(tx, idsOf(d.agents)...)
	errs := []error{err}
	for _, a := range current {
		if shown := d.agents[indexOf(d.agents, a.ID)]; a.Run != shown.Run || a.Status != shown.Status {
			continue // it has gone on since, so its flag is about a later result
		}
		if c.Worker != nil {
			a.DeliveredToParent = c.Worker.CallKey
		} else {
			a.DeliveredToLeader = delivered
		}
		errs = append(errs, tx.SaveAgent(a))
	}
	for _, m := range d.messages {
		errs = append(errs, tx.SetTaken(m.ID, delivered))
	}
	for _, a := range d.approvals {
		errs = append(errs, tx.SetAnnounced(a.ID, delivered))
	}
	for _, id := range d.answered {
		errs = append(errs, tx.SetAwaited(id, !delivered))
	}
	return errors.Join(errs...)
}

// Undo marks what an answer to the leader delivered as undelivered again, and wakes the waits that may want it.
func (s *Service) Undo(ctx context.Context, c Caller, answer *Answer) error {
	if answer.delivery.isEmpty() {
		return nil
	}
	return s.DB.Write(ctx, c.User, func(tx *db.Tx) error {
		tx.NotifyAll()
		return answer.delivery.record(tx, c, false)
	})
}
