package integration

import (
	"bytes"
	"context"
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	_ "modernc.org/sqlite"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/leader"
	"github.com/mcpsubagents/mcp-subagents/integration/internal/scripted"
)

// patience bounds each wait, so that a hang fails with a name. It is no claim about speed.
const patience = 100 * time.Second

// A world is one test's surroundings. Settings are written "MODE=bypass", without the variables' prefix; "MODE=" unsets.
type world struct {
	t     *testing.T
	model *scripted.Model

	root, home, work, state string
	env                     []string
	log                     syncBuffer // the standard error of every server
}

// newWorld makes the test parallel. At its end, it checks what must hold in every test.
func newWorld(t *testing.T, settings ...string) *world {
	t.Parallel()
	must(t, dependOnSources())
	root, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	w := &world{t: t, model: scripted.Start(), root: root, home: root + "/home", work: root + "/work", state: root + "/state"}
	for _, dir := range []string{w.home, w.work, root + "/templates"} {
		must(t, os.Mkdir(dir, 0o755))
	}
	w.env = append(w.model.Environ(), "PATH="+os.Getenv("PATH"), "HOME="+w.home, "LANG=C.UTF-8", "GORACE=atexit_sleep_ms=0")
	w.set("MODEL=openai/scripted", "STATE_DIR="+w.state, "TEMPLATES="+root+"/templates", "SANDBOX=off", "DETACH=false")
	w.set(settings...)
	t.Cleanup(w.close)
	return w
}

func (w *world) close() {
	w.model.Close()
	for _, err := range w.model.Rejections() {
		w.t.Errorf("the model rejected a request: %v", err)
	}
	log := w.log.String()
	for _, trouble := range []string{scripted.Key, "DATA RACE", "panic:", "fatal error:"} {
		if strings.Contains(log, trouble) {
			w.t.Errorf("the servers' log holds %q", trouble)
		}
	}
	if w.t.Failed() && log != "" {
		w.t.Logf("the end of the servers' log:\n%s", log[max(0, len(log)-6000):])
	}
	// What a killed server had started, such as git, dies a moment later and may write until then. TempDir tries only once.
	eventually(w.t, "the test's files can be removed", func() bool { return os.RemoveAll(w.root) == nil })
}

// patiently returns a context for one wait.
func (w *world) patiently() context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	w.t.Cleanup(cancel)
	return ctx
}

// set changes settings for the processes that start from now on.
func (w *world) set(settings ...string) { w.env = withSettings(w.env, settings) }

func withSettings(env, settings []string) []string {
	env = slices.Clone(env)
	for _, setting := range settings {
		env = append(env, "MCP_SUBAGENTS_"+setting)
	}
	return env
}

// path resolves a name against the workspace.
func (w *world) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(w.work, name)
}

// write makes a file and its folders, and returns its path.
func (w *world) write(name, content string) string {
	w.t.Helper()
	must(w.t, os.MkdirAll(filepath.Dir(w.path(name)), 0o755))
	must(w.t, os.WriteFile(w.path(name), []byte(content), 0o644))
	return w.path(name)
}

// read returns a file's content, or "" if there is no such file.
func (w *world) read(name string) string {
	w.t.Helper()
	data, err := os.ReadFile(w.path(name))
	if !os.IsNotExist(err) {
		must(w.t, err)
	}
	return string(data)
}

// configure writes the user's configuration file.
func (w *world) configure(yaml string) { w.set("CONFIG=" + w.write("../config.yaml", yaml)) }

// template writes a trusted template, given as lines of YAML, and returns its path.
func (w *world) template(name string, fields ...string) string {
	return w.write("../templates/"+name+".yaml", "description: The "+name+" template.\n"+strings.Join(fields, "\n")+"\n")
}

// store opens state.db, for the states that only time or a later version would bring about.
func (w *world) store() *sql.DB {
	w.t.Helper()
	db, err := sql.Open("sqlite", fmt.Sprintf("%s/state.db?_pragma=busy_timeout(%d)", w.state, patience.Milliseconds()))
	must(w.t, err)
	w.t.Cleanup(func() { db.Close() })
	return db
}

// sql runs a statement that must change a row.
func (w *world) sql(statement string, values ...any) {
	w.t.Helper()
	db := w.store()
	defer db.Close()
	result, err := db.Exec(statement, values...)
	must(w.t, err)
	if rows, _ := result.RowsAffected(); rows == 0 {
		w.t.Fatalf("%s changed no row", statement)
	}
}

// age makes it look as if nothing had touched an agent for a while.
func (w *world) age(a agent, by time.Duration) {
	w.t.Helper()
	w.sql("UPDATE agents SET touched_at = ? WHERE id = ?", time.Now().Add(-by).UnixMilli(), a.ID)
}

// command is the binary with these arguments, in the workspace.
func (w *world) command(arguments ...string) *exec.Cmd {
	cmd := exec.Command(*binary, arguments...)
	cmd.Dir, cmd.Env, cmd.Stderr = w.work, w.env, &w.log
	return cmd
}

// spawn starts a process that the test's end kills.
func (w *world) spawn(cmd *exec.Cmd) *leader.Process {
	w.t.Helper()
	process, err := leader.Start(cmd)
	must(w.t, err)
	w.t.Cleanup(func() {
		process.Kill()
		process.Out.Close()
	})
	return process
}

// exitCode waits for a process to end.
func (w *world) exitCode(process *leader.Process) int {
	w.t.Helper()
	receive(w.t, process.Exited(), "the process exits")
	return process.ExitCode()
}

// cli runs a command that must succeed, and returns its standard output.
func (w *world) cli(arguments ...string) string {
	w.t.Helper()
	out, errs, code := w.exec(arguments...)
	if code != 0 {
		w.t.Fatalf("%v exited with %d: %s", arguments, code, errs)
	}
	return out
}

// cliFails runs a command that must fail, and returns its standard error.
func (w *world) cliFails(arguments ...string) string {
	w.t.Helper()
	out, errs, code := w.exec(arguments...)
	if code != 1 {
		w.t.Fatalf("%v exited with %d, want 1: %s%s", arguments, code, out, errs)
	}
	return errs
}

func (w *world) exec(arguments ...string) (stdout, stderr string, code int) {
	w.t.Helper()
	var out, errs strings.Builder
	cmd := exec.CommandContext(w.patiently(), *binary, arguments...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = w.work, w.env, &out, &errs, patience
	if err := cmd.Run(); cmd.ProcessState == nil {
		w.t.Fatal(err)
	}
	return out.String(), errs.String(), cmd.ProcessState.ExitCode()
}

// A server is a `serve` process.
type server struct {
	*leader.Process
	url string
}

// token is that of the one user whom serve knows, unless a test sets TOKENS.
const token = "a-token-for-kim"

func (w *world) serve(settings ...string) *server {
	w.t.Helper()
	cmd := w.command("serve", "--addr", "127.0.0.1:0")
	cmd.Env = withSettings(w.env, append([]string{"TOKENS=kim:" + token}, settings...))
	return w.listen(cmd)
}

// listen starts a command that runs serve, and waits for its address.
func (w *world) listen(cmd *exec.Cmd) *server {
	w.t.Helper()
	before, listening := len(w.log.String()), regexp.MustCompile(`listening on (http://[\d.]+:\d+)\D`)
	s := &server{Process: w.spawn(cmd)}
	eventually(w.t, "serve logs its address", func() bool {
		if found := listening.FindStringSubmatch(w.log.String()[before:]); found != nil {
			s.url = found[1]
		}
		return s.url != ""
	})
	return s
}

type syncBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
