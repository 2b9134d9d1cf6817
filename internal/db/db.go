// Package db stores agents and their teams. It holds the schema, the queries and the writer, and no rules.
package db

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db/dsn"
)

// ErrNotFound reports that there is no such row.
var ErrNotFound = errors.New("not found")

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

// NewID returns a new id, such as sub-3f9c61d2a4b7.
func NewID(prefix string) string {
	var random [6]byte
	_, _ = rand.Read(random[:]) // never fails
	return fmt.Sprintf("%s-%x", prefix, random)
}

// DB is an open store.
type DB struct {
	engine engine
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
	read(ctx context.Context, fn func(*Tx) error) error
	write(ctx context.Context, lock lock, fn func(*Tx) error) error
	close() error
}

// lock says which other writes a write must not overlap.
type lock struct {
	user   string
	shared bool
}

// Read runs fn on one consistent view of the store.
func (d *DB) Read(ctx context.Context, fn func(*Tx) error) error {
	return d.engine.read(ctx, fn)
}

// Write runs fn in a transaction that overlaps no other write for this user, and returns once that is durable.
// If fn fails, nothing is changed. fn may run more than once, and must not block.
// If PostgreSQL goes away during the commit, the error is an *UnavailableError although the change may be stored.
func (d *DB) Write(ctx context.Context, user string, fn func(*Tx) error) error {
	return d.engine.write(ctx, lock{user: user}, fn)
}

// Append is Write for one agent's step, which may overlap the steps of others.
func (d *DB) Append(ctx context.Context, user string, fn func(*Tx) error) error {
	return d.engine.write(ctx, lock{user: user, shared: true}, fn)
}

// Close ends all use of the store.
func (d *DB) Close() error {
	return d.engine.close()
}

// Query is Read for a function that returns a value.
func Query[T any](ctx context.Context, d *DB, fn func(*Tx) (T, error)) (value T, err error) {
	err = d.Read(ctx, func(tx *Tx) error {
		value, err = fn(tx)
		return err
	})
	return value, err
}

// connection runs SQL with ? for its parameters.
type connection interface {
	exec(query string, args ...any) (sql.Result, error)
	query(query string, args ...any) (*sql.Rows, error)
}

// Tx is a transaction. It is valid only inside the function that was given it.
type Tx struct {
	// Now is when the transaction began, in epoch milliseconds, as every time in the store is.
	// On PostgreSQL it is the database's time, so all nodes go by one clock.
	Now int64

	conn   connection
	skew   int64 // of the store's clock from this machine's
	agenda agenda
	topics []string
	after  []func()
}

func newTx(conn connection) *Tx {
	return &Tx{Now: time.Now().UnixMilli(), conn: conn}
}

// StoreTime converts a time from this machine's clock to the store's. 0, for "none", stays 0.
func (tx *Tx) StoreTime(local int64) int64 {
	if local == 0 {
		return 0
	}
	return local + tx.skew
}

// After has fn called once the transaction is durable. fn must not block.
func (tx *Tx) After(fn func()) {
	tx.after = append(tx.after, fn)
}

// NotifyAll wakes every subscriber once the transaction is durable.
func (tx *Tx) NotifyAll() {
	tx.topics = append(tx.topics, everything)
}

// committed tells this process what the transaction did.
func (tx *Tx) committed(hub *hub) {
	hub.publish(tx.topics)
	for _, fn := range tx.after {
		fn()
	}
}

func (tx *Tx) exec(query string, args ...any) error {
	_, err := tx.conn.exec(query, args...)
	return err
}

// each calls fn for every row. fn must not use tx.
func (tx *Tx) each(fn func(*sql.Rows) error, query string, args ...any) error {
	rows, err := tx.conn.query(query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := fn(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// list scans every row into the fields of a new T.
func list[T any](tx *Tx, fields func(*T) []any, query string, args ...any) ([]*T, error) {
	var all []*T
	err := tx.each(func(rows *sql.Rows) error {
		all = append(all, new(T))
		return rows.Scan(fields(all[len(all)-1])...)
	}, query, args...)
	return all, err
}

func first[T any](all []*T, err error) (*T, error) {
	if err == nil && len(all) == 0 {
		err = ErrNotFound
	}
	if err != nil {
		return nil, err
	}
	return all[0], nil
}

// column returns the one column of every row.
func column[T any](tx *Tx, query string, args ...any) ([]T, error) {
	var all []T
	err := tx.each(func(rows *sql.Rows) error {
		var value T
		err := rows.Scan(&value)
		all = append(all, value)
		return err
	}, query, args...)
	return all, err
}

// scalar returns the one column of the first row.
func scalar[T any](tx *Tx, query string, args ...any) (value T, err error) {
	all, err := column[T](tx, query, args...)
	if err != nil {
		return value, err
	}
	if len(all) == 0 {
		return value, ErrNotFound
	}
	return all[0], nil
}
