// Package db stores agents and their teams, in SQLite or PostgreSQL. It holds the schema and the queries, and no rules.
//
// Every query is a method of [Tx], in the file of its table (agents.go, messages.go, …), and one text serves both databases.
// What differs is behind the engine interface: sqlite*.go and postgres*.go. migrate.go upgrades the schema, hub.go wakes
// those who wait for a change, and cluster.go has what only several machines need.
package db

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db/dsn"
)

// ErrNotFound reports that there is no such row.
var ErrNotFound = errors.New("not found")

var errClosed = errors.New("the store is closed")

// UnavailableError reports that the store cannot be used just now. Nothing was lost, and the request can be made again.
type UnavailableError struct {
	Store  string
	Remedy string
	Err    error
}

func (e *UnavailableError) Error() string {
	return fmt.Sprintf("the store %s is unavailable: %v. %s", e.Store, e.Err, e.Remedy)
}

func (e *UnavailableError) Unwrap() error { return e.Err }

// Retry calls fn again for as long as it returns an *UnavailableError, or until ctx is done. It returns fn's last error.
func Retry(ctx context.Context, log *slog.Logger, fn func() error) error {
	const firstDelay, maxDelay = 50 * time.Millisecond, time.Second
	for delay := firstDelay; ; delay = min(2*delay, maxDelay) {
		err := fn()
		if _, unavailable := errors.AsType[*UnavailableError](err); !unavailable {
			return err
		}
		if delay == firstDelay {
			log.Warn("holding a step until the store is back", "error", err)
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(delay):
		}
	}
}

// NewID returns a new id, such as sub-3f9c61d2a4b7.
func NewID(prefix string) string {
	var random [6]byte
	_, _ = rand.Read(random[:]) // never fails
	return fmt.Sprintf("%s-%x", prefix, random)
}

// DB is an open store.
type DB struct {
	engine
	*hub
}

// Open opens the store at location, which is a state directory or a connection string for PostgreSQL.
func Open(ctx context.Context, location string) (*DB, error) {
	if dsn.Is(location) {
		return openPostgres(ctx, location)
	}
	return openSQLite(ctx, location)
}

// engine is what differs between databases.
type engine interface {
	// Read runs fn on one consistent view of the store.
	Read(ctx context.Context, fn func(*Tx) error) error
	// Write runs fn in a transaction that overlaps no other write for this user, and returns once that is durable.
	// If fn fails, nothing is changed. fn may run more than once, and must not block.
	// If PostgreSQL goes away during the commit, the error is an *UnavailableError although the change may be stored.
	Write(ctx context.Context, user string, fn func(*Tx) error) error
	// Append is Write for one agent's step, which may overlap the steps of others.
	Append(ctx context.Context, user string, fn func(*Tx) error) error
	// Shrink returns to the system the disk space of what has been deleted. Other writers go on, except while a store that an
	// earlier version made is rewritten, which happens once.
	Shrink(ctx context.Context) error
	// Close ends all use of the store.
	Close() error
}

// Query is Read for a function that returns a value.
func Query[T any](ctx context.Context, d *DB, fn func(*Tx) (T, error)) (value T, err error) {
	err = d.Read(ctx, func(tx *Tx) error {
		value, err = fn(tx)
		return err
	})
	return value, err
}
