// Package pgtest starts a PostgreSQL server of its own for a test.
package pgtest

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

// Password is in the URL of every database, and must show nowhere else.
const Password = "pw-of-the-test-database"

// Server is a PostgreSQL server on a free port of the loopback interface. It ends with its test.
type Server struct {
	// CPU is what its processes had used by the last Crash.
	CPU time.Duration

	t         testing.TB
	bin, dir  string
	account   *syscall.SysProcAttr
	settings  []string
	port      int
	databases atomic.Int32

	running *exec.Cmd // nil while it is down
	exited  chan struct{}
}

// Start starts a server with settings such as "fsync=on". Where PostgreSQL is not installed it skips the test, or with
// CI=true fails it.
func Start(t testing.TB, settings ...string) *Server {
	t.Helper()
	s := &Server{t: t, bin: findPrograms(t), settings: settings}
	var err error
	s.dir, err = os.MkdirTemp("", "pgtest-") // another user could not enter t.TempDir
	s.must(err)
	t.Cleanup(func() {
		s.Crash()
		s.must(os.RemoveAll(s.dir))
	})
	s.account, err = serverAccount(s.dir)
	s.must(err)
	s.makeDataDirectory()
	s.port = FreePort(t)
	s.Resume()
	return s
}

// template is a fresh data directory as a tar archive. initdb takes far longer than unpacking, so a test binary runs it once.
var template struct {
	sync.Mutex
	archive []byte
}

func (s *Server) makeDataDirectory() {
	template.Lock()
	defer template.Unlock()
	if template.archive != nil {
		s.run(template.archive, "tar", "-xf", "-")
		return
	}
	s.must(os.WriteFile(filepath.Join(s.dir, "password"), []byte(Password), 0o644))
	s.run(nil, filepath.Join(s.bin, "initdb"), "-D", "data", "-U", "postgres", "-A", "password", "--pwfile=password",
		"-E", "UTF8", "--no-locale", "--no-sync")
	template.archive = s.run(nil, "tar", "-cf", "-", "data")
}

// findPrograms returns the folder of PostgreSQL's server programs.
func findPrograms(t testing.TB) string {
	t.Helper()
	candidates, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb") // Debian keeps them off PATH
	if onPath, err := exec.LookPath("initdb"); err == nil && len(candidates) == 0 {
		if resolved, err := filepath.EvalSymlinks(onPath); err == nil {
			candidates = []string{resolved}
		}
	}
	if len(candidates) == 0 {
		const why = "this test needs PostgreSQL's server: install the package postgresql, or put initdb on PATH"
		if os.Getenv("CI") == "true" {
			t.Fatal(why)
		}
		t.Skip(why)
	}
	return filepath.Dir(candidates[len(candidates)-1])
}

// FreePort returns a port of the loopback interface on which nothing listens. Until the test ends, an open connection keeps
// the system from handing it to anyone else, while a server that names it can bind it, as servers set SO_REUSEADDR.
func FreePort(t testing.TB) int {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	client, err := new(net.Dialer).DialContext(t.Context(), "tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = client.Close() })
	holder, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = holder.Close() })
	return int(listener.Addr().(*net.TCPAddr).AddrPort().Port())
}

// NewDatabase makes an empty database, and returns its URL.
func (s *Server) NewDatabase(t testing.TB) string {
	t.Helper()
	name := fmt.Sprint("store", s.databases.Add(1))
	Exec(t, s.url("postgres"), "CREATE DATABASE "+name)
	return s.url(name)
}

// Exec runs a script in the database at url.
func Exec(t testing.TB, url, script string) {
	t.Helper()
	if err := execute(url, script); err != nil {
		t.Fatal(err)
	}
}

func execute(url, script string) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, script)
	return err
}

// Crash ends the server without a checkpoint, so that it has to recover from its log.
func (s *Server) Crash() {
	if s.running != nil {
		_ = s.running.Process.Signal(syscall.SIGQUIT) // fails only if it has ended already
		<-s.exited
		s.CPU += s.running.ProcessState.UserTime() + s.running.ProcessState.SystemTime()
		s.running = nil
	}
}

// Resume starts the server after Crash, and returns once it answers.
func (s *Server) Resume() {
	s.t.Helper()
	arguments := []string{"-D", "data", "-p", strconv.Itoa(s.port), "-h", "127.0.0.1", "-k", "", "-c", "fsync=off"}
	for _, setting := range s.settings {
		arguments = append(arguments, "-c", setting)
	}
	log, err := os.Create(filepath.Join(s.dir, "log"))
	s.must(err)
	defer log.Close()
	cmd := s.command(filepath.Join(s.bin, "postgres"), arguments...)
	cmd.Stderr = log
	s.must(cmd.Start())
	s.running = cmd
	s.exited = make(chan struct{})
	go func() {
		_ = cmd.Wait() // its log tells why
		close(s.exited)
	}()
	for timeUp := time.After(time.Minute); execute(s.url("postgres"), "SELECT 1") != nil; {
		select {
		case <-time.After(10 * time.Millisecond):
			continue
		case <-s.exited:
		case <-timeUp:
		}
		said, _ := os.ReadFile(log.Name())
		s.t.Fatalf("PostgreSQL did not start:\n%s", said)
	}
}

func (s *Server) url(database string) string {
	return fmt.Sprintf("postgres://postgres:%s@127.0.0.1:%d/%s?sslmode=disable", Password, s.port, database)
}

// command prepares a program to run in the server's folder, and as its account.
func (s *Server) command(program string, arguments ...string) *exec.Cmd {
	cmd := exec.Command(program, arguments...)
	cmd.Dir = s.dir
	cmd.SysProcAttr = s.account
	return cmd
}

func (s *Server) run(input []byte, program string, arguments ...string) []byte {
	cmd := s.command(program, arguments...)
	cmd.Stdin = bytes.NewReader(input)
	cmd.Stderr = s.t.Output()
	output, err := cmd.Output()
	s.must(err)
	return output
}

func (s *Server) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}
