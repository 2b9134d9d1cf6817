package db

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgconn"
)

var errSharedSessions = errors.New("a pooler shares its sessions among clients, which loses settings and notifications")

// setUpSessions has each connection get its settings as statements, because a pooler refuses them as start-up parameters.
// The first connection checks for shared sessions before that, where the settings would reach other programs.
func setUpSessions(config *pgconn.Config, searchPath string) {
	delete(config.RuntimeParams, "search_path")
	bare := config.Copy()
	literal := `E'` + strings.NewReplacer(`\`, `\\`, `'`, `''`).Replace(searchPath) + `'`
	settings := dropSilentClients + `SELECT pg_catalog.set_config('search_path', ` + literal + `, false)`
	var checked atomic.Bool
	config.AfterConnect = func(ctx context.Context, conn *pgconn.PgConn) error {
		if !checked.Load() {
			if err := checkOwnSession(ctx, conn, bare); err != nil {
				return err
			}
			checked.Store(true)
		}
		return conn.Exec(ctx, settings).Close()
	}
}

// checkOwnSession returns errSharedSessions if conn's statements run in several server processes, or in the same one as those
// of a second connection. A pooler does not tell its mode, but it shows one or the other when it does not keep sessions.
func checkOwnSession(ctx context.Context, conn *pgconn.PgConn, config *pgconn.Config) error {
	own, err := serverProcess(ctx, conn)
	if err != nil || own == strconv.FormatUint(uint64(conn.PID()), 10) { // A pooler makes up the id that it tells at the start.
		return err
	}
	again, err := serverProcess(ctx, conn)
	if err != nil {
		return err
	}
	second, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	defer second.Close(ctx)
	other, err := serverProcess(ctx, second)
	if err == nil && (again != own || other == own) {
		return errSharedSessions
	}
	return err
}

// serverProcess returns the id of the server's process that runs conn's next statement.
func serverProcess(ctx context.Context, conn *pgconn.PgConn) (string, error) {
	result := conn.ExecParams(ctx, `SELECT pg_catalog.pg_backend_pid()`, nil, nil, nil, nil).Read()
	if result.Err != nil {
		return "", result.Err
	}
	return string(result.Rows[0][0]), nil
}
