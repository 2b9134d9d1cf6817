package lifecycle

import (
	"context"
	"errors"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
)

// ExpireAll stops every unfinished agent whose time to live is over. It only reads unless there is one.
func (l *Machine) ExpireAll(ctx context.Context, store *db.DB) error {
	expired, err := db.Query(ctx, store, (*db.Tx).Expired)
	for i := 0; i < len(expired) && err == nil; i++ {
		err = store.Write(ctx, expired[i].User, func(tx *db.Tx) error { return l.Expire(tx, expired[i].ID) })
	}
	return err
}

// RecoverAll takes every agent from a process that has died.
func (l *Machine) RecoverAll(ctx context.Context, store *db.DB, owner string) error {
	return eachClaim(ctx, store, owner, l.Recover)
}

// ReleaseAll leaves every agent of a process that is ending to the next.
func (l *Machine) ReleaseAll(ctx context.Context, store *db.DB, owner string) error {
	return eachClaim(ctx, store, owner, l.Release)
}

// eachClaim changes all that a process holds, in one write for each user.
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
