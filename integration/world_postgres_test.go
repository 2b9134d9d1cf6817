package integration

import (
	"database/sql"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/leader"
	"github.com/mcpsubagents/mcp-subagents/internal/db/pgtest" //nolint:depguard // it starts PostgreSQL, and is no part of the server
)

// databaseAway is in the error of every call that finds PostgreSQL gone.
const databaseAway = "Check that PostgreSQL runs"

// A database is a PostgreSQL server with one empty database.
type database struct {
	*pgtest.Server
	t   testing.TB
	url string
}

func startDatabase(t testing.TB, settings ...string) *database {
	server := pgtest.Start(t, settings...)
	return &database{server, t, server.NewDatabase(t)}
}

func (d *database) exec(script string) { pgtest.Exec(d.t, d.url, script) }

// open connects to the servers' tables.
func (d *database) open() *sql.DB {
	config, err := pgx.ParseConfig(d.url)
	if err != nil {
		d.t.Fatal(err)
	}
	config.RuntimeParams["search_path"] = "mcp_subagents"
	db := stdlib.OpenDB(*config)
	d.t.Cleanup(func() { db.Close() })
	return db
}

func freePort(t testing.TB) int { return pgtest.FreePort(t) }

// usePostgres gives the processes that start from now on a store in PostgreSQL.
func (w *world) usePostgres() *database {
	d := startDatabase(w.t)
	w.set("DATABASE_URL=" + d.url)
	w.t.Cleanup(func() { omits(w.t, w.log.String(), pgtest.Password) })
	return d
}

// machine starts a server with a state directory of its own, so that others know it only by its heartbeat.
func (w *world) machine(settings ...string) (*server, *ide) {
	w.t.Helper()
	s := w.serve(append(settings, "STATE_DIR="+w.t.TempDir())...)
	return s, w.connect(leader.HTTP(s.url, token), leader.Options{})
}
