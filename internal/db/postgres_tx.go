package db

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

const (
	// retryTimeout is how long a transaction is tried again. It outlasts the locks of a node that has frozen.
	retryTimeout = 8 * time.Second
	// statementTimeout is how long the database may take over one statement before it counts as unreachable.
	statementTimeout = 15 * time.Second

	// Each transaction opens with one statement that takes its lock, and reads the version and the database's clock.
	clock         = `floor(extract(epoch FROM clock_timestamp()) * 1000)::bigint`
	openUnlocked  = `SELECT version, ` + clock + ` FROM schema_version`
	openExclusive = openUnlocked + `, pg_advisory_xact_lock(` + userLock + `, hashtext($1))`
	openShared    = openUnlocked + `, pg_advisory_xact_lock_shared(` + userLock + `, hashtext($1))`
)

var errDisconnected = errors.New("the connection failed")

// txMode says on which pool a transaction runs, and how it begins.
type txMode struct {
	pool     *sql.DB
	readOnly bool
	opening  string // the first statement
	args     []any  // of opening
}

func (e *postgresEngine) Read(ctx context.Context, fn func(*Tx) error) error {
	return e.transact(ctx, txMode{pool: e.pool, readOnly: true, opening: openUnlocked}, fn)
}

func (e *postgresEngine) Write(ctx context.Context, user string, fn func(*Tx) error) error {
	return e.transact(ctx, txMode{pool: e.pool, opening: openExclusive, args: []any{user}}, fn)
}

func (e *postgresEngine) Append(ctx context.Context, user string, fn func(*Tx) error) error {
	return e.transact(ctx, txMode{pool: e.pool, opening: openShared, args: []any{user}}, fn)
}

// transact runs fn, and again if it met a conflict, or a connection that broke before the commit.
func (e *postgresEngine) transact(ctx context.Context, mode txMode, fn func(*Tx) error) error {
	if err := ctx.Err(); err != nil { // To begin and be cut short would cost a connection.
		return err
	}
	deadline := time.Now().Add(retryTimeout)
	for delay := time.Millisecond; ; delay = min(2*delay, 50*time.Millisecond) {
		committing, err := e.attempt(ctx, mode, fn)
		_, unreachable := errors.AsType[*pgconn.ConnectError](err)
		broke := errors.Is(err, errDisconnected) && !unreachable && !committing
		switch {
		case err == nil:
			return nil
		case e.lifetime.Err() != nil:
			return errClosed
		case ctx.Err() != nil && !committing:
			return ctx.Err()
		case (!broke && !isConflict(err)) || time.Now().After(deadline):
			return e.explain(err)
		}
		time.Sleep(delay)
	}
}

// attempt runs one transaction. If it fails while committing, the transaction may be stored or not.
func (e *postgresEngine) attempt(caller context.Context, mode txMode, fn func(*Tx) error) (committing bool, err error) {
	ctx, cancel := context.WithCancel(e.lifetime)
	defer cancel()
	detach := context.AfterFunc(caller, cancel)
	defer detach()
	timeout := time.AfterFunc(statementTimeout, cancel)
	defer timeout.Stop()
	disconnected := func(err error) error {
		if ctx.Err() != nil {
			return fmt.Errorf("%w: no answer came in %s", errDisconnected, statementTimeout)
		}
		return fmt.Errorf("%w: %w", errDisconnected, err)
	}

	// A write reads committed data whatever the server's default is, as a snapshot would date from before its lock.
	options := sql.TxOptions{Isolation: sql.LevelReadCommitted}
	if mode.readOnly {
		options = sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true}
	}
	sqlTx, err := mode.pool.BeginTx(ctx, &options)
	if err != nil {
		return false, disconnected(err)
	}
	conn := &postgresConn{engine: e, ctx: ctx, tx: sqlTx, resetTimeout: func() { timeout.Reset(statementTimeout) }}
	tx, err := conn.run(mode, fn)
	detach() // the caller cannot cancel the commit, so that it hears the outcome
	if err == nil {
		err = caller.Err()
	}
	if err != nil {
		if sqlTx.Rollback() != nil {
			err = disconnected(err)
		}
		return false, err
	}
	if err := sqlTx.Commit(); err != nil {
		return !mode.readOnly, disconnected(err)
	}
	tx.committed(e.hub)
	return true, nil
}

// postgresConn is an open transaction.
type postgresConn struct {
	engine       *postgresEngine
	ctx          context.Context
	tx           *sql.Tx
	resetTimeout func() // called before each statement
}

// run does all between begin and commit: the opening statement, fn, and the notification of other processes.
func (c *postgresConn) run(mode txMode, fn func(*Tx) error) (*Tx, error) {
	tx := &Tx{connection: c, stripe: int64(c.engine.stripe.Add(1) % stripes)}
	var version int
	if err := c.tx.QueryRowContext(c.ctx, mode.opening, storable(mode.args)...).Scan(&version, &tx.Now); err != nil {
		return nil, err
	}
	if version > Version {
		return nil, &NewerError{Store: c.engine.name, Version: version}
	}
	tx.skew = tx.Now - time.Now().UnixMilli()
	if err := fn(tx); err != nil {
		return nil, err
	}
	return tx, c.notify(tx.topics)
}

func (c *postgresConn) exec(query string, args ...any) error {
	c.resetTimeout()
	_, err := c.tx.ExecContext(c.ctx, numbered(query), storable(args)...)
	return err
}

func (c *postgresConn) query(query string, args ...any) (*sql.Rows, error) {
	c.resetTimeout()
	return c.tx.QueryContext(c.ctx, numbered(query), storable(args)...)
}

// numbered replaces each ? with $1, $2 and so on. No query or script may have a ? in a string or a comment.
func numbered(query string) string {
	parts := strings.Split(query, "?")
	for i := 1; i < len(parts); i++ {
		parts[i] = "$" + strconv.Itoa(i) + parts[i]
	}
	return strings.Join(parts, "")
}

// storable replaces NUL and broken UTF-8, which SQLite takes, and for which PostgreSQL would refuse a step for ever.
func storable(args []any) []any {
	for i, arg := range args {
		switch s := arg.(type) {
		case string:
			args[i] = text.Storable(s)
		case *string: // a row is written from the pointers that it is scanned into
			args[i] = text.Storable(*s)
		}
	}
	return args
}
