package db

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

const (
	// SQLite waits this long for a lock at a time, so that Close never waits longer.
	busyTimeout = 200 * time.Millisecond
	// lockTimeout is how long a lock may be held by others before a request gives up.
	lockTimeout = 5 * time.Second
	// maxIdleLog is the size in bytes that the log is cut back to after a checkpoint. With a limit set, closing empties it.
	maxIdleLog = 16 << 20
)

// sqliteEngine is a store in one file, which several processes may share.
type sqliteEngine struct {
	path     string
	pool     *sql.DB
	hub      *hub
	readers  *readerPool
	requests chan *writeRequest
	closing  chan struct{} // closed when Close is called
	closed   chan struct{} // closed when the writer has ended
	// turnstile is held by the process that is next to write.
	turnstile *flock.Flock
}

// openSQLite opens state.db in dir, and makes both if need be. A store that is damaged or newer is refused untouched.
func openSQLite(ctx context.Context, dir string) (*DB, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("cannot make the state directory: %w; set MCP_SUBAGENTS_STATE_DIR to a folder that you can write", err)
	}
	path, err := filepath.Abs(filepath.Join(dir, "state.db"))
	if err != nil {
		return nil, err
	}
	e := &sqliteEngine{
		path:     path,
		hub:      newHub(),
		readers:  newReaderPool(),
		requests: make(chan *writeRequest, maxGroup),
		closing:  make(chan struct{}),
		closed:   make(chan struct{}),

		turnstile: flock.New(filepath.Join(filepath.Dir(path), turnstileFile)),
	}
	if e.pool, err = sql.Open("sqlite", dataSource(path)); err != nil {
		return nil, err
	}
	writer, err := e.open(ctx)
	if err != nil {
		return nil, errors.Join(e.explain(err), e.pool.Close())
	}
	if err := e.prepare(ctx, writer); err != nil {
		writer.close()
		return nil, errors.Join(e.explain(err), e.pool.Close())
	}
	writer.keepLogFiles()
	go e.runWriter(writer)
	return &DB{engine: e, hub: e.hub}, nil
}

func dataSource(path string) string {
	pragmas := []string{
		fmt.Sprintf("busy_timeout(%d)", busyTimeout.Milliseconds()),
		"foreign_keys(1)", "synchronous(FULL)", "temp_store(MEMORY)", "cache_size(-1024)",
		fmt.Sprintf("journal_size_limit(%d)", maxIdleLog),
	}
	source := url.URL{
		Scheme:   "file",
		Path:     "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"),
		RawQuery: url.Values{"_pragma": pragmas}.Encode(),
	}
	return source.String()
}

// prepare makes or upgrades the schema. First starts would race on the switch to WAL, so a file lock orders them.
func (e *sqliteEngine) prepare(ctx context.Context, writer *sqliteConn) error {
	if version, err := e.version(ctx, writer); err != nil {
		return err
	} else if version == Version {
		// A backup that VACUUM INTO has made is not in WAL mode. If it cannot be written, it can still be read.
		_ = e.retryWhileBusy(ctx, func() error { return writer.exec("PRAGMA journal_mode = WAL") })
		return nil
	}
	fileLock := flock.New(filepath.Join(filepath.Dir(e.path), "open.lock"))
	if _, err := fileLock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return err
	}
	defer fileLock.Close()
	// The store holds conversations. SQLite gives its other files the same mode.
	if err := errors.Join(os.Chmod(filepath.Dir(e.path), 0o700), os.Chmod(e.path, 0o600)); err != nil && !os.IsPermission(err) {
		return err
	}
	for _, statement := range []string{shrinkAtCommit, "PRAGMA journal_mode = WAL", "BEGIN IMMEDIATE"} {
		if err := e.retryWhileBusy(ctx, func() error { return writer.exec(statement) }); err != nil {
			return err
		}
	}
	version, err := e.version(ctx, writer)
	if err != nil {
		return writer.end(err)
	}
	return writer.end(migrate(writer, version, strings.NewReplacer("SERIAL KEY", "INTEGER PRIMARY KEY AUTOINCREMENT")))
}

// version returns 0 for an empty database.
func (e *sqliteEngine) version(ctx context.Context, s *sqliteConn) (version int, err error) {
	err = e.retryWhileBusy(ctx, func() error {
		tables, err := column[bool](newTx(s), `SELECT name = 'schema_version' FROM sqlite_master WHERE type = 'table' ORDER BY 1 DESC`)
		if err != nil || len(tables) == 0 {
			return err
		}
		if !tables[0] {
			return fmt.Errorf("%s is another program's database, and was left untouched: "+
				"set MCP_SUBAGENTS_STATE_DIR to a folder of its own", e.path)
		}
		version, err = checkVersion(s, e.path)
		return err
	})
	return version, err
}

// retryWhileBusy repeats fn while another process holds the lock.
func (e *sqliteEngine) retryWhileBusy(ctx context.Context, fn func() error) error {
	deadline := time.Now().Add(lockTimeout)
	for {
		err := fn()
		if primaryCode(err) != sqlite3.SQLITE_BUSY || time.Now().After(deadline) {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-e.closing:
			return errClosed
		case <-time.After(time.Millisecond):
		}
	}
}

func primaryCode(err error) int {
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		return failure.Code() & 0xff
	}
	return 0
}

// explain adds the remedy to an error of the database itself.
func (e *sqliteEngine) explain(err error) error {
	unavailable := func(remedy string) error { return &UnavailableError{Store: e.path, Remedy: remedy, Err: err} }
	switch primaryCode(err) {
	case sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL:
		return unavailable("Another process holds its lock: end that process, and work goes on")
	case sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_NOMEM:
		return unavailable("The disk may be full: free some space, and work goes on")
	case sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_PERM:
		return unavailable("Check that you can write it and its folder, and that the disk is not full")
	case sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT:
		return unavailable("It is damaged, and was left untouched: restore it from a backup, or move it away to start afresh")
	}
	return err
}

func (e *sqliteEngine) Close() error {
	close(e.closing)
	e.readers.close()
	<-e.closed
	return e.pool.Close()
}
