package app

import (
	"context"
	"errors"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/endpoint/auth"
)

// maxSignIns is how many browsers one user can be signed in with. One more ends the oldest.
const maxSignIns = 100

// storedSessions keeps sign-ins in the store, so that they begin and end on all nodes at once, and outlast a restart.
type storedSessions struct{ db *db.DB }

// Add implements auth.Sessions.
func (s storedSessions) Add(ctx context.Context, session auth.Session) error {
	return s.db.Write(ctx, session.User, func(tx *db.Tx) error { return tx.AddSignIn(db.SignIn(session), maxSignIns) })
}

// Find implements auth.Sessions.
func (s storedSessions) Find(ctx context.Context, id string) (auth.Session, bool, error) {
	found, err := db.Query(ctx, s.db, func(tx *db.Tx) (*db.SignIn, error) { return tx.SignIn(id) })
	if errors.Is(err, db.ErrNotFound) {
		return auth.Session{}, false, nil
	} else if err != nil {
		return auth.Session{}, false, err
	}
	return auth.Session(*found), true, nil
}

// Delete implements auth.Sessions.
func (s storedSessions) Delete(ctx context.Context, session auth.Session) error {
	return s.db.Write(ctx, session.User, func(tx *db.Tx) error { return tx.DeleteSignIn(session.ID) })
}
