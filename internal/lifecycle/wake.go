package lifecycle

import (
	"errors"
	"fmt"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

// MaxWakes is how often a team's workers can wake finished workers between two messages from the leader.
const MaxWakes = 20

// Signal follows a broadcast. It signals the agent, but neither wakes a finished one nor resumes a paused one.
func (m *Machine) Signal(tx *db.Tx, id string) error {
	a, err := tx.Agent(id)
	if err != nil {
		return err
	}
	return errors.Join(passOnMail(tx, a), signal(tx, id, tx.Now))
}

// WakeByLeader follows a direct message from the leader. It wakes the agent if it is finished, resumes it and its descendants
// if they are paused, and renews the budget of their tree if that is spent.
func (m *Machine) WakeByLeader(tx *db.Tx, id string, limits Limits) error {
	a, err := tx.Agent(id)
	if err != nil {
		return err
	}
	descendants, err := tx.UnfinishedDescendants(id)
	if err != nil {
		return err
	}
	unit, _, err := limitReached(limits.Tree, tx.Spend, a.Root)
	if err != nil {
		return err
	}
	renew := unit != ""
	for _, member := range append(descendants, a) {
		renew = renew || member.Reason == journal.Budget
		if err := m.resume(tx, member.ID); err != nil {
			return err
		}
	}
	if renew {
		if err := tx.ResetSpend(a.Root); err != nil {
			return err
		}
	}
	return wake(tx, a, limits)
}

// wake has an agent act on a direct message. A batch also runs again what is not done.
func wake(tx *db.Tx, a *db.Agent, limits Limits) error {
	if err := errors.Join(passOnMail(tx, a), retryItems(tx, a)); err != nil {
		return err
	}
	if !a.Finished {
		return signal(tx, a.ID, tx.Now)
	}
	if err := reopenItem(tx, a, limits); err != nil {
		return err
	}
	return startNextRun(tx, a, limits)
}

// WakeByWorker follows a direct message from a worker. It signals an unfinished agent, and wakes a finished one. If a worker
// may not wake the agent, whyNot gives the reason for the sender.
func (m *Machine) WakeByWorker(tx *db.Tx, id string, limits Limits) (whyNot string, err error) {
	a, err := tx.Agent(id)
	if err != nil {
		return "", err
	}
	if !a.Finished && a.Batch.Failed == 0 { // nothing that is finished would run again
		return "", m.Signal(tx, id)
	}
	stopped := a.Status == db.Stopped
	if b, err := batchOf(tx, a); err != nil {
		return "", err
	} else if b != nil && b.Status == db.Stopped {
		stopped = true
	}
	if stopped {
		return "it is stopped, and only the leader can wake it", nil
	}
	team, err := tx.Team(a.Team)
	if err != nil {
		return "", err
	}
	if team.Wakes >= MaxWakes {
		return fmt.Sprintf("workers have woken finished workers %d times since the leader last spoke, which is the limit", MaxWakes), nil
	}
	team.Wakes++
	if err := tx.SaveTeam(team); err != nil {
		return "", err
	}
	if a.Reason == journal.Failing {
		if err := m.resume(tx, id); err != nil {
			return "", err
		}
	}
	return "", wake(tx, a, limits)
}

// resume ends an agent's pause. It touches any unfinished agent, so that its next claim does not find it stale.
func (m *Machine) resume(tx *db.Tx, id string) error {
	a, err := tx.Agent(id)
	if err != nil || a.Finished {
		return err
	}
	a.TouchedAt = tx.Now
	if a.Status != db.Paused {
		return tx.SaveAgent(a)
	}
	if a.Owner != "" { // it is trying its provider again, and keeps that claim
		setStatus(a, db.Running)
		return tx.SaveAgent(a)
	}
	setStatus(a, db.Queued)
	if err := tx.SaveAgent(a); err != nil {
		return err
	}
	return m.checkDependencies(tx, id) // an imported agent may still wait for some
}

// startNextRun wakes a finished agent. It drops the last run's output and check, and its response if that was delivered,
// which people can still read among its earlier answers.
// An agent that failed for a dependency is sent what its dependencies have so far.
func startNextRun(tx *db.Tx, a *db.Agent, limits Limits) error {
	if err := limits.checkMaxAgents(tx, a.User); err != nil {
		return err
	}
	reserved, err := tx.IsReserved(a) // the answer that holds the response may never be written
	if err != nil {
		return err
	}
	b, err := batchOf(tx, a)
	if err != nil {
		return err
	}
	a.Run++
	a.Seen = (a.DeliveredToLeader && !reserved) || a.DeliveredToParent != ""
	if b != nil { // its response is delivered as its batch's, which has no place for that of a run that failed
		a.Seen = a.Seen || b.Seen || a.Status != db.Done
	}
	a.Crashes = 0
	work, err := tx.Work(a.ID)
	if err != nil {
		return err
	}
	work.Output = nil
	work.Evidence.Check = nil
	if a.Seen && work.Response != "" {
		err = tx.KeepAnswer(a.ID, db.Answer{Run: a.Run - 1, At: a.TouchedAt, Text: work.Response})
		work.Response = ""
	}
	return errors.Join(err, tx.SaveWork(a.ID, work), startWithDependencyResults(tx, a))
}
