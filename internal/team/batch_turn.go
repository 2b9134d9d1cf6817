package team

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/spec"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace"
)

// batchTurn holds the state of one RunBatch call.
type batchTurn struct {
	*Service
	ws       *workspace.Workspace
	claimed  *db.Agent
	spec     spec.Spec
	limits   lifecycle.Limits
	isolated map[int]bool // the positions of the members whose worktrees it has registered
}

// RunBatch takes the turn of a claimed batch, and gives up the claim. It fixes the items, judges attempts, starts the members
// that there is room for, and concludes once all are finished. It goes by the store alone, so it can be cut off anywhere.
func (s *Service) RunBatch(ctx context.Context, b *db.Agent, sp spec.Spec) error {
	ws, err := s.Workspaces.Get(b.Workspace)
	if err != nil {
		return err
	}
	t := &batchTurn{Service: s, ws: ws, claimed: b, spec: sp, limits: lifecycle.LimitsOf(ws.Config), isolated: map[int]bool{}}
	if b.Batch.Total == 0 {
		if ended, err := t.fixItems(ctx); ended || err != nil {
			return err
		}
	}
	if t.isUndecided() && b.Batch.Done > 0 {
		if err := t.judge(ctx); err != nil {
			return err
		}
	}
	if hasOwnWorktree(b) {
		if err := t.isolateNext(ctx); err != nil {
			return err
		}
	}
	over, err := t.advance(ctx)
	if err != nil || over == nil {
		return err
	}
	return t.conclude(ctx, over)
}

// change runs fn in a write transaction with the batch as it is now, if the claim still stands.
func (t *batchTurn) change(ctx context.Context, fn func(*db.Tx, *db.Agent) error) error {
	return t.DB.Write(ctx, t.claimed.User, func(tx *db.Tx) error {
		b, err := lifecycle.CheckClaim(tx, t.claimed.ID, t.claimed.Epoch)
		if err != nil {
			return err
		}
		return fn(tx, b)
	})
}

// fixItems reads and stores the items of a batch that was made without them. It ends the turn if they cannot be read, or
// not yet.
func (t *batchTurn) fixItems(ctx context.Context) (ended bool, err error) {
	if ended, err = t.awaitSource(ctx); ended || err != nil {
		return ended, err
	}
	set, readErr := t.readItemsAtStart(ctx, t.ws, t.claimed, t.spec)
	if _, unavailable := errors.AsType[*db.UnavailableError](readErr); unavailable || ctx.Err() != nil {
		return false, cmp.Or(ctx.Err(), readErr)
	}
	return readErr != nil, t.change(ctx, func(tx *db.Tx, b *db.Agent) error {
		if set.endsWebOnly {
			if err := tx.EndWebOnly(b.ID); err != nil {
				return err
			}
		}
		if readErr != nil {
			problem := remedy.Problem{Cause: t.Secrets.Redact(readErr.Error()) + "\nOnce that is put right, a message has the batch read them again."}
			return t.Lifecycle.Finish(tx, b, journal.Ending{Reason: journal.DependencyFailed, Problem: problem})
		}
		if b.Batch.Total > 0 { // a commit that seemed to fail was stored
			return nil
		}
		return errors.Join(saveItemsNote(tx, b, strings.Join(set.notes, " ")), insertItems(tx, b.ID, set.items))
	})
}

// awaitSource parks the batch if the agent that has its items is unfinished, as after it was woken, and reports whether it did.
func (t *batchTurn) awaitSource(ctx context.Context) (parked bool, err error) {
	err = t.change(ctx, func(tx *db.Tx, b *db.Agent) error {
		sources, err := loadAgents(tx, t.spec.Batch.Source)
		if err != nil {
			return err
		}
		sources = slices.DeleteFunc(sources, func(a *db.Agent) bool { return a.Finished })
		parked = len(sources) > 0
		if err := tx.SetLinks(b.ID, db.Awaits, idsOf(sources)); err != nil || !parked {
			return err
		}
		return lifecycle.ParkBatch(tx, b, false)
	})
	return parked, err
}

// isUndecided reports whether the batch was one of attempts with no winner when it was claimed.
func (t *batchTurn) isUndecided() bool {
	return t.claimed.Batch.Kind == db.OfAttempts && t.claimed.Batch.Winner == 0
}

// judge awards the batch to one of its attempts, if one has won.
func (t *batchTurn) judge(ctx context.Context) error {
	winner, err := db.Query(ctx, t.DB, func(tx *db.Tx) (*db.Agent, error) { return pickWinner(tx, t.claimed.ID) })
	if err != nil || winner == nil {
		return err
	}
	return t.change(ctx, func(tx *db.Tx, b *db.Agent) error {
		if b.Signals != t.claimed.Signals { // an attempt has ended or was woken meanwhile, so the next turn judges again
			return nil
		}
		return t.Lifecycle.Award(tx, b, winner)
	})
}

// isolateNext registers the worktrees of the members that are about to start. Git cannot run inside a transaction.
func (t *batchTurn) isolateNext(ctx context.Context) error {
	var positions []int
	err := t.DB.Read(ctx, func(tx *db.Tx) error {
		positions = nil
		b, err := lifecycle.CheckClaim(tx, t.claimed.ID, t.claimed.Epoch)
		if err != nil {
			return err
		}
		items, err := lifecycle.NextItems(tx, b, t.limits)
		for _, item := range items {
			if member, err := memberOf(tx, item); err != nil {
				return err
			} else if member == nil {
				positions = append(positions, item.Position)
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	for _, position := range positions {
		if err := t.isolateMember(ctx, t.ws, t.claimed, t.spec, memberID(t.claimed.ID, position)); err != nil {
			return err
		}
		t.isolated[position] = true
	}
	return nil
}

// advance starts the next members, and ends the turn. If the batch has no work left, it returns that instead, still claimed.
func (t *batchTurn) advance(ctx context.Context) (over *db.Agent, err error) {
	err = t.change(ctx, func(tx *db.Tx, b *db.Agent) error {
		over = nil
		if t.isUndecided() && b.Signals != t.claimed.Signals { // there is more to judge
			return lifecycle.ParkBatch(tx, b, true)
		}
		b, err := lifecycle.TakeMail(tx, b, t.spec.DependsOn)
		if err != nil {
			return err
		}
		items, err := lifecycle.NextItems(tx, b, t.limits)
		if err != nil {
			return err
		}
		if cutShort, err := t.startItems(tx, b, items); err != nil {
			return err
		} else if cutShort {
			return lifecycle.ParkBatch(tx, b, true)
		}
		isOver, err := t.Lifecycle.SuspendBatch(tx, b, t.limits)
		if isOver {
			over = b
		}
		return err
	})
	return over, err
}

// conclude collects the work of a batch that had none left, and finishes it unless it has been given more since.
func (t *batchTurn) conclude(ctx context.Context, over *db.Agent) error {
	work, err := t.collect(ctx, t.ws, over, t.spec)
	if err != nil {
		return err
	}
	return t.change(ctx, func(tx *db.Tx, b *db.Agent) error {
		if b.Signals != over.Signals {
			return lifecycle.ParkBatch(tx, b, true)
		}
		b.Note = text.Storable(work.note)
		return t.Lifecycle.Conclude(tx, b, work.evidence)
	})
}
