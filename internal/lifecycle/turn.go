package lifecycle

import (
	"errors"
	"slices"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

const (
	staleAfter    = 24 * time.Hour
	retryInterval = time.Minute // for an agent whose provider is unreachable
)

// ErrClaimLost reports that the agent was stopped, removed or taken over since it was claimed.
var ErrClaimLost = errors.New("this process no longer runs the agent")

// Claim gives a due agent to the process owner, under a new epoch. It returns nil if the agent is gone or not due, and
// also if it is expired or stale, in which case it is stopped or paused.
func (m *Machine) Claim(tx *db.Tx, id, owner string) (*db.Agent, error) {
	a, err := AgentIfAny(tx, id)
	switch {
	case err != nil || a == nil || !isDue(a, tx.Now):
		return nil, err
	case IsExpired(a, tx.Now):
		return nil, m.expire(tx, a)
	}
	a.TouchedAt = max(a.TouchedAt, a.ResumesAt)
	stale, err := IsIdleSince(tx, a, tx.Now-staleAfter.Milliseconds())
	if err != nil {
		return nil, err
	}
	if stale {
		const cause = "Nothing has touched it for over 24 hours, so it was not resumed unasked."
		return nil, m.pause(tx, a, journal.Stale, remedy.Problem{Cause: cause, Remedy: remedy.Resume})
	}
	a.Epoch++
	a.Owner, a.ClaimedAt = owner, tx.Now
	a.RunAt = 0
	if a.Reason == journal.Unreachable { // one that tries its provider again stays paused until it gets an answer
		return a, tx.SaveAgent(a)
	}
	setStatus(a, db.Running)
	return a, errors.Join(tx.SaveAgent(a), followMember(tx, a))
}

// CheckClaim returns the agent if the claim with this epoch still stands, and otherwise ErrClaimLost.
func CheckClaim(tx *db.Tx, id string, epoch int64) (*db.Agent, error) {
	a, err := tx.Agent(id)
	if errors.Is(err, db.ErrNotFound) || (err == nil && a.Epoch != epoch) {
		return nil, ErrClaimLost
	}
	return a, err
}

// CommitStep appends encoded entries to a claimed agent's journal, and returns the agent's count of signals. A model call
// among them is charged, and clears its crashes. A step that is sent again, because the answer to its commit was lost, is
// not stored twice.
func (m *Machine) CommitStep(tx *db.Tx, claimed *db.Agent, step db.Step, entries []string) (signals int64, err error) {
	signals, err = tx.Advance(step)
	if errors.Is(err, db.ErrNotFound) { // either the claim is lost, or the step is already stored
		a, err := CheckClaim(tx, step.Agent, step.Epoch)
		if err != nil {
			return 0, err
		}
		return a.Signals, nil
	}
	if err != nil {
		return 0, err
	}
	if err := tx.AppendEntries(step.Agent, step.From, entries); err != nil || step.Model == "" {
		return signals, err
	}
	return signals, charge(tx, claimed, step.Model, step.Usage)
}

// MarkHealthy follows the first model reply after crashes or an outage. It marks the agent as running.
func (m *Machine) MarkHealthy(tx *db.Tx, id string, epoch int64) error {
	a, err := CheckClaim(tx, id, epoch)
	if err != nil {
		return err
	}
	setStatus(a, db.Running)
	return errors.Join(tx.SaveAgent(a), followMember(tx, a))
}

// ReadInbox returns what a claimed agent must know before its next model call: its unread mail, and any spent budget.
// Results come before the other mail, so that the last that the agent reads is what it is asked to do.
func ReadInbox(tx *db.Tx, a *db.Agent, signals int64, limits Limits) (journal.Inbox, error) {
	inbox := journal.Inbox{Signals: signals}
	unread, err := tx.Unread(a.ID)
	if err != nil {
		return inbox, err
	}
	var requests []journal.Mail
	for _, message := range unread {
		mail := journal.Mail{ID: message.ID, Kind: message.Kind, From: message.SenderName, Text: message.Content}
		if message.Kind == journal.Instruction || message.Kind == journal.Chat {
			mail.Text = journal.WrapMessage(message.SenderName, message.Content)
		}
		if message.Kind == journal.Results {
			inbox.Mail = append(inbox.Mail, mail)
		} else {
			requests = append(requests, mail)
		}
	}
	inbox.Mail = append(inbox.Mail, requests...)
	inbox.Spent, err = limits.checkSpend(tx, a)
	return inbox, err
}

// Park ends a turn that has to wait. The agent stays running, and is due at its next signal, or at until if that is not 0.
// signals is its count from before it last looked at what it waits for: if the count has risen since, it is due at once.
// An agent whose budget is spent is paused instead.
func (m *Machine) Park(tx *db.Tx, id string, epoch, signals, until int64, limits Limits) error {
	a, err := CheckClaim(tx, id, epoch)
	if err != nil {
		return err
	}
	spent, err := limits.checkSpend(tx, a)
	switch {
	case err != nil:
		return err
	case spent.Cause != "":
		return m.pause(tx, a, journal.Budget, spent)
	case a.Signals != signals:
		until = tx.Now
	}
	setStatus(a, db.Running)
	return saveUnclaimed(tx, a, until)
}

// Pause ends a turn by pausing the agent.
func (m *Machine) Pause(tx *db.Tx, id string, epoch int64, reason journal.Reason, why remedy.Problem) error {
	a, err := CheckClaim(tx, id, epoch)
	if err != nil {
		return err
	}
	return m.pause(tx, a, reason, why)
}

// CollectChildren is called when a claimed agent has a final answer. It reports whether any of its children is unfinished.
// If none is, it sends the agent the results of the children that it has not heard from.
func (m *Machine) CollectChildren(tx *db.Tx, a *db.Agent) (unfinished bool, err error) {
	children, err := tx.Children(a.ID)
	if err != nil {
		return false, err
	}
	if slices.ContainsFunc(children, func(child *db.Agent) bool { return !child.Finished }) {
		return true, nil
	}
	undelivered := slices.DeleteFunc(children, func(child *db.Agent) bool { return child.DeliveredToParent != "" })
	if len(undelivered) == 0 {
		return false, nil
	}
	for _, child := range undelivered {
		child.DeliveredToParent = "mail"
		if err := tx.SaveAgent(child); err != nil {
			return false, err
		}
	}
	return false, sendChildResults(tx, a, undelivered)
}

// Finish ends the run of an agent that CheckClaim has returned. If its time to live is over, it ends as expired, with its work.
func (m *Machine) Finish(tx *db.Tx, a *db.Agent, ending journal.Ending) error {
	if IsExpired(a, tx.Now) {
		return errors.Join(tx.SaveWork(a.ID, ending.Work), m.expire(tx, a))
	}
	return errors.Join(tx.SaveWork(a.ID, ending.Work), m.end(tx, a, ending.Reason, ending.Problem.Cause))
}
