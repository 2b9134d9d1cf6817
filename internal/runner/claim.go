package runner

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/loop"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/spec"
)

// claim is one turn of one agent.
type claim struct {
	*Runner
	limits  lifecycle.Limits
	cancel  context.CancelFunc
	done    chan struct{}
	epoch   atomic.Int64 // 0 until the agent is claimed
	suspect atomic.Bool  // it was in flight at several crashes, and has finished no step since

	agent *db.Agent // as it was claimed, but for the length of its journal
}

func (c *claim) take(ctx context.Context, turn *db.Turn) {
	var news journal.News
	var stored []byte
	err := c.write(ctx, turn.User, func(tx *db.Tx) (err error) {
		if c.agent, err = c.life.Claim(tx, turn.Agent, c.owner); err != nil || c.agent == nil {
			return err
		}
		if stored, err = tx.Spec(turn.Agent); err == nil {
			news, err = lifecycle.News(tx, c.agent, c.agent.Signals, c.limits)
		}
		return err
	})
	if err == nil && c.agent != nil {
		c.epoch.Store(c.agent.Epoch)
		var rest loop.Rest
		if rest, err = c.run(ctx, stored, news); err != nil && ctx.Err() == nil && !errors.Is(err, lifecycle.ErrClaimLost) {
			rest, err = loop.Rest{Pause: pauseAfter(err)}, nil
		}
		if err == nil && rest != (loop.Rest{}) {
			err = c.write(ctx, turn.User, func(tx *db.Tx) error { return c.rest(tx, rest) })
		}
	}
	if err != nil && ctx.Err() == nil && !errors.Is(err, lifecycle.ErrClaimLost) {
		c.log.Error("a turn failed", "agent", turn.Agent, "error", err)
		sleep(ctx, time.Second) // it will be due again at once
	}
}

func (c *claim) run(ctx context.Context, stored []byte, news journal.News) (loop.Rest, error) {
	r, err := spec.Decode(stored)
	if err != nil {
		return loop.Rest{}, err
	}
	var state journal.State
	if c.agent.Entries > 0 {
		err := db.Retry(ctx, c.log, func() error {
			state = journal.State{}
			return c.db.Read(ctx, func(tx *db.Tx) error { return tx.Replay(c.agent.ID, 0, c.agent.Entries, state.Apply) })
		})
		if err != nil {
			return loop.Rest{}, err
		}
	}
	worker, err := c.builder.Build(ctx, c.agent, r, state.Setup, c)
	if err != nil {
		return loop.Rest{}, err
	}
	if worker.Note != c.agent.Note {
		if err := c.write(ctx, c.agent.User, func(tx *db.Tx) error { return c.saveNote(tx, worker.Note) }); err != nil {
			return loop.Rest{}, err
		}
	}
	return worker.Turn(ctx, c, &state, news)
}

func (c *claim) saveNote(tx *db.Tx, note string) error {
	a, err := lifecycle.Held(tx, c.agent.ID, c.agent.Epoch)
	if err != nil {
		return err
	}
	a.Note = note
	return tx.SaveAgent(a)
}

// pauseAfter returns the pause that follows a failed turn, which is then tried again every minute. Only an outage of
// the store is known to have cost nothing.
func pauseAfter(err error) *journal.Ending {
	problem := remedy.Problem{Cause: err.Error() + "\n", Remedy: remedy.AwaitRetry}
	if _, outage := errors.AsType[*db.UnavailableError](err); outage {
		problem.Remedy = remedy.AwaitOutageEnd
	}
	return &journal.Ending{Reason: journal.Unreachable, Problem: problem}
}

func (c *claim) rest(tx *db.Tx, rest loop.Rest) error {
	id, epoch := c.agent.ID, c.agent.Epoch
	switch {
	case rest.Park != nil:
		return c.life.Park(tx, id, epoch, rest.Park.Signals, tx.StoreTime(rest.Park.Until), c.limits)
	case rest.Ask != nil:
		return c.ask(tx, rest.Ask)
	default:
		return c.life.Pause(tx, id, epoch, rest.Pause.Reason, rest.Pause.Problem)
	}
}

// write is tried once even if ctx is done, so that a process which is ending keeps what it has paid for.
func (c *claim) write(ctx context.Context, user string, fn func(*db.Tx) error) error {
	return db.Retry(ctx, c.log, func() error { return c.db.Write(context.WithoutCancel(ctx), user, fn) })
}

// sleep reports whether it slept to the end.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
