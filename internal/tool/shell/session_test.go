//go:build linux

package shell

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"github.com/mcpsubagents/mcp-subagents/internal/ledger"
	"github.com/mcpsubagents/mcp-subagents/internal/proc"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

// worker makes calls in one session, and carries the shell's state from each to the next as the journal does.
type worker struct {
	*world
	session *Session
	state   tool.ShellState
	calls   int
}

func (w *world) newWorker() *worker {
	k := &worker{world: w}
	k.moveTo("server")
	return k
}

// moveTo gives the worker a new session in the named process.
func (k *worker) moveTo(server string) {
	if k.session != nil {
		k.session.Close()
	}
	k.session = NewSession(k.options.Host, server)
	k.Cleanup(k.session.Close)
}

// use calls a tool, and wants each of parts in its result or error.
func (k *worker) use(name string, arguments any, parts ...string) tool.Result {
	k.Helper()
	if k.tool.Prepare == nil {
		k.tool = Tool(k.options)
	}
	tools := Offer(k.guard, k.tool)
	encoded, err := json.Marshal(arguments)
	k.check(err)
	k.calls++
	call := tool.Call{Key: fmt.Sprint("a:", k.calls, ":0"), Arguments: encoded, Guard: k.guard, Limit: testLimit, Shell: k.state}
	ctx := k.session.Attach(k.Context())
	_, run, err := tools[slices.IndexFunc(tools, func(t tool.Tool) bool { return t.Name == name })].Prepare(ctx, call)
	k.check(err)
	result, err := run(ctx)
	if err != nil {
		result.Text = err.Error()
	}
	if result.Shell != nil {
		k.state = *result.Shell
	}
	for _, part := range parts {
		if !strings.Contains(result.Text, part) {
			k.Errorf("%s %s: the result lacks %q:\n%s", name, encoded, part, result.Text)
		}
	}
	return result
}

func (k *worker) bash(line string, parts ...string) tool.Result {
	k.Helper()
	return k.use("Bash", input{Command: line}, parts...)
}

func (k *worker) background(line string, parts ...string) {
	k.Helper()
	k.use("Bash", input{Command: line, Background: true}, parts...)
}

func (k *worker) output(id string, wait float64, parts ...string) tool.Result {
	k.Helper()
	return k.use("BashOutput", outputInput{ID: id, Wait: wait}, parts...)
}

// awaitEnd waits until a command has ended and is cleared up after.
func (k *worker) awaitEnd(id string) {
	k.Helper()
	c, err := k.session.find(id)
	k.check(err)
	<-c.ended
}

// holdsLock is a command that runs for ever, and shows that by a lock which isAlive tests.
const holdsLock = `flock alive sh -c ': > ready; sleep 600'`

func (k *worker) isAlive() bool {
	lock := flock.New(filepath.Join(k.work, "alive"))
	free, err := lock.TryLock()
	k.check(errors.Join(err, lock.Unlock()))
	return !free
}

// awaitDeath allows for a process outside the sandbox, whose end nobody can wait for.
func (k *worker) awaitDeath() {
	k.Helper()
	ctx, cancel := context.WithTimeout(k.Context(), 5*time.Minute)
	defer cancel()
	lock := flock.New(filepath.Join(k.work, "alive"))
	_, err := lock.TryLockContext(ctx, 5*time.Millisecond)
	k.check(errors.Join(err, lock.Unlock()))
}

func withAndWithoutSandbox(t *testing.T, test func(*worker)) {
	t.Run("sandboxed", func(t *testing.T) { test(newSandbox(t).newWorker()) })
	t.Run("plain", func(t *testing.T) { test(newWorld(t).newWorker()) })
}

func TestDirectoryAndTemporaryFilesCarryOver(t *testing.T) {
	withAndWithoutSandbox(t, func(k *worker) {
		k.write("inside", "odd 'dir\n/file")
		k.bash(`echo kept > "$TMPDIR/note"; cd odd*; exit 3`, "The next command starts in", "Exit code 3")
		k.session.Rest()
		k.bash(`cat file "$TMPDIR/note"`, "insidekept")
		k.background("cd ..")
		k.output("bash_1", 60, "Exit code 0")
		k.bash(`cat file; cd /usr`, "inside", "only within your working directories")
		k.bash("mkdir gone; cd gone")
		k.check(os.Remove(filepath.Join(k.work, "gone")))
		k.bash(": > stray", "was not run")
		k.bash("pwd; ls stray", k.work+"\n", "No such file")
	})
}

func TestWhatIsLeftRunningLivesUntilItIsEnded(t *testing.T) {
	for _, test := range []struct {
		name string
		in   input
		id   string
		end  func(k *worker, id string)
	}{
		{"KillShell", input{Command: holdsLock, Background: true}, "bash_1", func(k *worker, id string) {
			k.use("KillShell", killInput{ID: id}, id+" was killed")
		}},
		{"the worker's end", input{Command: holdsLock + " &"}, "left_1", func(k *worker, _ string) { k.session.End(k.Context()) }},
		{"kill", input{Command: holdsLock + " & echo $$ > group"}, "left_1", func(k *worker, id string) {
			k.bash("kill -- -$(cat group)", "Exit code 0")
		}},
	} {
		t.Run(test.name, func(t *testing.T) {
			withAndWithoutSandbox(t, func(k *worker) {
				k.use("Bash", test.in, test.id)
				k.await("ready")
				k.session.Rest()
				k.use("Bash", input{Command: "sleep 600", Timeout: 20}, "timed out")
				k.output(test.id, 0, "still running")
				if !k.isAlive() {
					k.Fatal("it has died")
				}
				test.end(k, test.id)
				k.awaitDeath()
			})
		})
	}
}

func TestADaemonBelongsToItsCommand(t *testing.T) {
	k := newSandbox(t).newWorker()
	k.background("sleep 600")
	k.bash("setsid -f "+holdsLock+" >/dev/null 2>&1", "left_1")
	k.await("ready")
	k.use("KillShell", killInput{ID: "left_1"})
	if k.isAlive() {
		t.Error("the daemon lives on")
	}
	k.output("bash_1", 0, "still running")
}

func TestSandboxesOfOneWorkerShareTheirSockets(t *testing.T) {
	k := newSandbox(t).newWorker()
	_, err := os.Stat("/usr/bin/python3")
	k.need(err)
	const python = `/usr/bin/python3 -c 'from socket import *; import time; t, u = socket(), socket(AF_UNIX); `
	k.background(python + `t.bind(("127.0.0.1", 8000)); u.bind("/dev/shm/s"); t.listen(); u.listen(); open("ready", "w"); time.sleep(600)'`)
	k.await("ready")
	k.write("", "CLAUDE.md", ".env") // the next command needs other mounts
	k.bash(python+`t.connect(("127.0.0.1", 8000)); u.connect("/dev/shm/s")'`, "Exit code 0")
	k.newWorker().bash(python+`t.connect(("127.0.0.1", 8000))'`, "refused")
}

func TestAReusedSandboxStillGuards(t *testing.T) {
	k := newSandbox(t).newWorker()
	k.write("old", ".env", ".mcp.json")
	const attempt = "cat .env; echo x > .mcp.json"
	k.bash(attempt, "Read-only")
	k.asUser("echo made-up-secret > new; mv new .env; echo mine > new; mv new .mcp.json")
	k.lacks(k.bash(attempt, "Read-only"), "made-up-secret")
	k.bash("kill -9 1; kill 1; cat /proc/1/fd/3; echo $(ls /proc/$$/fd)", "Permission denied", "0 1 2 3 77\n")
}

func TestBashOutput(t *testing.T) {
	k := newWorld(t).newWorker()
	secrets := new(secret.Set)
	secrets.Add("made-up-key-0123456789")
	k.options.Host = proc.NewHost([]string{"PATH=" + os.Getenv("PATH")}, secrets)
	k.moveTo("server")
	k.output("bash_1", 0, "no background commands")
	k.background("printf 'first made-up-key'; until [ -e go ]; do sleep 0.01; done; echo -0123456789 second; exit 4")
	if !k.output("bash_1", 60, "first", "still running").Waited {
		t.Error("a wait counts as a repeat")
	}
	k.write("", "go")
	k.awaitEnd("bash_1") // a wait would also end in a pause between its last words and its end
	result := k.output("bash_1", 60, "second", "Exit code 4")
	k.lacks(result, "first")
	k.lacks(result, "0123456789")
	k.output("bash_7", 0, "bash_1 (ended): printf")

	k.background("yes | head -c 5000000; : > ready; yes")
	k.await("ready")
	if result := k.output("bash_2", 0, "cut from"); len(result.Text) > testLimit {
		t.Errorf("the result has %d bytes", len(result.Text))
	}
}

func TestAWorkerIsToldWhatItHasLost(t *testing.T) {
	k := newWorld(t).newWorker()
	k.bash("mkdir sub; cd sub")
	k.background("sleep 600", "bash_1")
	k.moveTo("another")
	k.lacks(k.output("bash_1", 0, "The server was restarted", "(bash_1) have ended"), "$TMPDIR")
	k.lacks(k.bash("pwd", "/sub\n"), "restarted")
	k.moveTo("another")
	k.lacks(k.bash(`: > "$TMPDIR/note"`), "paused")
	k.moveTo("another")
	k.lacks(k.bash("true", "You were paused or had finished, so $TMPDIR is empty"), "background")
	k.moveTo("another")
	k.lacks(k.bash("true"), "paused")
	k.background("true", "bash_2")
}

func TestASecretThatAppearsEndsWhatCouldReadIt(t *testing.T) {
	for name, existed := range map[string]bool{"new": false, "replaced": true} {
		t.Run(name, func(t *testing.T) {
			k := newSandbox(t).newWorker()
			if existed {
				k.write("old", ".env")
			}
			k.background("until grep -s made-up .env; do sleep 0.01; done; : > ready; sleep 600")
			k.output("bash_1", 0, "still running")
			k.asUser("echo made-up-secret > new; mv new .env")
			for !k.exists("ready") && k.session.Running() { // it may be ended before it has read the file
				time.Sleep(5 * time.Millisecond)
			}
			k.lacks(k.output("bash_1", 0, "could read .env"), "made-up-secret")
		})
	}
}

func TestASecretEndsACommandWithoutWaitingForACall(t *testing.T) {
	k := newSandbox(t).newWorker()
	k.background(holdsLock)
	k.await("ready")
	k.write("made-up-secret", ".env")
	k.awaitDeath()
	k.awaitEnd("bash_1")
	k.bash("true", "bash_1 was ended", "could read .env")
}

func TestBashOutputNamesARefusedHostOnce(t *testing.T) {
	k := newSandbox(t).newWorker()
	k.needProgram("curl")
	host := k.servePage("the page")
	k.background("curl -s " + host + " >/dev/null; : > ready; sleep 600")
	k.await("ready")
	k.output("bash_1", 0, `domains: ["`+host+`"]`, "still running")
	k.lacks(k.output("bash_1", 0, "still running"), host)
}

func TestBackgroundCommandsAreClearedUpAfter(t *testing.T) {
	k := newSandbox(t).newWorker()
	k.write("", "tracked")
	k.asUser(commitAll)
	k.write("echo > .mcp.json; echo > tracked; : > ready; until [ -e go ]; do sleep 0.01; done; echo > .mcp.json; : > again", "job")
	k.background("sh job; sleep 600")
	k.await("ready")
	if k.bash("true"); k.exists(".mcp.json") {
		t.Error("the protected file is still there after the next command")
	}
	AwaitInterrupted(t.Context(), k.options.Host, k.guard.State, k.options.CacheDir, "a") // as the next turn does
	k.write("", "go")
	k.await("again")
	if moved := k.session.End(t.Context()); len(moved) != 1 || k.exists(".mcp.json") {
		t.Errorf("at the end, %q was moved aside", moved)
	}
	changed := func(o ledger.Outcome) bool { return slices.Contains(o.Changed, "tracked") }
	if outcomes := ledger.In(k.guard.State).Outcomes("a"); !slices.ContainsFunc(outcomes, changed) {
		t.Errorf("the changed file is not in %v", outcomes)
	}
}

func TestBounds(t *testing.T) {
	w := newSandbox(t)
	w.options.MemoryMB = 32
	k := w.newWorker()
	k.background("sleep 600")
	k.bash(`for i in 1 2 3 4; do (x=$(head -c 12000000 /dev/zero | tr '\0' x); sleep 600; :) & done; wait`, "over 32 MiB", "Exit code 137")
	k.output("bash_1", 0, "still running")
	if help, _ := exec.CommandContext(t.Context(), "bwrap", "--help").Output(); strings.Contains(string(help), "--size") {
		k.bash("head -c 20M /dev/zero > /dev/shm/a; head -c 20M /dev/zero > $TMPDIR/b", "limit of 32 MiB")
	}
	k.bash(": > /dev/file", "Read-only")
}
