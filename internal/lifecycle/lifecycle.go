// Package lifecycle is the only code that changes an agent's status, with all that follows for its parent, its
// children and those that depend on it. Each change takes the caller's transaction, so it is stored whole or not at all.
package lifecycle

import (
	"errors"
	"fmt"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

// maxError bounds the stored text of an error, which a provider may have written.
const maxError = 4000

// Machine makes the changes.
type Machine struct {
	// Observe hears, after the commit and in the process that made it, that an agent has finished, has paused or needs
	// approval. It must not block.
	Observe func(Event)
}

// Event is a change that somebody may want to act on.
type Event struct {
	Agent   db.Agent
	Message string
	Removed bool // it is no longer stored
}

func (l *Machine) announce(tx *db.Tx, event Event) {
	if l.Observe != nil {
		tx.After(func() { l.Observe(event) })
	}
}

// Create stores a new agent with its assignment. It starts once the agents that it needs are done.
func (l *Machine) Create(tx *db.Tx, a *db.Agent, recipe []byte, assignment *db.Message, needs []string, limits Limits) error {
	if err := limits.admit(tx, a.User); err != nil {
		return err
	}
	a.Status, a.Run, a.CreatedAt, a.TouchedAt = db.Queued, 1, tx.Now, tx.Now
	if len(needs) == 0 {
		a.RunAt = tx.Now
	}
	if err := tx.InsertAgent(a, recipe); err != nil {
		return err
	}
	if err := tx.InsertMessage(assignment, a.Root); err != nil || len(needs) == 0 {
		return err
	}
	if err := tx.SetLinks(a.ID, db.Needs, needs); err != nil {
		return err
	}
	return l.reviewNeeds(tx, a.ID)
}

// Restore stores an agent from a record. One that was unfinished is paused until somebody asks for it.
func (l *Machine) Restore(tx *db.Tx, a *db.Agent, recipe []byte) error {
	a.Finished = a.Status == db.Done || a.Status == db.Failed || a.Status == db.Stopped
	a.TouchedAt = tx.Now
	if !a.Finished {
		a.Status = db.Paused
		a.Reason = journal.Stale
		a.Problem = remedy.Problem{Cause: "It was imported unfinished.", Remedy: remedy.Resume}
	}
	return tx.InsertAgent(a, recipe)
}

// Stop ends an agent, unless it is finished, and all of its descendants.
func (l *Machine) Stop(tx *db.Tx, id string) error {
	a, err := tx.Agent(id)
	if err != nil {
		return err
	}
	if a.Finished {
		return l.stopChildren(tx, a)
	}
	return l.end(tx, a, journal.Stopped, "")
}

// Remove stops an agent and deletes it. Its descendants stay, stopped, and those that still need its result get that now.
func (l *Machine) Remove(tx *db.Tx, id string) error {
	if err := l.Stop(tx, id); err != nil {
		return err
	}
	a, err := tx.Agent(id)
	if err != nil {
		return err
	}
	if err := bequeath(tx, a); err != nil {
		return err
	}
	l.announce(tx, Event{Agent: *a, Removed: true})
	return tx.DeleteAgent(a)
}

// Expire stops an agent if it is unfinished and its time to live is over.
func (l *Machine) Expire(tx *db.Tx, id string) error {
	a, err := tx.Agent(id)
	if errors.Is(err, db.ErrNotFound) || err == nil && (a.Finished || !IsExpired(a, tx.Now)) {
		return nil
	} else if err != nil {
		return err
	}
	return l.end(tx, a, journal.Expired, "Its ttl_seconds ran out. Create a new agent, or fork this one, to go on.")
}

// IsExpired reports whether the agent's time to live is over.
func IsExpired(a *db.Agent, now int64) bool {
	return a.ExpiresAt > 0 && now > a.ExpiresAt
}

// end finishes an agent. Raising its epoch takes it from whoever runs it.
func (l *Machine) end(tx *db.Tx, a *db.Agent, reason journal.Reason, why string) error {
	switch reason {
	case journal.Completed:
		a.Status = db.Done
	case journal.Stopped, journal.Expired:
		a.Status = db.Stopped
	default:
		a.Status = db.Failed
	}
	a.Finished = true
	setProblem(a, reason, remedy.Problem{Cause: why})
	a.ToldLeader, a.ToldParent, a.TouchedAt = false, "", tx.Now
	unclaim(a, 0)
	if err := tx.SaveAgent(a); err != nil {
		return err
	}
	l.announce(tx, Event{Agent: *a, Message: a.Problem.Error()})
	for _, consequence := range []func(*db.Tx, *db.Agent) error{withdrawApprovals, l.stopChildren, wakeWaiters, l.reviewDependants} {
		if err := consequence(tx, a); err != nil {
			return err
		}
	}
	return tx.SetLinks(a.ID, db.Awaits, nil)
}

// pause sets an agent aside. One whose provider is unreachable tries again by itself.
func (l *Machine) pause(tx *db.Tx, a *db.Agent, reason journal.Reason, why remedy.Problem) error {
	again := a.Status == db.Paused && a.Reason == reason
	a.Status = db.Paused
	setProblem(a, reason, why)
	unclaim(a, 0)
	if reason == journal.Unreachable {
		a.RunAt = tx.Now + retryInterval.Milliseconds()
	}
	if again {
		return tx.SaveAgent(a)
	}
	a.ToldLeader = false
	l.announce(tx, Event{Agent: *a, Message: a.Problem.Error()})
	if err := tx.SaveAgent(a); err != nil {
		return err
	}
	return wakeWaiters(tx, a)
}

// setProblem records why an agent has stopped working.
func setProblem(a *db.Agent, reason journal.Reason, why remedy.Problem) {
	why.Cause = text.Shorten(text.Storable(why.Cause), maxError)
	a.Reason = reason
	a.Problem = why
	a.Activity = ""
}

// setStatus gives an agent a status that needs no explanation, and clears that of the one before.
func setStatus(a *db.Agent, status db.Status) {
	a.Status = status
	a.Reason = ""
	a.Problem = remedy.Problem{}
}

// unclaim takes an agent from its runner, if it has one, and sets when its next turn is due. 0 is "when woken".
func unclaim(a *db.Agent, runAt int64) {
	a.Epoch++
	a.Owner, a.RunAt = "", runAt
}

// enqueue makes an agent that nobody runs due at once.
func enqueue(tx *db.Tx, a *db.Agent) error {
	setStatus(a, db.Queued)
	a.Finished = false
	a.RunAt, a.TouchedAt = tx.Now, tx.Now
	return tx.SaveAgent(a)
}

func (l *Machine) stopChildren(tx *db.Tx, a *db.Agent) error {
	children, err := tx.Children(a.ID)
	// Later children may depend on earlier ones, and are to be stopped, not failed.
	for i := len(children) - 1; i >= 0 && err == nil; i-- {
		err = l.Stop(tx, children[i].ID)
	}
	return err
}

// wakeWaiters signals the parent, and whoever is in a call that waits for the agent.
func wakeWaiters(tx *db.Tx, a *db.Agent) error {
	waiters, err := tx.Waiters(a.ID, db.Awaits)
	if err != nil {
		return err
	}
	if a.Parent != "" {
		waiters = append(waiters, a.Parent)
	}
	for _, id := range waiters {
		waiter, err := tx.Agent(id)
		if err == nil {
			err = signal(tx, waiter, a.TouchedAt)
		}
		if err != nil && !errors.Is(err, db.ErrNotFound) {
			return err
		}
	}
	return nil
}

// signal tells an agent that something it may be waiting for has happened. If it is parked, its turn is due.
// It counts as touched when the cause was, so a child that is found stale does not make its parent fresh.
func signal(tx *db.Tx, a *db.Agent, touchedAt int64) error {
	if a.Finished {
		return nil
	}
	a.Signals++
	a.TouchedAt = max(a.TouchedAt, touchedAt)
	if a.Status == db.Running && a.Owner == "" && (a.RunAt == 0 || a.RunAt > tx.Now) {
		a.RunAt = tx.Now
	}
	return tx.SaveAgent(a)
}

// Descendants returns an agent's children, each followed by its own descendants.
func Descendants(tx *db.Tx, id string) ([]*db.Agent, error) {
	children, err := tx.Children(id)
	if err != nil {
		return nil, err
	}
	var all []*db.Agent
	for _, child := range children {
		below, err := Descendants(tx, child.ID)
		if err != nil {
			return nil, err
		}
		all = append(append(all, child), below...)
	}
	return all, nil
}

// Ending names how an agent ended, for a reader: "done" or "failed (max_iters)".
func Ending(a *db.Agent) string {
	if a.Reason == "" || a.Reason == journal.Completed || a.Reason == journal.Stopped {
		return string(a.Status)
	}
	return fmt.Sprintf("%s (%s)", a.Status, a.Reason)
}
