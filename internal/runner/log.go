package runner

import (
	"context"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/loop"
)

// Commit implements loop.Log.
func (c *claim) Commit(ctx context.Context, progress journal.Progress, entries ...journal.Entry) (news journal.News, err error) {
	a := c.agent
	step := db.Step{Agent: a.ID, Epoch: a.Epoch, From: a.Entries, To: a.Entries + len(entries), Activity: progress.Activity}
	encoded := make([]string, len(entries))
	var letters []journal.Letter
	for i, entry := range entries {
		if encoded[i], err = entry.Encode(); err != nil {
			return news, err
		}
		letters = append(letters, entry.Mail...)
		if entry.Reply != nil {
			step.Model, step.Usage = entry.Reply.Model, entry.Reply.Usage
		} else if entry.Summary != nil {
			step.Model, step.Usage = entry.Summary.Model, entry.Summary.Usage
		}
	}
	store := func(tx *db.Tx) error {
		signals, err := c.life.Step(tx, a, step, encoded)
		for i := 0; i < len(letters) && err == nil; i++ {
			err = tx.SetTaken(letters[i].ID, true)
		}
		if err == nil && progress.Product != nil {
			err = tx.SaveProduct(a.ID, *progress.Product)
		}
		if err == nil {
			news, err = lifecycle.News(tx, a, signals, c.limits)
		}
		return err
	}
	if err := db.Retry(ctx, c.log, func() error { return c.db.Append(context.WithoutCancel(ctx), a.User, store) }); err != nil {
		return news, err
	}
	a.Entries = step.To
	if step.Model != "" && (c.suspect.Swap(false) || a.Status == db.Paused) {
		a.Status = db.Running
		err = c.write(ctx, a.User, func(tx *db.Tx) error { return c.life.Proceed(tx, a.ID, a.Epoch) })
	}
	return news, err
}

// Settle implements loop.Log.
func (c *claim) Settle(ctx context.Context, ending *journal.Ending) (settlement loop.Settlement, err error) {
	err = c.write(ctx, c.agent.User, func(tx *db.Tx) error {
		a, err := lifecycle.Held(tx, c.agent.ID, c.agent.Epoch)
		if err == nil && (ending == nil || ending.Reason == journal.Completed) {
			settlement.Waiting, err = c.life.Gather(tx, a)
		}
		if err == nil {
			settlement.News, err = lifecycle.News(tx, a, a.Signals, c.limits)
		}
		if err != nil || ending == nil || settlement.Waiting || len(settlement.Mail) > 0 {
			return err
		}
		return c.life.Finish(tx, a, *ending)
	})
	return settlement, err
}
