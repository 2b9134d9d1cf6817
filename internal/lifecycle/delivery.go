package lifecycle

import (
	"context"
	"errors"
	"slices"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

// Reserve marks what r lists as delivered to the leader, and stores r so that this can be taken back.
func Reserve(tx *db.Tx, r *db.Reservation) error {
	if err := mark(tx, r, true); err != nil {
		return err
	}
	return tx.Reserve(r)
}

// TakeBack removes those of a user's reservations that match, and makes what they list undelivered again.
// It wakes the waits that may want that.
func TakeBack(tx *db.Tx, user string, match func(*db.Reservation) bool) error {
	all, err := tx.ReservationsOf(user)
	if err != nil {
		return err
	}
	for _, r := range all {
		if !match(r) {
			continue
		}
		if err := errors.Join(mark(tx, r, false), tx.DeleteReservation(r)); err != nil {
			return err
		}
		tx.NotifyAll()
	}
	return nil
}

// takeBackAll takes back every reservation of a process that has died, in one write for each user.
func takeBackAll(ctx context.Context, store *db.DB, owner string) error {
	all, err := db.Query(ctx, store, func(tx *db.Tx) ([]*db.Reservation, error) { return tx.ReservationsBy(owner) })
	users := map[string]bool{}
	for _, r := range all {
		users[r.User] = true
	}
	for user := range users {
		err = errors.Join(err, store.Write(ctx, user, func(tx *db.Tx) error {
			return TakeBack(tx, user, func(r *db.Reservation) bool { return r.Owner == owner })
		}))
	}
	return err
}

// takeBackUnheard makes the results of a stopped agent's children undelivered again, if they went to a call of its that
// has no result in its journal. Such a call does not run again, so the agent would never hear of them once it is woken.
func takeBackUnheard(tx *db.Tx, a *db.Agent) error {
	if a.Status == db.Done || a.IsBatch() {
		return nil
	}
	children, err := tx.Children(a.ID)
	children = slices.DeleteFunc(children, func(child *db.Agent) bool { return child.DeliveredToParent == "" })
	if err != nil || len(children) == 0 {
		return err
	}
	var state journal.State
	_ = tx.Replay(a.ID, 0, a.Entries, state.Apply) // a damaged journal must not keep the agent from being stopped
	unanswered := map[string]bool{}
	for i, call := range state.Calls {
		unanswered[state.CallKey(i)] = call.Result == nil
	}
	for _, child := range children {
		if unanswered[child.DeliveredToParent] {
			child.DeliveredToParent = ""
			err = errors.Join(err, tx.SaveAgent(child))
		}
	}
	return err
}

func mark(tx *db.Tx, r *db.Reservation, delivered bool) error {
	errs := []error{markResult(tx, r, delivered)}
	for _, id := range r.Marks.Messages {
		errs = append(errs, tx.SetTaken(id, delivered))
	}
	for _, id := range r.Marks.Approvals {
		errs = append(errs, tx.SetAnnounced(id, delivered))
	}
	for _, id := range r.Marks.Answered {
		errs = append(errs, tx.SetAwaited(id, !delivered))
	}
	return errors.Join(errs...)
}

// markResult leaves an agent alone that has gone on since, because its flag is then about a later result.
func markResult(tx *db.Tx, r *db.Reservation, delivered bool) error {
	if r.Marks.Status == "" {
		return nil
	}
	a, err := AgentIfAny(tx, r.Agent)
	if err != nil || a == nil || a.Run != r.Marks.Run || a.Status != r.Marks.Status {
		return err
	}
	a.DeliveredToLeader = delivered
	return tx.SaveAgent(a)
}
