package db

import (
	"context"
	"database/sql"

	"modernc.org/sqlite"
)

// sqliteConn is one connection, which caches its prepared statements. They are short, so they take no context.
type sqliteConn struct {
	conn       *sql.Conn
	statements map[string]*sql.Stmt
}

func (e *sqliteEngine) open(ctx context.Context) (*sqliteConn, error) {
	s := &sqliteConn{statements: map[string]*sql.Stmt{}}
	err := e.retryWhileBusy(ctx, func() (err error) {
		s.conn, err = e.pool.Conn(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

// keepLogFiles leaves the write-ahead log and its index on disk if this connection is the last to close. SQLite needs both
// even to read, and could not make them again on a disk that has filled up since.
func (s *sqliteConn) keepLogFiles() {
	_ = s.conn.Raw(func(conn any) error { // the store works without it
		_, err := conn.(sqlite.FileControl).FileControlPersistWAL("main", 1)
		return err
	})
}

func (s *sqliteConn) statement(query string) (*sql.Stmt, error) {
	if statement, ok := s.statements[query]; ok {
		return statement, nil
	}
	statement, err := s.conn.PrepareContext(context.Background(), query)
	if err == nil {
		s.statements[query] = statement
	}
	return statement, err
}

func (s *sqliteConn) exec(query string, args ...any) error {
	statement, err := s.statement(query)
	if err != nil {
		return err
	}
	_, err = statement.ExecContext(context.Background(), args...)
	return err
}

func (s *sqliteConn) query(query string, args ...any) (*sql.Rows, error) {
	statement, err := s.statement(query)
	if err != nil {
		return nil, err
	}
	return statement.QueryContext(context.Background(), args...)
}

// end commits the transaction if err is nil, and otherwise rolls it back.
func (s *sqliteConn) end(err error) error {
	if err == nil {
		err = s.exec("COMMIT")
	}
	if err != nil {
		_ = s.exec("ROLLBACK") // fails if SQLite has already rolled back
	}
	return err
}

func (s *sqliteConn) close() {
	for _, statement := range s.statements {
		_ = statement.Close()
	}
	_ = s.conn.Close()
}
