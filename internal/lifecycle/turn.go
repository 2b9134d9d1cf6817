package lifecycle

import (
	"errors"
	"fmt"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

const (
	// Suspect is the number of crashes in a row after which agents resume one at a time, to find the one at fault.
	Suspect    = 2
	maxCrashes = 5
	staleAfter = 24 * time.Hour
	// retryInterval is how often an agent whose provider is unreachable tries again.
	retryInterval = time.Minute
)

// ErrClaimLost reports that the agent was stopped, removed or taken over since it was claimed.
var ErrClaimLost = errors.New("this process no longer runs the agent")

// Claim gives an agent whose turn is due to owner, under a new epoch. It returns nil if there is no turn to take.
func (l *Machine) Claim(tx *db.Tx, id, owner string) (*db.Agent, error) {
	a, err := tx.Agent(id)
	switch {
	case errors.Is(err, db.ErrNotFound):
		return nil, nil
	case err != nil || a.RunAt == 0 || a.RunAt > tx.Now:
		return nil, err
	case IsExpired(a, tx.Now):
		return nil, l.Expire(tx, id)
	case tx.Now-a.TouchedAt > staleAfter.Milliseconds():
		return nil, l.pause(tx, a, journal.Stale, remedy.Problem{
			Cause: "Nothing has touched it for over 24 hours, so it was not resumed unasked.", Remedy: remedy.Resume,
		})
	}
	if a.Status != db.Paused { // one that tries its provider again stays paused until it gets an answer
		a.Status = db.Running
	}
	a.Epoch++
	a.Owner, a.RunAt = owner, 0
	return a, tx.SaveAgent(a)
}

// Held returns the agent if the claim with this epoch still stands, and otherwise ErrClaimLost.
func Held(tx *db.Tx, id string, epoch int64) (*db.Agent, error) {
	a, err := tx.Agent(id)
	if errors.Is(err, db.ErrNotFound) || err == nil && a.Epoch != epoch {
		return nil, ErrClaimLost
	}
	return a, err
}

// Release leaves a claimed agent to the next runner.
func (l *Machine) Release(tx *db.Tx, id string, epoch int64) error {
	a, err := Held(tx, id, epoch)
	if err != nil {
		return err
	}
	return release(tx, a)
}

// Recover takes an agent from a process that has died.
func (l *Machine) Recover(tx *db.Tx, id string, epoch int64) error {
	a, err := Held(tx, id, epoch)
	if err != nil {
		return err
	}
	if a.Crashes++; a.Crashes >= maxCrashes {
		return l.end(tx, a, journal.CrashLoop, fmt.Sprintf("The server died %d times in a row during its step, so it may be the cause. "+
			"Read its transcript and the server's log; a message tries it again.", maxCrashes))
	}
	return release(tx, a)
}

func release(tx *db.Tx, a *db.Agent) error {
	if a.Status == db.Running {
		a.Status = db.Queued
	}
	unclaim(a, tx.Now)
	return tx.SaveAgent(a)
}

// Step stores a claimed agent's next journal entries, and charges the model call among them. claimed is its record as
// it was claimed. A step that is already stored, because its commit's answer was lost, is not stored twice.
func (l *Machine) Step(tx *db.Tx, claimed *db.Agent, step db.Step, entries []string) (signals int64, err error) {
	signals, err = tx.Advance(step)
	if errors.Is(err, db.ErrNotFound) {
		a, err := Held(tx, step.Agent, step.Epoch)
		if err != nil {
			return 0, err
		}
		return a.Signals, nil
	}
	if err == nil {
		err = tx.AppendEntries(step.Agent, step.From, entries)
	}
	if err != nil || step.Model == "" {
		return signals, err
	}
	return signals, charge(tx, claimed, step.Usage)
}

// Proceed marks a claimed agent as running and above suspicion, once it has finished a step.
func (l *Machine) Proceed(tx *db.Tx, id string, epoch int64) error {
	a, err := Held(tx, id, epoch)
	if err != nil {
		return err
	}
	setStatus(a, db.Running)
	a.Crashes = 0
	return tx.SaveAgent(a)
}

// News returns what a claimed agent must know before its next model call.
func News(tx *db.Tx, a *db.Agent, signals int64, limits Limits) (journal.News, error) {
	news := journal.News{Signals: signals}
	unread, err := tx.Unread(a.ID)
	if err != nil {
		return news, err
	}
	for _, m := range unread {
		letter := journal.Letter{ID: m.ID, Kind: m.Kind, From: m.SenderName, Text: m.Content}
		if m.Kind == journal.Order || m.Kind == journal.Chat {
			letter.Text = journal.WrapMessage(m.SenderName, m.Content)
		}
		news.Mail = append(news.Mail, letter)
	}
	news.Spent, err = limits.spent(tx, a)
	return news, err
}

// Park frees a claimed agent's slot until it is signalled, or until the given time if that is not 0. signals is its
// count from before it last looked at what it waits for: if that has risen, it looks again at once.
func (l *Machine) Park(tx *db.Tx, id string, epoch, signals, until int64, limits Limits) error {
	a, err := Held(tx, id, epoch)
	if err != nil {
		return err
	}
	if spent, err := limits.spent(tx, a); err != nil {
		return err
	} else if spent.Cause != "" {
		return l.pause(tx, a, journal.Budget, spent)
	}
	if a.Signals != signals {
		until = tx.Now
	}
	setStatus(a, db.Running)
	unclaim(a, until)
	return tx.SaveAgent(a)
}

// Ask frees a claimed agent's slot until its approval is answered.
func (l *Machine) Ask(tx *db.Tx, epoch int64, approval *db.Approval) error {
	a, err := Held(tx, approval.Agent, epoch)
	if err != nil {
		return err
	}
	setStatus(a, db.NeedsApproval)
	unclaim(a, 0)
	l.announce(tx, Event{Agent: *a, Message: fmt.Sprintf("%s needs approval %s for %s: %s", a.Name, approval.ID, approval.Tool, approval.Summary)})
	return errors.Join(tx.SaveApproval(approval), tx.SaveAgent(a))
}

// Pause sets a claimed agent aside.
func (l *Machine) Pause(tx *db.Tx, id string, epoch int64, reason journal.Reason, why remedy.Problem) error {
	a, err := Held(tx, id, epoch)
	if err != nil {
		return err
	}
	return l.pause(tx, a, reason, why)
}

// Gather prepares a claimed agent for its final answer to stand. It reports whether any of its children is unfinished;
// if none is, it sends the agent the results that it has not had.
func (l *Machine) Gather(tx *db.Tx, a *db.Agent) (unfinished bool, err error) {
	children, err := tx.Children(a.ID)
	if err != nil {
		return false, err
	}
	var untold []*db.Agent
	for _, child := range children {
		if !child.Finished {
			return true, nil
		}
		if child.ToldParent == "" {
			untold = append(untold, child)
		}
	}
	if len(untold) == 0 {
		return false, nil
	}
	for _, child := range untold {
		child.ToldParent = "mail"
		if err := tx.SaveAgent(child); err != nil {
			return false, err
		}
	}
	return false, handOver(tx, a, "The agents that you created have finished. Take in their results, then give your final answer.", untold)
}

// Finish ends a claimed agent's run.
func (l *Machine) Finish(tx *db.Tx, a *db.Agent, ending journal.Ending) error {
	if IsExpired(a, tx.Now) {
		return errors.Join(tx.SaveProduct(a.ID, ending.Product), l.Expire(tx, a.ID))
	}
	return errors.Join(tx.SaveProduct(a.ID, ending.Product), l.end(tx, a, ending.Reason, ending.Problem.Cause))
}
