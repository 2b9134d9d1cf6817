package team

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
)

// An answer to the leader is delivered in two steps, because the client's next call can arrive before anything that is
// stored after the answer is written. First what it holds is marked as delivered, and reserved in this process's name.
// Then Confirm drops the reservation, or Undo takes the marks back. If the process dies first, another takes them back.

const (
	// markTimeout is how long an answer waits for its marks to be stored. Without them it is simply delivered again.
	markTimeout = 2 * time.Second
	// upkeepTimeout is how long a call that only reads waits for a write that would bring the store up to date.
	upkeepTimeout = time.Second
	// reservedTimeout is how long an answer may stay reserved before a call about the same agent takes it as not received.
	reservedTimeout = time.Second
)

var errSlowStore = errors.New("the store is not taking writes")

// reservation is this process's side of one answer's reservations.
type reservation struct {
	answer  string // its id in the store
	user    string
	written atomic.Bool
	end     func() // must be called once the store has nothing left of it
}

// reserve runs build in a write transaction, and reserves what its answer delivers. After an error nothing stays reserved.
func (s *Service) reserve(ctx context.Context, user string, build func(*db.Tx) (*Answer, error)) (*Answer, error) {
	owner, leave, err := s.Process.Join(ctx, s.Workspaces.Config.StateDir)
	if err != nil {
		return nil, err
	}
	r := &reservation{answer: db.NewID("ans"), user: user}
	s.reservations.Store(r.answer, r)
	r.end = sync.OnceFunc(func() {
		s.reservations.Delete(r.answer)
		leave()
	})
	reserved := false
	answer, err := write(ctx, s, user, func(tx *db.Tx) (*Answer, error) {
		reserved = false
		answer, err := build(tx)
		if err != nil || answer == nil || answer.delivery.isEmpty() {
			return answer, err
		}
		reserved = true
		return answer, answer.delivery.reserve(tx, db.Reservation{Answer: r.answer, Owner: owner, User: user})
	})
	switch {
	case !reserved:
		r.end()
	case err != nil: // a commit that failed may be stored all the same
		_ = s.takeBack(ctx, r)
	default:
		answer.delivery.reservation = r
	}
	if err != nil {
		return nil, err
	}
	return answer, nil
}

// reservePromptly is reserve that gives up after markTimeout.
func (s *Service) reservePromptly(ctx context.Context, user string, build func(*db.Tx) (*Answer, error)) (*Answer, error) {
	type outcome struct {
		answer *Answer
		err    error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	done := make(chan outcome, 1)
	go func() {
		answer, err := s.reserve(ctx, user, build)
		done <- outcome{answer, err}
	}()
	select {
	case o := <-done:
		return o.answer, o.err
	case <-time.After(markTimeout):
		go func() { _ = s.Undo(ctx, (<-done).answer) }() // cancelling does not stop a commit that has begun
		return nil, errSlowStore
	}
}

// Confirm makes an answer's delivery final. Either it or Undo must follow each answer to the leader, which may be nil.
// If the store cannot be written, both return an error, and go on trying for as long as it is open.
func (s *Service) Confirm(ctx context.Context, answer *Answer) error {
	if answer == nil || answer.delivery.reservation == nil {
		return nil
	}
	r := answer.delivery.reservation
	removeReceipt := s.Process.LeaveReceipt(s.Workspaces.Config.StateDir, r.answer)
	r.written.Store(true)
	return r.endWith(ctx, func(ctx context.Context) error {
		err := s.DB.Append(ctx, r.user, func(tx *db.Tx) error { return tx.ConfirmAnswer(r.answer) })
		if err == nil {
			removeReceipt()
		}
		return err
	})
}

// Undo makes what an answer to the leader holds undelivered again, and wakes the waits that may want it.
func (s *Service) Undo(ctx context.Context, answer *Answer) error {
	if answer == nil || answer.delivery.reservation == nil {
		return nil
	}
	return s.takeBack(ctx, answer.delivery.reservation)
}

func (s *Service) takeBack(ctx context.Context, r *reservation) error {
	return r.endWith(ctx, func(ctx context.Context) error {
		return s.DB.Write(ctx, r.user, func(tx *db.Tx) error {
			return lifecycle.TakeBack(tx, r.user, func(stored *db.Reservation) bool { return stored.Answer == r.answer })
		})
	})
}

// endWith repeats a write until the store takes it, and then ends the reservation.
func (r *reservation) endWith(ctx context.Context, store func(context.Context) error) error {
	ctx = context.WithoutCancel(ctx)
	return waitAtMost(markTimeout, func() error {
		defer r.end()
		return db.Retry(ctx, slog.New(slog.DiscardHandler), func() error { return store(ctx) })
	})
}

// waitAtMost calls fn, and leaves it running if it takes longer than timeout. A context would not end a wait for SQLite's lock.
func waitAtMost(timeout time.Duration, fn func() error) error {
	done := make(chan error, 1)
	go func() { done <- fn() }()
	select {
	case err := <-done:
		return err
	case <-time.After(timeout):
		return errSlowStore
	}
}

// isWritten reports whether a stored reservation is this process's own, and only waits for its confirmation to be stored.
func (s *Service) isWritten(stored *db.Reservation) bool {
	own, found := s.reservations.Load(stored.Answer)
	return found && own.(*reservation).written.Load()
}

// recoverOwners takes back the reservations of dead processes, unless all of stored are its own. It reports whether it tried.
func (s *Service) recoverOwners(ctx context.Context, stored []*db.Reservation) (tried bool) {
	isForeign := func(r *db.Reservation) bool {
		_, own := s.reservations.Load(r.Answer)
		return !own
	}
	if !slices.ContainsFunc(stored, isForeign) {
		return false
	}
	s.recoverDead(ctx)
	return true
}

// recoverDead takes back the claims and reservations of dead processes. A runner does the same before long, and reports a failure.
func (s *Service) recoverDead(ctx context.Context) {
	_ = waitAtMost(upkeepTimeout, func() error { return s.Process.RecoverDead(ctx, s.Workspaces.Config.StateDir) })
}

// awaitReservations waits for the answers that are being written about the named agent, and takes back the agent's part of
// any that stays unwritten. An empty name stands for the recipients of a broadcast. It must precede a call whose effect
// depends on what the leader has received, such as one that may be a repeat.
func (s *Service) awaitReservations(ctx context.Context, c Caller, teamName, name string) error {
	if c.Worker != nil {
		return nil
	}
	deadline := time.Now().Add(reservedTimeout)
	for delay, recovered := time.Millisecond, false; ; delay = min(2*delay, 50*time.Millisecond) {
		open, err := db.Query(ctx, s.DB, func(tx *db.Tx) ([]*db.Reservation, error) { return reservationsAbout(tx, c, teamName, name) })
		if err != nil || len(open) == 0 {
			return err
		}
		if time.Now().After(deadline) {
			unwritten := func(r *db.Reservation) bool {
				same := func(o *db.Reservation) bool { return o.Answer == r.Answer && o.Agent == r.Agent }
				return slices.ContainsFunc(open, same) && !s.isWritten(r)
			}
			return s.DB.Write(ctx, c.User, func(tx *db.Tx) error { return lifecycle.TakeBack(tx, c.User, unwritten) })
		}
		recovered = recovered || s.recoverOwners(ctx, open)
		time.Sleep(delay)
	}
}

func reservationsAbout(tx *db.Tx, c Caller, teamName, name string) ([]*db.Reservation, error) {
	all, err := tx.ReservationsOf(c.User)
	if err != nil || len(all) == 0 {
		return nil, err
	}
	team, err := findTeam(tx, c, teamName)
	if err != nil {
		return nil, err
	}
	if name == "" {
		return slices.DeleteFunc(all, func(r *db.Reservation) bool { return r.Team != team.ID || len(r.Marks.Answered) == 0 }), nil
	}
	a, err := findAgent(tx, c, team, "agent", name)
	if _, unknown := errors.AsType[*UnknownAgentError](err); unknown {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	holdsResponse := func(id string) bool { return id == a.ID || (a.IsMember() && id == a.Parent) }
	return slices.DeleteFunc(all, func(r *db.Reservation) bool { return !holdsResponse(r.Agent) }), nil
}
