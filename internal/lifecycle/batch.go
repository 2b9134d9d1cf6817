package lifecycle

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

// The functions here make up a batch's turn. Each takes the batch b as CheckClaim has returned it in the same transaction.

// TakeMail marks a batch's mail as read, and returns the batch as it is then. A message brings along the newer results of its
// dependencies, as for any agent.
func TakeMail(tx *db.Tx, b *db.Agent, dependencies []string) (*db.Agent, error) {
	unread, err := tx.Unread(b.ID)
	if err != nil {
		return nil, err
	}
	addressed := false
	for _, message := range unread {
		addressed = addressed || message.Kind == journal.Instruction || message.Kind == journal.Chat
		if err := tx.SetTaken(message.ID, true); err != nil {
			return nil, err
		}
	}
	if !addressed || len(dependencies) == 0 {
		return b, nil
	}
	var existing []*db.Agent
	for _, id := range dependencies {
		if dependency, err := AgentIfAny(tx, id); err != nil {
			return nil, err
		} else if dependency != nil {
			existing = append(existing, dependency)
		}
	}
	if err := errors.Join(SendNews(tx, b, existing, ""), passOnMail(tx, b)); err != nil {
		return nil, err
	}
	return tx.Agent(b.ID)
}

// NextItems returns the waiting items whose members can start now, in order.
//
// A batch leaves the last place under MaxAgents to others. But it can always have one member, because the agents that hold
// those places may all be waiting for it.
func NextItems(tx *db.Tx, b *db.Agent, limits Limits) ([]*db.Item, error) {
	started, err := tx.CountStarted(b.ID)
	if err != nil {
		return nil, err
	}
	room := cmp.Or(limits.Window, b.Batch.Total) - started
	if limits.MaxAgents > 0 && room > 0 {
		unfinished, err := tx.CountUnfinished(b.User)
		if err != nil {
			return nil, err
		}
		room = min(room, max(limits.MaxAgents-unfinished-1, 1-started))
	}
	if room <= 0 {
		return nil, nil
	}
	if spent, err := limits.checkSpend(tx, b); err != nil || spent.Cause != "" {
		return nil, err
	}
	return tx.ItemsIn(b.ID, db.ItemWaiting, room)
}

// StartMember is Create for the member of one of NextItems. It gets the batch's mail after its assignment.
func (m *Machine) StartMember(tx *db.Tx, b *db.Agent, item *db.Item, member *db.Agent, spec []byte, assignment *db.Message) error {
	if err := m.Create(tx, member, spec, assignment, nil, Limits{}); err != nil {
		return err
	}
	item.Heard = 0 // an earlier member of the item has been deleted
	return passOn(tx, b, item, member)
}

// WakeMember wakes the finished member of one of NextItems, with the batch's mail that it has not had.
func WakeMember(tx *db.Tx, b *db.Agent, item *db.Item, member *db.Agent) error {
	return errors.Join(passOn(tx, b, item, member), startNextRun(tx, member, Limits{}))
}

// Award makes a done member the winner among a batch's attempts, and stops the others.
func (m *Machine) Award(tx *db.Tx, b, winner *db.Agent) error {
	return errors.Join(tx.SetWinner(b.ID, winner.Position), m.stopMembers(tx, b))
}

// ParkBatch ends a batch's turn. It is due at its next signal, or at once if again is set.
func ParkBatch(tx *db.Tx, b *db.Agent, again bool) error {
	var runAt int64
	if again {
		runAt = tx.Now
	}
	b.Crashes = 0
	setStatus(b, db.Running)
	return saveUnclaimed(tx, b, runAt)
}

// SuspendBatch ends the turn of a batch that has started all of NextItems. It parks while a member can go on, and otherwise
// takes on their pause. If it has no work left, it keeps its claim, and over is true.
func (m *Machine) SuspendBatch(tx *db.Tx, b *db.Agent, limits Limits) (over bool, err error) {
	if goesOn, err := tx.AnyGoesOn(b.ID); err != nil {
		return false, err
	} else if goesOn {
		return false, ParkBatch(tx, b, false)
	}
	b.Crashes = 0
	paused, err := tx.MembersIn(b.ID, db.ItemStarted)
	if err != nil {
		return false, err
	}
	if len(paused) > 0 {
		// The pause that says most of the batch is one that needs a message, and else the one that ends soonest.
		first := slices.MinFunc(paused, func(a, b *db.Agent) int { return cmp.Compare(a.RunAt, b.RunAt) })
		b.ResumesAt = first.ResumesAt
		return false, m.pauseUntil(tx, b, first.Reason, first.Problem, 0)
	}
	waiting, err := tx.ItemsIn(b.ID, db.ItemWaiting, 1)
	if err != nil || len(waiting) == 0 {
		return err == nil, err
	}
	spent, err := limits.checkSpend(tx, b) // nothing else keeps a batch from having one member
	if err != nil {
		return false, err
	}
	return false, m.pause(tx, b, journal.Budget, spent)
}

// Conclude finishes a batch that has no work left, with the evidence of all its members. One that has a winner ends as that did.
func (m *Machine) Conclude(tx *db.Tx, b *db.Agent, evidence journal.Evidence) error {
	ending := journal.Ending{Reason: journal.Completed, Work: journal.Work{Evidence: evidence}}
	var err error
	switch {
	case b.Batch.Winner > 0:
		ending, err = endingOfWinner(tx, b)
	case b.Batch.Kind == db.OfAttempts:
		ending.Reason = journal.CheckFailed
		summary := fmt.Sprintf("None of its %d attempts passed the check. Each is kept with its own diff, and a message has them try again.",
			b.Batch.Total)
		ending.Problem, err = withFirstFailure(tx, b, summary)
	case b.Batch.Done < b.Batch.Total:
		ending.Reason = journal.ItemsFailed
		summary := fmt.Sprintf("It could not finish %d of its %d items. A message runs again only what is not done.",
			b.Batch.Total-b.Batch.Done, b.Batch.Total)
		ending.Problem, err = withFirstFailure(tx, b, summary)
	}
	if err != nil {
		return err
	}
	return m.Finish(tx, b, ending)
}

// endingOfWinner returns how the winner ended, which may have been woken since it won. It gives b the winner's model.
func endingOfWinner(tx *db.Tx, b *db.Agent) (journal.Ending, error) {
	item, err := tx.Item(b.ID, b.Batch.Winner)
	if err != nil {
		return journal.Ending{}, err
	}
	winner, err := AgentIfAny(tx, item.Member)
	if err != nil || winner == nil {
		return journal.Ending{Reason: journal.ItemsFailed, Problem: remedy.Problem{Cause: "The attempt that won has been deleted."}}, err
	}
	b.Model = winner.Model
	work, err := tx.Work(winner.ID)
	return journal.Ending{Reason: winner.Reason, Problem: winner.Problem, Work: work}, err
}

// withFirstFailure returns a summary, followed by the error of the batch's first member that failed.
func withFirstFailure(tx *db.Tx, b *db.Agent, summary string) (remedy.Problem, error) {
	failed, err := tx.ItemsIn(b.ID, db.ItemFailed, 1)
	if err != nil || len(failed) == 0 {
		return remedy.Problem{Cause: summary}, err
	}
	member, err := AgentIfAny(tx, failed[0].Member)
	if err != nil || member == nil {
		return remedy.Problem{Cause: summary}, err
	}
	return remedy.Problem{Cause: summary + " " + failureOf(member)}, nil
}
