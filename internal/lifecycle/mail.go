package lifecycle

import (
	"errors"
	"fmt"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

// MaxWakes is how often workers can wake finished workers between two messages from the leader.
const MaxWakes = 20

// Announce tells an agent that it has mail, without waking or resuming it.
func (l *Machine) Announce(tx *db.Tx, id string) error {
	a, err := tx.Agent(id)
	if err != nil {
		return err
	}
	return signal(tx, a, tx.Now)
}

// Rouse follows a direct message from the leader. It wakes a finished agent, resumes it and its descendants if they
// are paused, and grants their budget afresh if it is spent.
func (l *Machine) Rouse(tx *db.Tx, id string, limits Limits) error {
	a, err := tx.Agent(id)
	if err != nil {
		return err
	}
	below, err := Descendants(tx, id)
	if err != nil {
		return err
	}
	setting, _, err := reached(tx, a.Root, limits.Tree)
	if err != nil {
		return err
	}
	grant := setting != ""
	for _, member := range append(below, a) {
		grant = grant || member.Reason == journal.Budget
		if err := l.resume(tx, member.ID); err != nil {
			return err
		}
	}
	if grant {
		if err := tx.ResetSpend(a.Root); err != nil {
			return err
		}
	}
	if a.Finished {
		return revive(tx, a, limits)
	}
	return l.Announce(tx, id)
}

// Nudge follows a direct message from a worker. It wakes a finished agent if a worker may, and else says why not.
func (l *Machine) Nudge(tx *db.Tx, id string, limits Limits) (whyNot string, err error) {
	a, err := tx.Agent(id)
	if err != nil {
		return "", err
	}
	if !a.Finished {
		return "", signal(tx, a, tx.Now)
	}
	if a.Status == db.Stopped {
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
	return "", revive(tx, a, limits)
}

// resume lets an unfinished agent go on: now if it is paused, and otherwise when its turn comes, however old it is.
func (l *Machine) resume(tx *db.Tx, id string) error {
	a, err := tx.Agent(id)
	if err != nil || a.Finished {
		return err
	}
	if a.TouchedAt = tx.Now; a.Status != db.Paused {
		return tx.SaveAgent(a)
	}
	if a.Owner != "" { // it is trying its provider again
		setStatus(a, db.Running)
		return tx.SaveAgent(a)
	}
	needs, err := tx.Targets(id, db.Needs)
	if err != nil {
		return err
	}
	if len(needs) == 0 {
		return enqueue(tx, a)
	}
	setStatus(a, db.Queued)
	if err := tx.SaveAgent(a); err != nil {
		return err
	}
	return l.reviewNeeds(tx, id)
}

// revive starts a finished agent's next run.
func revive(tx *db.Tx, a *db.Agent, limits Limits) error {
	if err := limits.admit(tx, a.User); err != nil {
		return err
	}
	a.Run++
	a.Seen, a.Crashes = a.ToldLeader || a.ToldParent != "", 0
	product, err := tx.Product(a.ID)
	if err != nil {
		return err
	}
	if product.Output, product.Evidence.Check = nil, nil; a.Seen {
		product.Response = ""
	}
	return errors.Join(tx.SaveProduct(a.ID, product), handOverNeeds(tx, a), enqueue(tx, a))
}
