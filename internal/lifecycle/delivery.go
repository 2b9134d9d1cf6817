package lifecycle

import (
	"context"
	"errors"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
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
	a, err := tx.Agent(r.Agent)
	if errors.Is(err, db.ErrNotFound) {
		return nil
	}
	if err != nil || a.Run != r.Marks.Run || a.Status != r.Marks.Status {
		return err
	}
	a.DeliveredToLeader = delivered
	return tx.SaveAgent(a)
}
