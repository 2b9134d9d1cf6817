// Package store reads the records of agents from a server's store.
package store

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/db/archive"
	"github.com/mcpsubagents/mcp-subagents/internal/db/legacy"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// Store is an open store. Servers may use it at the same time.
type Store struct {
	db *db.DB
}

// Open opens the store at location: a state directory, which holds state.db, or a postgres:// URL.
// It makes the store if there is none, and upgrades an older one. One that is newer or damaged is refused untouched.
func Open(ctx context.Context, location string) (*Store, error) {
	opened, err := db.Open(ctx, location)
	if err != nil {
		return nil, err
	}
	return &Store{opened}, nil
}

// Close closes the store.
func (s *Store) Close() error {
	return s.db.Close()
}

// Records yields every user's agents, oldest first. It ends after an error.
func (s *Store) Records(ctx context.Context) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		for after := int64(0); ; {
			record, err := db.Query(ctx, s.db, func(tx *db.Tx) (Record, error) {
				a, err := tx.AgentAfter(after)
				if err != nil {
					return Record{}, err
				}
				after = a.Seq
				return recordOf(tx, a)
			})
			if errors.Is(err, db.ErrNotFound) || !yield(record, err) || err != nil {
				return
			}
		}
	}
}

func recordOf(tx *db.Tx, a *db.Agent) (Record, error) {
	state, err := archive.Read(tx, a)
	if err != nil {
		return Record{}, err
	}
	record := Record{
		SubagentID: a.ID, AgentID: a.Type, SessionID: a.Session, UserID: a.User, ParentSessionID: state.Spec.ParentSession,
		CreatedAt: time.UnixMilli(a.CreatedAt), Persona: state.Spec.Persona, ToolFilter: (*ToolFilter)(state.Spec.ToolFilter),
	}
	if a.ExpiresAt != 0 {
		record.ExpiresAt = time.UnixMilli(a.ExpiresAt)
	}
	// These have fields of their own in the record.
	state.Spec.ParentSession = ""
	state.Spec.Fields = legacy.Fields{}
	record.State, err = text.JSON(state) // in which a provider's raw JSON keeps its own escapes
	return record, err
}
