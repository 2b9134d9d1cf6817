package lifecycle

import (
	"errors"
	"fmt"
	"slices"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/spec"
)

// The functions here follow a change to any agent, and do nothing unless that is a member or a batch, as each requires.

// failingAfter is how many of a batch's members must fail, with none done, for it to pause.
const failingAfter = 5

// batchOf returns the batch of which an agent is a member, or nil if there is none.
func batchOf(tx *db.Tx, a *db.Agent) (*db.Agent, error) {
	if !a.IsMember() {
		return nil, nil
	}
	return AgentIfAny(tx, a.Parent)
}

// moveItem puts the item at a position of a batch in a state.
func moveItem(tx *db.Tx, batch string, position int, state db.ItemState) error {
	item, err := tx.Item(batch, position)
	if errors.Is(err, db.ErrNotFound) { // the batch was removed
		return nil
	} else if err != nil {
		return err
	}
	was := item.State
	item.State = state
	return tx.SaveItem(batch, item, was)
}

// countEnd counts a member that has finished, and pauses its batch if that only fails.
func (m *Machine) countEnd(tx *db.Tx, a *db.Agent) error {
	if !a.IsMember() {
		return nil
	}
	state := db.ItemFailed
	if a.Status == db.Done {
		state = db.ItemDone
	}
	if err := moveItem(tx, a.Parent, a.Position, state); err != nil {
		return err
	}
	b, err := batchOf(tx, a)
	if err != nil || b == nil {
		return err
	}
	if showsFailing(a, b) {
		return m.pauseAsFailing(tx, b, a)
	}
	return resumeBatch(tx, b)
}

// showsFailing reports whether the end of the member a pauses its batch b. A member that fails again does not, or five hopeless
// items at the start would keep the others from ever running.
func showsFailing(a, b *db.Agent) bool {
	if b.Batch.Kind != db.OverItems || b.Finished || b.Reason == journal.Failing {
		return false
	}
	return a.Status == db.Failed && a.Run == 1 && b.Batch.Done == 0 && b.Batch.Failed >= failingAfter
}

// pauseAsFailing pauses a batch with the error of a member. A worker that created it is told, as no pause ends its wait.
func (m *Machine) pauseAsFailing(tx *db.Tx, b, member *db.Agent) error {
	cause := fmt.Sprintf("The first %d members to finish have all failed, so no more are started. %s\n", b.Batch.Failed, failureOf(member))
	b.TouchedAt = tx.Now
	if err := m.pause(tx, b, journal.Failing, remedy.Problem{Cause: cause, Remedy: remedy.Resume}); err != nil {
		return err
	}
	creator, err := AgentIfAny(tx, b.Parent)
	if err != nil || creator == nil {
		return err
	}
	if !b.WebOnly {
		if err := tx.EndWebOnly(creator.ID); err != nil {
			return err
		}
	}
	return send(tx, creator, []string{
		"A batch that you created has paused. Stop it with AgentStop, or correct its task with TeamSay, which has it go on.",
		journal.WrapResult(b.Name, StatusText(b), b.Problem.Cause),
	})
}

// failureOf says how a member ended that is not done.
func failureOf(a *db.Agent) string {
	if a.Problem.Cause == "" {
		return fmt.Sprintf("%s ended as %s.", a.Name, StatusText(a))
	}
	return fmt.Sprintf("%s ended as %s: %s", a.Name, StatusText(a), a.Problem.Error())
}

// followMember resumes the batch of a member that goes on, or is paused for a new reason. Its turn decides whether it pauses again.
func followMember(tx *db.Tx, a *db.Agent) error {
	b, err := batchOf(tx, a)
	if err != nil || b == nil {
		return err
	}
	return resumeBatch(tx, b)
}

// resumeBatch ends a pause that a batch took for its members' sake. A failing or stale one waits for a message, unless
// all of its items are done.
func resumeBatch(tx *db.Tx, b *db.Agent) error {
	needsMessage := (b.Reason == journal.Failing || b.Reason == journal.Stale) && b.Batch.Done < b.Batch.Total
	if b.Status != db.Paused || b.Owner != "" || needsMessage {
		return nil
	}
	return enqueue(tx, b)
}

// reopenItem counts a finished member as unfinished again, before it is woken by name. A finished batch reopens for it, and
// starts no other.
func reopenItem(tx *db.Tx, a *db.Agent, limits Limits) error {
	b, err := batchOf(tx, a)
	if err != nil || b == nil {
		return err
	}
	if b.Finished {
		if err := startNextRun(tx, b, limits); err != nil {
			return err
		}
	}
	item, err := tx.Item(b.ID, a.Position)
	if err != nil {
		return err
	}
	if item.State == db.ItemWaiting { // it passes the queue in which it waited with the batch's mail
		err = passOn(tx, b, item, a)
	} else {
		err = moveItem(tx, b.ID, a.Position, db.ItemStarted)
	}
	return errors.Join(err, signal(tx, b.ID, tx.Now))
}

// retryItems has all of a batch's items wait again that are neither done nor under way. Of attempts, it is only the winner's
// once there is one.
func retryItems(tx *db.Tx, b *db.Agent) error {
	if !b.IsBatch() {
		return nil
	}
	if b.Batch.Winner == 0 {
		return tx.RetryItems(b.ID)
	}
	item, err := tx.Item(b.ID, b.Batch.Winner)
	if err != nil || item.State == db.ItemStarted {
		return err
	}
	return moveItem(tx, b.ID, item.Position, db.ItemWaiting)
}

// stopMembers stops a batch's unfinished members, and skips the items that wait.
func (m *Machine) stopMembers(tx *db.Tx, b *db.Agent) error {
	members, err := tx.MembersIn(b.ID, db.ItemStarted)
	if err != nil {
		return err
	}
	for _, member := range members {
		if err := m.Stop(tx, member.ID); err != nil {
			return err
		}
	}
	return tx.SkipItems(b.ID)
}

// passOnMail sends a batch's unfinished members its mail. That does not wait for its turn, as they may hold every slot.
func passOnMail(tx *db.Tx, b *db.Agent) error {
	if !b.IsBatch() {
		return nil
	}
	b, err := tx.Agent(b.ID) // the mail may have ended WebOnly
	if err != nil {
		return err
	}
	members, err := tx.MembersIn(b.ID, db.ItemStarted)
	if err != nil {
		return err
	}
	for _, member := range members {
		item, err := tx.Item(b.ID, member.Position)
		if err != nil {
			return err
		}
		if err := errors.Join(passOn(tx, b, item, member), signal(tx, member.ID, tx.Now)); err != nil {
			return err
		}
	}
	return nil
}

// passOn sends a member the mail of its batch that it has not had, and saves its item, which is neither done nor failed, as started.
func passOn(tx *db.Tx, b *db.Agent, item *db.Item, member *db.Agent) error {
	mail, err := tx.MessagesAfter(b.ID, item.Heard)
	if err != nil {
		return err
	}
	if member.WebOnly && !b.WebOnly && len(mail) > 0 {
		if err := tx.EndWebOnly(member.ID); err != nil {
			return err
		}
	}
	for _, message := range mail {
		item.Heard = message.ID
		message.Recipient, message.RecipientName = member.ID, member.Name
		message.Taken, message.Awaited = false, false
		if err := tx.InsertMessage(message, member.Root); err != nil {
			return err
		}
	}
	was := item.State
	item.Member = member.ID
	item.State = db.ItemStarted
	return tx.SaveItem(b.ID, item, was)
}

// withoutSource leaves out the dependency from which a batch only takes its items. Sending each member all of those would cost
// the square of their number.
func withoutSource(tx *db.Tx, b *db.Agent, dependencies []*db.Agent) ([]*db.Agent, error) {
	if !b.IsBatch() {
		return dependencies, nil
	}
	stored, err := tx.Spec(b.ID)
	if err != nil {
		return nil, err
	}
	s, _ := spec.Decode(stored) // a damaged spec fails the batch's own turn, and must not keep a dependency from finishing
	isOnlySource := func(a *db.Agent) bool { return s.Batch.OnlySource && a.ID == s.Batch.Source }
	return slices.DeleteFunc(slices.Clone(dependencies), isOnlySource), nil
}
