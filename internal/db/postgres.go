package db

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

const (
	// ownSchema holds the tables, unless the URL has a search_path.
	ownSchema = "mcp_subagents"
	// defaultConnections is the size of the pool for calls and steps, unless the URL has pool_max_conns.
	defaultConnections    = 8
	backgroundConnections = 3
	connectTimeout        = 5 * time.Second
	maxConnectionIdle     = time.Minute
	maxConnectionAge      = 5 * time.Minute // so that none stays with a server that has become a standby

	// With these timeouts the server ends the transactions of a node that freezes or is cut off, and so frees its locks.
	dropSilentClients = `SET idle_in_transaction_session_timeout = '4s'; SET tcp_user_timeout = '10s';`
	// The wait for a lock is shorter, or else each of a frozen node's waiting transactions would get the lock in turn, and sit on it.
	limitLockWaits = `SET lock_timeout = '2s';`

	// The first key of each advisory lock.
	schemaLock = "1835233280"
	userLock   = "1835233281"
)

// postgresEngine is a store that several machines may share.
type postgresEngine struct {
	name        string // for messages: it holds no password
	id          string // tells this process's notifications from those of others
	makesSchema bool   // the tables go in ownSchema, as the URL names no other
	config      *pgxpool.Config
	pool        *sql.DB       // for calls and steps, which may all be waiting for one lock
	background  *sql.DB       // for heartbeats, which must never wait behind those
	riverPool   *pgxpool.Pool // the connections of background, as River takes them
	hub         *hub
	stripe      atomic.Uint32 // counts transactions, from a random start so that nodes differ

	lifetime context.Context // done once the store is closed
	end      context.CancelFunc
	listener sync.WaitGroup
}

// openPostgres connects, and makes or upgrades the tables if need be. A store that is newer is refused untouched.
func openPostgres(ctx context.Context, location string) (*DB, error) {
	config, err := parsePostgres(location)
	if err != nil {
		return nil, err
	}
	conn := config.ConnConfig
	searchPath := conn.RuntimeParams["search_path"]
	setUpSessions(&conn.Config, cmp.Or(searchPath, ownSchema))
	e := &postgresEngine{
		name:        net.JoinHostPort(conn.Host, strconv.Itoa(int(conn.Port))) + "/" + cmp.Or(conn.Database, conn.User),
		id:          NewID("process"),
		config:      config,
		makesSchema: searchPath == "",
		pool:        newPool(config),
		hub:         newHub(),
	}
	e.stripe.Store(rand.Uint32())
	config.MaxConns = backgroundConnections
	config.MaxConnIdleTime = maxConnectionIdle
	config.MaxConnLifetime = maxConnectionAge
	if e.riverPool, err = pgxpool.NewWithConfig(ctx, config); err != nil {
		return nil, errors.Join(err, e.pool.Close())
	}
	e.background = stdlib.OpenDBFromPool(e.riverPool)
	e.lifetime, e.end = context.WithCancel(context.WithoutCancel(ctx))
	if err := e.prepare(ctx); err != nil {
		if isBrokenConnection(err) {
			err = fmt.Errorf("%w: %w", errDisconnected, err)
		}
		return nil, errors.Join(e.explain(err), e.Close())
	}
	e.listener.Go(e.listen)
	return &DB{engine: e, hub: e.hub}, nil
}

func parsePostgres(location string) (*pgxpool.Config, error) {
	config, err := pgxpool.ParseConfig(location)
	// An @ in the host or the database is the rest of a password. pgx's own error quotes the URL.
	if err != nil || strings.Contains(config.ConnConfig.Host+config.ConnConfig.Database, "@") {
		return nil, errors.New("MCP_SUBAGENTS_DATABASE_URL cannot be read: write postgres://user:password@host:5432/database, " +
			"with any special character of the password percent-encoded, and check its options and the files that they name")
	}
	if !strings.Contains(location, "pool_max_conns") {
		config.MaxConns = defaultConnections
	}
	conn := config.ConnConfig
	conn.ConnectTimeout = cmp.Or(conn.ConnectTimeout, connectTimeout)
	conn.RuntimeParams["application_name"] = cmp.Or(conn.RuntimeParams["application_name"], "mcp-subagents")
	return config, nil
}

func newPool(config *pgxpool.Config) *sql.DB {
	pool := stdlib.OpenDB(*config.ConnConfig, stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
		return conn.PgConn().Exec(ctx, limitLockWaits).Close()
	}))
	pool.SetMaxOpenConns(int(config.MaxConns))
	pool.SetMaxIdleConns(int(config.MaxConns))
	pool.SetConnMaxIdleTime(maxConnectionIdle)
	pool.SetConnMaxLifetime(maxConnectionAge)
	return pool
}

// prepare makes or upgrades River's tables and ours, under a lock that orders the processes that start together.
func (e *postgresEngine) prepare(ctx context.Context) error {
	tx, err := e.pool.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // the lock goes either way
	conn := &postgresConn{engine: e, ctx: ctx, tx: tx, resetTimeout: func() {}}
	err = conn.exec(`SET LOCAL lock_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = '10min';
		SELECT pg_advisory_xact_lock(` + schemaLock + `, 0)`)
	if err != nil {
		return err
	}
	version, err := e.version(ctx, conn)
	if err != nil {
		return err
	}
	// River's migrations cannot share a transaction, so they run on other connections.
	migrator, err := rivermigrate.New(riverpgxv5.New(e.riverPool), &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return fmt.Errorf("making the tables of the queue: %w", err)
	}
	// Every transaction begins by reading this table. So those of older nodes end before the upgrade, or else see its version.
	if version > 0 && version < Version {
		if err := conn.exec(`LOCK TABLE schema_version`); err != nil {
			return err
		}
	}
	// Text sorts by its bytes and integers have 64 bits, as in SQLite.
	types := strings.NewReplacer(
		"SERIAL KEY", "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY", "INTEGER", "BIGINT", "TEXT", `TEXT COLLATE "C"`)
	if err := migrate(conn, version, types); err != nil {
		return err
	}
	return tx.Commit()
}

// version returns 0 for a database without our tables, and then makes our schema if that is where they go.
// It does so outside conn's transaction, so that River's migrations see the schema.
func (e *postgresEngine) version(ctx context.Context, conn connection) (int, error) {
	var hasSchema, hasTables bool
	row := e.background.QueryRowContext(ctx, `SELECT current_schema() IS NOT NULL, to_regclass('schema_version') IS NOT NULL`)
	err := row.Scan(&hasSchema, &hasTables)
	switch {
	case err != nil:
	case hasTables:
		return checkVersion(conn, e.name)
	case !hasSchema && e.makesSchema:
		_, err = e.background.ExecContext(ctx, `CREATE SCHEMA `+ownSchema)
	}
	return 0, err
}

// hasState reports whether err is PostgreSQL's, with a code that has one of the prefixes. The codes are in appendix A of its manual.
func hasState(err error, prefixes ...string) bool {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	return ok && slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(failure.Code, prefix) })
}

// explain adds the remedy to an error of the database itself.
func (e *postgresEngine) explain(err error) error {
	unavailable := func(remedy string) error { return &UnavailableError{Store: e.name, Remedy: remedy, Err: err} }
	_, unreachable := errors.AsType[*pgconn.ConnectError](err)
	_, explained := errors.AsType[*UnavailableError](err)
	switch {
	case explained:
	case errors.Is(err, errSharedSessions):
		return unavailable("Set PgBouncer's pool_mode to session for this database, " +
			"or name PostgreSQL's own address in MCP_SUBAGENTS_DATABASE_URL")
	case unreachable && hasState(err, "08P01"): // PgBouncer gives this code to all of its refusals.
		return unavailable("Check the user, the password, the database and the options in MCP_SUBAGENTS_DATABASE_URL, " +
			"and that the pooler reaches PostgreSQL")
	case hasState(err, "28", "3D"):
		return unavailable("Check the user, the password and the database in MCP_SUBAGENTS_DATABASE_URL")
	case hasState(err, "42501", "3F"):
		return unavailable("Its user must own the database, or else a schema that the URL names as search_path")
	case hasState(err, "53"):
		return unavailable("PostgreSQL is out of disk, memory or connections: give it more, and work goes on")
	case hasState(err, "25006"):
		return unavailable("It is read-only: MCP_SUBAGENTS_DATABASE_URL must name the primary server")
	case isConflict(err):
		return unavailable("Another session holds a lock that it needs: work goes on when that ends")
	case hasState(err, "08", "57", "58") || unreachable || errors.Is(err, errDisconnected):
		return unavailable("Check that PostgreSQL runs and can be reached: work goes on when it is back")
	}
	return err
}

// isConflict reports a serialisation failure, a deadlock, or a lock that was not to be had in time.
func isConflict(err error) bool {
	return hasState(err, "40001", "40P01", "55P03")
}

// isBrokenConnection reports whether an error of the driver means that the connection ended with no word from the server.
// It must not be given the error of a transaction's function, where a cut JSON text gives io.ErrUnexpectedEOF too.
func isBrokenConnection(err error) bool {
	_, network := errors.AsType[*net.OpError](err)
	return network || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, driver.ErrBadConn) || errors.Is(err, pgconn.ErrConnClosed)
}

// Shrink leaves the work to the server's autovacuum.
func (e *postgresEngine) Shrink(context.Context) error { return nil }

func (e *postgresEngine) Close() error {
	e.end()
	e.listener.Wait()
	// A connection that is already broken cannot be closed politely, which is no failure.
	_ = e.pool.Close()
	_ = e.background.Close()
	go e.riverPool.Close() // it waits for River's last queries, which an outage can hold up
	return nil
}
