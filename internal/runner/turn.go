package runner

import (
	"context"
	"encoding/json"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/gate"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/loop"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/spec"
)

// activeTurn is a turn that is under way in this process. It is the worker's loop.Log.
type activeTurn struct {
	*Runner
	limits lifecycle.Limits
	cancel context.CancelFunc
	done   chan struct{} // closed at the end of the turn
	epoch  atomic.Int64  // of its claim; 0 until the agent is claimed
	// lastWrite is when it last called write, by the store's clock.
	lastWrite atomic.Int64

	slot slot

	agent *db.Agent // as it was claimed, except that Entries, Status and Note are kept up to date
}

// take runs the turn to its end. If that fails with the agent still claimed, Runner.reconcile releases it.
func (t *activeTurn) take(ctx context.Context, turn *db.Turn) {
	if err := t.claimAndRun(ctx, turn); isFault(ctx, err) {
		t.log.Error("a turn failed", "agent", turn.Agent, "error", err)
		sleep(ctx, time.Second) // it will be due again at once
	}
}

// isFault tells a failure from a turn that was cut short on purpose: by a stop, a takeover or the end of the process.
func isFault(ctx context.Context, err error) bool {
	return err != nil && ctx.Err() == nil && !errors.Is(err, lifecycle.ErrClaimLost)
}

func (t *activeTurn) claimAndRun(ctx context.Context, turn *db.Turn) error {
	var inbox journal.Inbox
	var storedSpec []byte
	err := t.write(ctx, turn.User, func(tx *db.Tx) (err error) {
		if turn.ResumesAt != 0 && t.limits.ManualResume { // auto_resume was turned off during the pause
			if err := lifecycle.CancelAutoResume(tx, turn.Agent); err != nil {
				return err
			}
		}
		if t.agent, err = t.life.Claim(tx, turn.Agent, t.owner); err != nil || t.agent == nil {
			return err
		}
		if storedSpec, err = tx.Spec(turn.Agent); err != nil {
			return err
		}
		if !t.agent.IsBatch() {
			inbox, err = lifecycle.ReadInbox(tx, t.agent, t.agent.Signals, t.limits)
		}
		return err
	})
	if err != nil || t.agent == nil {
		return err
	}
	t.epoch.Store(t.agent.Epoch)
	suspension, err := t.run(ctx, storedSpec, inbox)
	if isFault(ctx, err) {
		suspension = loop.Suspension{Pause: pauseAfter(err)}
	} else if err != nil || suspension == (loop.Suspension{}) {
		return err
	}
	return t.write(ctx, turn.User, func(tx *db.Tx) error { return t.suspend(tx, suspension) })
}

// run takes the turn of a batch, or runs a worker until it ends or has to wait.
func (t *activeTurn) run(ctx context.Context, storedSpec []byte, inbox journal.Inbox) (loop.Suspension, error) {
	if t.agent.IsBatch() {
		return loop.Suspension{}, t.runBatch(ctx, storedSpec)
	}
	// Building takes twice the stack that a turn does, and a goroutine keeps what it has grown to. So that has one of its own.
	var worker *loop.Worker
	var state journal.State
	var building errgroup.Group
	building.Go(func() (err error) {
		worker, err = t.build(ctx, storedSpec, &state)
		return err
	})
	if err := building.Wait(); err != nil {
		return loop.Suspension{}, err
	}
	return worker.Turn(ctx, t, &state, inbox)
}

func (t *activeTurn) runBatch(ctx context.Context, storedSpec []byte) error {
	s, err := spec.Decode(storedSpec)
	if err != nil {
		return err
	}
	return db.Retry(ctx, t.log, func() error { return t.builder.RunBatch(ctx, t.agent, s) })
}

// build replays the agent's journal into state, and builds its worker.
func (t *activeTurn) build(ctx context.Context, storedSpec []byte, state *journal.State) (*loop.Worker, error) {
	s, err := spec.Decode(storedSpec)
	if err != nil {
		return nil, err
	}
	if t.agent.Entries > 0 {
		err := db.Retry(ctx, t.log, func() error {
			*state = journal.State{}
			return t.db.Read(ctx, func(tx *db.Tx) error { return tx.Replay(t.agent.ID, 0, t.agent.Entries, state.Apply) })
		})
		if err != nil {
			return nil, err
		}
	}
	return t.builder.Build(ctx, t.agent, s, state.Setup, t.ApprovalsOf(t.agent))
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

// suspend gives up the claim of an agent that has to wait: for an event, for an approval, or in a pause.
func (t *activeTurn) suspend(tx *db.Tx, suspension loop.Suspension) error {
	a := t.agent
	switch {
	case suspension.Park != nil: // a worker times its wait_seconds by this node's clock, which may differ from the store's
		return t.life.Park(tx, a.ID, a.Epoch, suspension.Park.Signals, tx.StoreTime(suspension.Park.Until), t.limits)
	case suspension.Ask != nil:
		return t.ask(tx, suspension.Ask)
	case suspension.Pause.ResetsAt != 0:
		return t.life.AwaitReset(tx, a.ID, a.Epoch, suspension.Pause.Problem.Cause, tx.StoreTime(suspension.Pause.ResetsAt), t.limits)
	default:
		return t.life.Pause(tx, a.ID, a.Epoch, suspension.Pause.Reason, suspension.Pause.Problem)
	}
}

// ask stores the request as an open approval, which the agent then waits for.
func (t *activeTurn) ask(tx *db.Tx, request *gate.Request) error {
	grant, err := json.Marshal(request.Grant)
	if err != nil {
		return err
	}
	return t.life.Ask(tx, t.agent.Epoch, &db.Approval{
		ID: db.NewID("apr"), User: t.agent.User, Team: t.agent.Team, Agent: t.agent.ID, AgentName: t.agent.Name,
		CallKey: request.Key, Tool: request.Tool, Summary: request.Summary, Reason: request.Reason, Path: request.Path,
		Permit: string(grant), Preview: request.Preview, NeedsPerson: request.Grant.LastGuard,
	})
}

// write runs fn in a transaction, and retries while the store is unavailable. It tries once even if ctx is done, so that a
// process which is ending stores the model calls that it has paid for.
func (t *activeTurn) write(ctx context.Context, user string, fn func(*db.Tx) error) error {
	timed := func(tx *db.Tx) error {
		t.lastWrite.Store(tx.Now)
		return fn(tx)
	}
	return db.Retry(ctx, t.log, func() error { return t.db.Write(context.WithoutCancel(ctx), user, timed) })
}
