package lifecycle

import (
	"context"
	"errors"
	"fmt"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

const (
	// SuspectCrashes is the number of crashes in a row after which agents resume one at a time, to find the one at fault.
	SuspectCrashes = 2
	maxCrashes     = 5
)

// Release gives up a claim, and makes the agent due for any process.
func (m *Machine) Release(tx *db.Tx, id string, epoch int64) error {
	a, err := CheckClaim(tx, id, epoch)
	if err != nil {
		return err
	}
	return requeue(tx, a)
}

// recoverClaim is Release for the claim of a process that has died. It counts a crash, and fails the agent at maxCrashes.
func (m *Machine) recoverClaim(tx *db.Tx, id string, epoch int64) error {
	a, err := CheckClaim(tx, id, epoch)
	if err != nil {
		return err
	}
	if err := clockOut(tx, a, a.SteppedAt); err != nil { // nothing says how long the process lived after that
		return err
	}
	a.Crashes++
	if a.Crashes < maxCrashes {
		return requeue(tx, a)
	}
	return m.end(tx, a, journal.CrashLoop, fmt.Sprintf("The server died %d times in a row during its step, so it may be the cause. "+
		"Read its transcript and the server's log; a message tries it again.", maxCrashes))
}

func requeue(tx *db.Tx, a *db.Agent) error {
	if a.Status == db.Running { // one that was trying its provider again stays paused
		a.Status = db.Queued
	}
	a.Activity = ""
	return saveUnclaimed(tx, a, tx.Now)
}

// ReleaseAll releases every claim of a process that is ending.
func (m *Machine) ReleaseAll(ctx context.Context, store *db.DB, owner string) error {
	return eachClaim(ctx, store, owner, m.Release)
}

// RecoverAll recovers every claim of a process that has died, and takes back what it had not finished delivering.
func (m *Machine) RecoverAll(ctx context.Context, store *db.DB, owner string) error {
	return errors.Join(takeBackAll(ctx, store, owner), eachClaim(ctx, store, owner, m.recoverClaim))
}

// eachClaim applies change to every claim of a process, in one write for each user. It skips claims that are lost by then.
func eachClaim(ctx context.Context, store *db.DB, owner string, change func(tx *db.Tx, id string, epoch int64) error) error {
	claims, err := db.Query(ctx, store, func(tx *db.Tx) ([]*db.Claim, error) { return tx.Claims(owner) })
	byUser := map[string][]*db.Claim{}
	for _, claim := range claims {
		byUser[claim.User] = append(byUser[claim.User], claim)
	}
	for user, claims := range byUser {
		err = errors.Join(err, store.Write(ctx, user, func(tx *db.Tx) error {
			for _, claim := range claims {
				if err := change(tx, claim.Agent, claim.Epoch); err != nil && !errors.Is(err, ErrClaimLost) {
					return err
				}
			}
			return nil
		}))
	}
	return err
}

// ExpireAll stops every unfinished agent whose time to live is over. It writes only if there is one.
func (m *Machine) ExpireAll(ctx context.Context, store *db.DB) error {
	expired, err := db.Query(ctx, store, (*db.Tx).Expired)
	if err != nil {
		return err
	}
	for _, found := range expired {
		err := store.Write(ctx, found.User, func(tx *db.Tx) error {
			a, err := tx.Agent(found.ID) // it may have finished, or been removed, since the read
			if err != nil || a.Finished || !IsExpired(a, tx.Now) {
				return err
			}
			return m.expire(tx, a)
		})
		if err != nil && !errors.Is(err, db.ErrNotFound) {
			return err
		}
	}
	return nil
}
