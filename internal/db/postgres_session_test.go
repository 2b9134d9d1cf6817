//go:build unix

package db

import (
	"bufio"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/db/pgtest"
)

// startPgBouncer puts a PgBouncer with these settings before the database at location, and returns the URL that goes through it.
func startPgBouncer(t *testing.T, location string, settings ...string) string {
	t.Helper()
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		program, err = exec.LookPath("/usr/sbin/pgbouncer")
	}
	if err != nil {
		stop := t.Skip
		if os.Getenv("CI") == "true" {
			stop = t.Fatal
		}
		stop("this test needs PgBouncer: install the package pgbouncer")
	}
	u, err := url.Parse(location)
	must(t, err)
	if os.Geteuid() == 0 { // It refuses to run as root.
		settings = append(settings, "user = nobody")
	}
	port := pgtest.FreePort(t)
	file := filepath.Join(t.TempDir(), "pgbouncer.ini")
	must(t, os.WriteFile(file, fmt.Appendf(nil, "[databases]\n%s = host=127.0.0.1 port=%s user=postgres password=%s\n"+
		"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = %d\nunix_socket_dir =\nauth_type = any\n%s\n",
		u.Path[1:], u.Port(), pgtest.Password, port, strings.Join(settings, "\n")), 0o600))
	cmd := exec.CommandContext(t.Context(), program, file)
	log, err := cmd.StderrPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // The end of the test kills it.
	var said string
	for lines := bufio.NewScanner(log); !strings.Contains(said, "process up"); said += lines.Text() + "\n" {
		if !lines.Scan() {
			t.Fatalf("PgBouncer did not start:\n%s", said)
		}
	}
	go func() { _, _ = io.Copy(io.Discard, log) }()
	u.Host = fmt.Sprint("127.0.0.1:", port)
	return u.String()
}

func TestBehindPgBouncer(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t)
	for name, option := range map[string]string{
		"session mode":                 "",
		"session mode and search_path": "&search_path=" + url.QueryEscape(`"Ada's\x",public`),
	} {
		t.Run(name, func(t *testing.T) {
			direct := server.NewDatabase(t)
			pgtest.Exec(t, direct, `CREATE SCHEMA "Ada's\x"`)
			f := newFixture(t, startPgBouncer(t, direct, "pool_mode = session")+option)
			changes, cancel := f.Subscribe("t1")
			defer cancel()
			other := fixture{t, open(t, direct+option), direct}
			other.write(func(tx *Tx) { other.add(tx, "a", nil) })
			receive(t, changes, "a notification passes the pooler")
			must(t, f.Write(t.Context(), "ada", charge("a")))
			f.gives(int64(1))(other.spent("a"))
			if option != "" {
				pgtest.Exec(t, direct, `SELECT FROM "Ada's\x".schema_version, "Ada's\x".river_job`)
			}
		})
	}
	for _, mode := range []string{"transaction", "statement"} {
		t.Run(mode+" mode is refused, and leaves no trace", func(t *testing.T) {
			pooled := startPgBouncer(t, server.NewDatabase(t), "pool_mode = "+mode)
			_, err := Open(t.Context(), pooled)
			failsWith[*UnavailableError](t, err, "pool_mode to session")
			pgtest.Exec(t, pooled, `DO $$ BEGIN ASSERT current_schema() = 'public' AND to_regnamespace('mcp_subagents') IS NULL; END $$`)
		})
	}
	t.Run("an option that it refuses", func(t *testing.T) {
		_, err := Open(t.Context(), startPgBouncer(t, server.NewDatabase(t))+"&work_mem=8MB")
		failsWith[*UnavailableError](t, err, "work_mem", "the options in")
	})
}
