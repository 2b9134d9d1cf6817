//go:build unix

package shell

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/proc"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

const testLimit = 4000

// world is a home, a workspace and a state directory, with a worker in mode accept_edits.
type world struct {
	testing.TB
	root, work, home string
	options          Options
	sandboxed        bool
	guard            *policy.Guard
	tool             tool.Tool // made at the first call
}

func newWorld(t testing.TB, environ ...string) *world {
	t.Helper()
	root := fsx.RealPath(t.TempDir())
	w := &world{TB: t, root: root, work: filepath.Join(root, "work"), home: filepath.Join(root, "home")}
	w.check(errors.Join(os.Mkdir(w.work, 0o755), os.Mkdir(w.home, 0o755)))
	w.options = Options{
		Host:     proc.NewHost(append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + w.home, "LC_ALL=C"}, environ...), nil),
		CacheDir: filepath.Join(root, "cache"),
	}
	w.guard = w.newGuard()
	return w
}

func (w *world) newGuard() *policy.Guard {
	return &policy.Guard{
		Chain:     []policy.Context{{Mode: policy.AcceptEdits, Directories: []string{w.work}}},
		Workspace: w.work, Home: w.home, Private: []string{filepath.Join(w.root, "state")},
		State:     filepath.Join(w.root, "state"),
		Sandboxed: func() bool { return w.sandboxed },
	}
}

func newSandbox(t testing.TB, environ ...string) *world {
	t.Helper()
	w := newWorld(t, environ...)
	w.need(w.options.Host.SandboxError())
	w.sandboxed = true
	return w
}

func (w *world) check(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// need skips a test for lack of a program, except in CI.
func (w *world) need(err error) {
	w.Helper()
	if err != nil && os.Getenv("CI") != "true" {
		w.Skip("cannot run here: ", err)
	}
	w.check(err)
}

// write makes files, named from the workspace.
func (w *world) write(content string, names ...string) {
	w.Helper()
	for _, name := range names {
		path := filepath.Join(w.work, name)
		w.check(os.MkdirAll(filepath.Dir(path), 0o755))
		// A child that a parallel test forked meanwhile would hold the file open for a moment, in which it could not be run.
		syscall.ForkLock.RLock()
		err := os.WriteFile(path, []byte(content), 0o755)
		syscall.ForkLock.RUnlock()
		w.check(err)
	}
}

func (w *world) exists(name string) bool {
	_, err := os.Lstat(filepath.Join(w.work, name))
	return err == nil
}

// asUser runs a line in the workspace, without the tool.
func (w *world) asUser(line string) string {
	w.Helper()
	cmd := exec.CommandContext(w.Context(), "sh", "-ec", line)
	cmd.Dir, cmd.Env = w.work, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + w.home}
	output, err := cmd.CombinedOutput()
	if err != nil {
		w.Fatalf("%s: %v\n%s", line, err, output)
	}
	return string(output)
}

const commitAll = "git init -q; git add -A; git -c user.name=test -c user.email=test@example.com commit -qm Start"

func (w *world) prepare(in input) (policy.Action, tool.Run, error) {
	if w.tool.Prepare == nil {
		w.tool = Tool(w.options)
	}
	arguments, err := json.Marshal(in)
	w.check(err)
	return w.tool.Prepare(context.Background(), tool.Call{Arguments: arguments, Guard: w.guard, Limit: testLimit})
}

func (w *world) call(in input) tool.Result {
	w.Helper()
	_, run, err := w.prepare(in)
	w.check(err)
	result, err := run(w.Context())
	w.check(err)
	return result
}

// run runs line, and wants each of parts in the result.
func (w *world) run(line string, parts ...string) tool.Result {
	w.Helper()
	result := w.call(input{Command: line, Timeout: float64(maxTimeout.Milliseconds())}) // a compiler is slow on a busy machine
	for _, part := range parts {
		if !strings.Contains(result.Text, part) {
			w.Errorf("%s: the result lacks %q:\n%s", line, part, result.Text)
		}
	}
	return result
}

// timeOut runs a command whose second is over when it has made the file "ready", however long that takes.
func (w *world) timeOut(line string) tool.Result {
	w.Helper()
	s := newShell(w.options)
	s.timer = func(time.Duration) <-chan time.Time {
		w.await("ready")
		return time.After(0)
	}
	w.tool = tool.New("Bash", description, tool.Once, s.prepare)
	return w.call(input{Command: line, Timeout: 1000})
}

// await waits for the file that a command makes when it has come far enough.
func (w *world) await(name string) {
	w.Helper()
	for deadline := time.Now().Add(time.Minute); !w.exists(name); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.Fatal(name, " was never made")
		}
	}
}

func (w *world) lacks(result tool.Result, part string) {
	w.Helper()
	if strings.Contains(result.Text, part) {
		w.Errorf("the result has %q:\n%s", part, result.Text)
	}
}

func TestResults(t *testing.T) {
	w := newWorld(t)
	for _, test := range []struct {
		line, text string
		code       int
	}{
		{"true", "(no output)\nExit code 0", 0},
		{"pwd", w.work + "\nExit code 0", 0},
		{"cat; echo out; echo oops >&2; exit 37", "out\noops\nExit code 37", 37},
		{"sleep 120 & echo started", "started\nExit code 0", 0},
		{`printf 'a\0b\377'`, "a\uFFFDb\uFFFD\nExit code 0", 0},
		{"echo Read-only file system; exit 1", "Read-only file system\nExit code 1", 1},
	} {
		if got := w.run(test.line); got.Text != test.text || got.ExitCode != test.code || got.Failed != (test.code != 0) {
			t.Errorf("%s: got %+v, want %q and code %d", test.line, got, test.text, test.code)
		}
	}
}

func TestLongAndBinaryOutputFit(t *testing.T) {
	w := newWorld(t)
	long := w.run("echo first; yes é | head -c 20000000; echo last", "first\n", "cut from 20000011 bytes", "last\nExit code 0")
	binary := w.run("head -c 100000 /dev/urandom", "100000 bytes of binary data")
	if len(long.Text) > testLimit || len(long.Text) < testLimit-100 || len(binary.Text) > binarySample || !utf8.ValidString(binary.Text) {
		t.Errorf("got %d bytes of text and %d of binary data", len(long.Text), len(binary.Text))
	}
}

func TestATimeOutKeepsTheOutput(t *testing.T) {
	got := newWorld(t).timeOut("echo early; yes | head -c 100000; : > ready; yes")
	if !strings.HasPrefix(got.Text, "early\n") || !strings.Contains(got.Text, "timed out after 1s") ||
		len(got.Text) > testLimit || !got.Failed || got.ExitCode != timedOutCode {
		t.Errorf("got %+v", got)
	}
	for given, want := range map[float64]time.Duration{0: 2 * time.Minute, 1e30: 10 * time.Minute} {
		if got := (input{Timeout: given}).timeout(); got != want {
			t.Errorf("timeout %v gives %v, want %v", given, got, want)
		}
	}
}

func TestAStopIsNoTimeOut(t *testing.T) {
	w := newWorld(t)
	_, run, err := w.prepare(input{Command: "sleep 120"})
	w.check(err)
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if result, err := run(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestArguments(t *testing.T) {
	w := newWorld(t)
	action, _, err := w.prepare(input{Command: "touch x", Unsandboxed: true})
	if want := (policy.Action{Kind: policy.Command, Target: "touch x", Unsandboxed: true}); action != want || err != nil || w.exists("x") {
		t.Errorf("got %+v, %v", action, err)
	}
	for want, in := range map[string]input{
		"command is empty": {Command: " "}, "NUL": {Command: "a\x00"}, "timeout": {Command: "true", Timeout: -1},
		"too long": {Command: "touch " + strings.Repeat("x", 3<<20)},
	} {
		_, run, err := w.prepare(in)
		if err == nil {
			_, err = run(t.Context())
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestReadingGitRunsNothingFromItsConfiguration(t *testing.T) {
	w := newWorld(t, "GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=diff.noprefix", "GIT_CONFIG_VALUE_0=true")
	spy := filepath.Join(w.root, "spy")
	w.write("#!/bin/sh\necho \"$@\" >> "+w.root+"/ran\n", "../spy")
	w.write("old\n", "a.f", "b.t", "c.d", "d.p", "same", "sub/a.f")
	w.write("*.f filter=My.f\n*.t diff=t\n*.d diff=d\n*.p filter=p\n", ".gitattributes")
	w.write("*.f filter=inner\n", "sub/.gitattributes")
	w.asUser("(cd sub; " + commitAll + "); " + commitAll + "; mkdir -p .git/hooks; cp " + spy + " .git/hooks/post-index-change")
	for _, name := range []string{"core.fsmonitor", "filter.My.f.clean", "filter.p.process", "diff.t.textconv", "diff.d.command"} {
		w.asUser("git config " + name + " " + spy)
	}
	w.asUser("git config filter.p.required true; git -C sub config filter.inner.clean " + spy + "; touch -t 200001010000 same")
	w.write("new\n", "a.f", "b.t", "c.d", "d.p", "sub/a.f")

	w.run("git status --short", " M a.f", " M d.p", "Exit code 0")
	if got := w.run("git diff", "diff --git a.f a.f", "Exit code 0"); strings.Count(got.Text, "-old\n+new") != 4 {
		t.Errorf("the diff lacks a file:\n%s", got.Text)
	}
	w.run("git log -p", "+old", "Exit code 0")
	w.run(`touch é; git status -s && x=$(timeout 99 env git log -p) && sh -c 'git diff' >out`+" && echo `git diff`", "Exit code 0")
	if w.exists("../ran") {
		t.Fatal("git ran a program: ", w.asUser("cat ../ran"))
	}
	if w.run("git status; git add a.f"); !w.exists("../ran") {
		t.Error("a git that does more than read lost the user's settings")
	}
}
