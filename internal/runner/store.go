package runner

import (
	"cmp"
	"context"
	"errors"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

// Commit implements loop.Log. It appends the entries to the journal, and returns what the worker must know before its next step.
func (t *activeTurn) Commit(ctx context.Context, progress journal.Progress, entries ...journal.Entry) (inbox journal.Inbox, err error) {
	a := t.agent
	step := db.Step{Agent: a.ID, Epoch: a.Epoch, From: a.Entries, To: a.Entries + len(entries), Activity: progress.Activity}
	encoded := make([]string, len(entries))
	var mail []journal.Mail
	for i, entry := range entries {
		if encoded[i], err = entry.Encode(); err != nil {
			return inbox, err
		}
		mail = append(mail, entry.Mail...)
		if entry.Reply != nil {
			step.Model = entry.Reply.Model
			step.Usage = entry.Reply.Usage
		} else if entry.Summary != nil {
			step.Model = entry.Summary.Model
			step.Usage = entry.Summary.Usage
		}
	}
	store := func(tx *db.Tx) error {
		signals, err := t.life.CommitStep(tx, a, step, encoded)
		if err != nil {
			return err
		}
		for _, taken := range mail {
			if err := tx.SetTaken(taken.ID, true); err != nil {
				return err
			}
		}
		if progress.Work != nil {
			if err := tx.SaveWork(a.ID, *progress.Work); err != nil {
				return err
			}
		}
		if progress.CallsOpen {
			inbox = journal.Inbox{Signals: signals}
			return nil
		}
		inbox, err = lifecycle.ReadInbox(tx, a, signals, t.limits)
		return err
	}
	if err := t.append(ctx, store); err != nil {
		if step.Model != "" && errors.Is(err, lifecycle.ErrClaimLost) { // the reply came just too late, and was paid for
			_, chargeErr := t.Charge(ctx, step.Model, step.Usage)
			err = cmp.Or(chargeErr, err)
		}
		return inbox, err
	}
	a.Entries = step.To
	// An answer of the model clears a suspect, and ends the pause of an agent that was trying its provider again.
	if step.Model != "" && (t.suspect.CompareAndSwap(t, nil) || a.Status == db.Paused) {
		a.Status = db.Running
		err = t.write(ctx, a.User, func(tx *db.Tx) error { return t.life.MarkHealthy(tx, a.ID, a.Epoch) })
	}
	return inbox, err
}

// Settle implements loop.Log. It finishes the agent with ending, unless that is nil, or a child or a message is still outstanding.
func (t *activeTurn) Settle(ctx context.Context, ending *journal.Ending) (inbox journal.Inbox, childrenUnfinished bool, err error) {
	err = t.write(ctx, t.agent.User, func(tx *db.Tx) error {
		a, err := lifecycle.CheckClaim(tx, t.agent.ID, t.agent.Epoch)
		if err != nil {
			return err
		}
		if ending == nil || ending.Reason == journal.Completed {
			if childrenUnfinished, err = t.life.CollectChildren(tx, a); err != nil {
				return err
			}
		}
		inbox, err = lifecycle.ReadInbox(tx, a, a.Signals, t.limits)
		if err != nil || ending == nil || childrenUnfinished || len(inbox.Mail) > 0 {
			return err
		}
		return t.life.Finish(tx, a, *ending)
	})
	return inbox, childrenUnfinished, err
}

// Show implements loop.Log.
func (t *activeTurn) Show(live func() journal.Live) {
	if live == nil {
		t.drafts.remove(t)
	} else {
		t.drafts.show(t, live)
	}
}

// Charge implements loop.Log.
func (t *activeTurn) Charge(ctx context.Context, model string, usage journal.Usage) (spent remedy.Problem, err error) {
	err = t.append(ctx, func(tx *db.Tx) (err error) {
		spent, err = lifecycle.ChargeLostCall(tx, t.agent, model, usage, t.limits)
		return err
	})
	return spent, err
}

// SaveNote implements loop.Log.
func (t *activeTurn) SaveNote(ctx context.Context, note string) error {
	if note == t.agent.Note {
		return nil
	}
	err := t.write(ctx, t.agent.User, func(tx *db.Tx) error {
		a, err := lifecycle.CheckClaim(tx, t.agent.ID, t.agent.Epoch)
		if err != nil {
			return err
		}
		a.Note = note
		return tx.SaveAgent(a)
	})
	t.agent.Note = note
	return err
}

// append is write for a change that may overlap those of other agents.
func (t *activeTurn) append(ctx context.Context, fn func(*db.Tx) error) error {
	return db.Retry(ctx, t.log, func() error { return t.db.Append(context.WithoutCancel(ctx), t.agent.User, fn) })
}
