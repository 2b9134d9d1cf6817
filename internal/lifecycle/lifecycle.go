// Package lifecycle is the only code that changes an agent's status, with all that follows for its parent, children,
// dependants and approvals. Each change takes the caller's transaction, so it is stored whole or not at all.
//
// An agent works in turns. Its RunAt says when the next turn is due, and is 0 while it waits for an event. A process
// claims a due agent under a new epoch. Each write of the turn must name that epoch, so raising it revokes the claim.
//
// This file creates and ends agents. turn.go has the changes that a claim's holder makes, recovery.go those that take
// claims back, wake.go what a message does, and approvals.go what an answer does. dependencies.go and limits.go hold those
// rules, reset.go those for a provider's limit that resets, and results.go words what an agent is told of others. delivery.go
// marks what the leader is sent, and takes that back if it never arrives. batch.go has what a batch's turn does, member.go
// what its members and its mail do to it, and table.go its response. worked.go counts the time at work.
package lifecycle

import (
	"errors"
	"fmt"
	"slices"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

// maxError bounds the stored text of an error, which a provider may have written.
const maxError = 4000

// Machine is the state machine for agents. The zero value is ready to use.
type Machine struct {
	// Observe, if set, is called after the commit, and only in the process that made it. It must not block.
	Observe func(Event)
}

// Event reports that an agent has finished, has paused, needs approval or was removed.
type Event struct {
	Agent   db.Agent
	Message string // the agent's problem, or the approval that it asks for
	Removed bool
}

func (m *Machine) emit(tx *db.Tx, event Event) {
	if m.Observe != nil {
		tx.After(func() { m.Observe(event) })
	}
}

// Create stores a new agent with its encoded spec and its first message. It is due once all of dependsOn are done.
func (m *Machine) Create(tx *db.Tx, a *db.Agent, spec []byte, assignment *db.Message, dependsOn []string, limits Limits) error {
	if err := limits.checkMaxAgents(tx, a.User); err != nil {
		return err
	}
	a.Status = db.Queued
	a.Run = 1
	a.CreatedAt, a.TouchedAt = tx.Now, tx.Now
	if len(dependsOn) == 0 {
		a.RunAt = tx.Now
	}
	if err := tx.InsertAgent(a, spec); err != nil {
		return err
	}
	if err := tx.InsertMessage(assignment, a.Root); err != nil || len(dependsOn) == 0 {
		return err
	}
	if err := tx.SetLinks(a.ID, db.Needs, dependsOn); err != nil {
		return err
	}
	return m.checkDependencies(tx, a.ID)
}

// Restore stores an imported agent. One that was unfinished is paused as stale, until the leader resumes it.
func (m *Machine) Restore(tx *db.Tx, a *db.Agent, spec []byte) error {
	a.Finished = a.Status == db.Done || a.Status == db.Failed || a.Status == db.Stopped
	a.TouchedAt = tx.Now
	if !a.Finished {
		a.Status = db.Paused
		a.Reason = journal.Stale
		a.Problem = remedy.Problem{Cause: "It was imported unfinished.", Remedy: remedy.Resume}
	}
	return tx.InsertAgent(a, spec)
}

// Stop stops an agent and all of its descendants. Those that are finished keep their status.
func (m *Machine) Stop(tx *db.Tx, id string) error {
	a, err := tx.Agent(id)
	if err != nil {
		return err
	}
	if a.Finished {
		return m.stopChildren(tx, a)
	}
	return m.end(tx, a, journal.Stopped, "")
}

// Remove stops agents and deletes them, in the order given, and passes over any that is gone. Their descendants stay, stopped.
// Dependants that have not started get the results first.
func (m *Machine) Remove(tx *db.Tx, ids ...string) error {
	detached, err := tx.Detached(ids)
	if err != nil {
		return err
	}
	var run []*db.Agent // detached ones that follow each other go together
	for _, id := range ids {
		if a := detached[id]; a != nil {
			run = append(run, a)
			continue
		}
		if err := m.delete(tx, run...); err != nil {
			return err
		}
		run = nil
		if err := m.removeAttached(tx, id); err != nil && !errors.Is(err, db.ErrNotFound) {
			return err
		}
	}
	return m.delete(tx, run...)
}

func (m *Machine) removeAttached(tx *db.Tx, id string) error {
	if err := m.Stop(tx, id); err != nil {
		return err
	}
	a, err := tx.Agent(id)
	if err != nil {
		return err
	}
	if err := sendResultToDependants(tx, a); err != nil {
		return err
	}
	return m.delete(tx, a)
}

func (m *Machine) delete(tx *db.Tx, agents ...*db.Agent) error {
	for _, a := range agents {
		m.emit(tx, Event{Agent: *a, Removed: true})
	}
	return tx.DeleteAgents(agents)
}

// IsExpired reports whether now is strictly after the end of the agent's time to live.
func IsExpired(a *db.Agent, now int64) bool {
	return a.ExpiresAt > 0 && now > a.ExpiresAt
}

func (m *Machine) expire(tx *db.Tx, a *db.Agent) error {
	if a.IsBatch() { // which cannot be forked
		return m.end(tx, a, journal.Expired, "Its ttl_seconds ran out. To go on, create a new batch of what is not done.")
	}
	return m.end(tx, a, journal.Expired, "Its ttl_seconds ran out. Create a new agent, or fork this one, to go on.")
}

// end finishes an agent with the status that goes with reason, revokes any claim on it, and applies the consequences.
func (m *Machine) end(tx *db.Tx, a *db.Agent, reason journal.Reason, why string) error {
	switch reason {
	case journal.Completed:
		a.Status = db.Done
	case journal.Stopped, journal.Expired:
		a.Status = db.Stopped
	default:
		a.Status = db.Failed
	}
	a.Finished = true
	a.DeliveredToLeader = false
	a.DeliveredToParent = ""
	a.TouchedAt = tx.Now
	a.ResumesAt = 0
	setProblem(a, reason, remedy.Problem{Cause: why})
	if err := saveUnclaimed(tx, a, 0); err != nil {
		return err
	}
	m.emit(tx, Event{Agent: *a, Message: a.Problem.Error()})
	consequences := []func(*db.Tx, *db.Agent) error{m.stopChildren, takeBackUnheard, m.countEnd, signalWaiters, m.checkDependants}
	for _, consequence := range consequences {
		if err := consequence(tx, a); err != nil {
			return err
		}
	}
	return errors.Join(tx.WithdrawApprovals(a.ID), tx.SetLinks(a.ID, db.Awaits, nil))
}

// pause pauses an agent and revokes any claim on it. One whose provider is unreachable is due again by itself.
func (m *Machine) pause(tx *db.Tx, a *db.Agent, reason journal.Reason, why remedy.Problem) error {
	var retryAt int64
	if reason == journal.Unreachable {
		retryAt = tx.Now + retryInterval.Milliseconds()
	}
	a.ResumesAt = 0
	return m.pauseUntil(tx, a, reason, why, retryAt)
}

// pauseUntil is pause for an agent that is due again at runAt, unless that is 0.
// Nobody is told of a pause that only repeats the last, as each failed retry does.
func (m *Machine) pauseUntil(tx *db.Tx, a *db.Agent, reason journal.Reason, why remedy.Problem, runAt int64) error {
	repeated := a.Status == db.Paused && a.Reason == reason
	a.Status = db.Paused
	a.DeliveredToLeader = a.DeliveredToLeader && repeated
	setProblem(a, reason, why)
	if err := saveUnclaimed(tx, a, runAt); err != nil || repeated {
		return err
	}
	m.emit(tx, Event{Agent: *a, Message: a.Problem.Error()})
	return errors.Join(followMember(tx, a), signalWaiters(tx, a))
}

// setProblem records why an agent has stopped working.
func setProblem(a *db.Agent, reason journal.Reason, why remedy.Problem) {
	why.Cause = text.Shorten(text.Storable(why.Cause), maxError)
	a.Reason = reason
	a.Problem = why
	a.Activity = ""
}

// setStatus gives an agent a status that needs no explanation, and clears the reason and problem of the last one.
func setStatus(a *db.Agent, status db.Status) {
	a.Status = status
	a.Reason = ""
	a.Problem = remedy.Problem{}
	a.ResumesAt = 0
}

// saveUnclaimed revokes any claim on an agent, sets when its next turn is due (0: when it is woken), and saves it.
func saveUnclaimed(tx *db.Tx, a *db.Agent, runAt int64) error {
	if err := clockOut(tx, a, tx.Now); err != nil {
		return err
	}
	a.Epoch++
	a.RunAt = runAt
	return tx.SaveAgent(a)
}

// enqueue makes an unclaimed agent due at once, and saves it.
func enqueue(tx *db.Tx, a *db.Agent) error {
	setStatus(a, db.Queued)
	a.Finished = false
	a.RunAt, a.TouchedAt = tx.Now, tx.Now
	return tx.SaveAgent(a)
}

// stopChildren stops the youngest first: a child may depend on an older one, and must end as stopped, not as failed.
func (m *Machine) stopChildren(tx *db.Tx, a *db.Agent) error {
	if a.IsBatch() {
		return m.stopMembers(tx, a)
	}
	children, err := tx.Children(a.ID)
	if err != nil {
		return err
	}
	for _, child := range slices.Backward(children) {
		if err := m.Stop(tx, child.ID); err != nil {
			return err
		}
	}
	return nil
}

// signalWaiters signals an agent's parent, and every agent with a call that waits for it. They count as touched when
// the agent was, so that a child which is found stale does not make its parent fresh.
func signalWaiters(tx *db.Tx, a *db.Agent) error {
	waiters, err := tx.Waiters(a.ID, db.Awaits)
	if err != nil {
		return err
	}
	if a.Parent != "" {
		waiters = append(waiters, a.Parent)
	}
	for _, id := range waiters {
		if err := signal(tx, id, a.TouchedAt); err != nil && !errors.Is(err, db.ErrNotFound) {
			return err
		}
	}
	return nil
}

// signal tells an unfinished agent that something it may be waiting for has happened. If it is parked, it becomes due.
func signal(tx *db.Tx, id string, touchedAt int64) error {
	a, err := tx.Agent(id)
	if err != nil || a.Finished {
		return err
	}
	a.Signals++
	a.TouchedAt = max(a.TouchedAt, touchedAt)
	if parked := a.Status == db.Running && a.Owner == ""; parked && !isDue(a, tx.Now) {
		a.RunAt = tx.Now
	}
	return tx.SaveAgent(a)
}

func isDue(a *db.Agent, now int64) bool { return a.RunAt != 0 && a.RunAt <= now }

// AgentIfAny returns an agent, or nil if it has been deleted.
func AgentIfAny(tx *db.Tx, id string) (*db.Agent, error) {
	a, err := tx.Agent(id)
	if errors.Is(err, db.ErrNotFound) {
		return nil, nil
	}
	return a, err
}

// StatusText returns an agent's status for a reader, with its reason where that adds something: "done", "failed (max_iters)".
func StatusText(a *db.Agent) string {
	if a.Reason == "" || a.Reason == journal.Completed || a.Reason == journal.Stopped {
		return string(a.Status)
	}
	return fmt.Sprintf("%s (%s)", a.Status, a.Reason)
}
