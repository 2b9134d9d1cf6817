package integration

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// processes returns the ids of the running copies of the binary that have this world's home.
func (w *world) processes() []int {
	links, _ := filepath.Glob("/proc/[0-9]*/exe")
	ours, err := os.Stat(*binary)
	must(w.t, err)
	var ids []int
	for _, link := range links {
		if program, err := os.Stat(link); err != nil || !os.SameFile(program, ours) {
			continue
		}
		environ, _ := os.ReadFile(filepath.Dir(link) + "/environ") // empty if it has just exited
		if slices.Contains(strings.Split(string(environ), "\x00"), "HOME="+w.home) {
			id, _ := strconv.Atoi(filepath.Base(filepath.Dir(link)))
			ids = append(ids, id)
		}
	}
	return ids
}

// detachingWorld has DETACH at its default, and leaves no detached worker behind.
func detachingWorld(t *testing.T) *world {
	w := newWorld(t, "DETACH=")
	t.Cleanup(func() {
		for _, id := range w.processes() {
			_ = syscall.Kill(id, syscall.SIGKILL) // it may have exited since
		}
	})
	return w
}

func (w *world) allExit() {
	w.t.Helper()
	eventually(w.t, "the detached worker exits", func() bool { return len(w.processes()) == 0 })
}

// leftAs waits until a detached worker has brought an agent to a state and has exited. The state must come first, because
// processes misses a program that is only just being loaded, whose environment is still empty.
func (w *world) leftAs(name, state string) (r report) {
	w.t.Helper()
	eventually(w.t, name+" is "+state, func() bool {
		r = w.reportOf(w.cli("agents", "--json"))
		a, _ := r.Agent(name)
		return a.State() == state
	})
	w.allExit()
	return r
}

func TestADetachedWorkerFinishesWhatAClosedWindowLeft(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*wire) error{
		"end of input": func(c *wire) error { return c.process.In.Close() },
		"SIGTERM":      func(c *wire) error { return c.process.Signal(syscall.SIGTERM) },
		"Claude Code":  func(c *wire) error { return c.process.Signal(os.Interrupt) },
	} {
		t.Run(name, func(t *testing.T) {
			w := detachingWorld(t)
			if name == "Claude Code" {
				w.env = append(w.env, "CLAUDE_PROJECT_DIR="+w.work)
			}
			c, held := w.wire(), w.hold(look(0))
			first, second := w.script(held, say("first result")), w.script(say("second result"))
			c.call("1", "AgentCreate", args{"name": "first", "prompt": first})
			c.await("1")
			c.call("2", "AgentCreate", args{"name": "second", "prompt": second, "depends_on": "first"})
			c.await("2")
			held.reached()
			must(t, end(c))
			equal(t, "exit code", w.exitCode(c.process), 0)
			equal(t, "output after the exit", receive(t, c.lines, "standard output closes"), "")

			w.request(first, 1)
			equal(t, "processes", len(w.processes()), 1)
			held.Release()
			w.allExit()
			equal(t, "model calls", second.Count(), 1)
			equal(t, "response", is(t, w.stdio().wait("second"), done).Response, "second result")
		})
	}
}

func TestADetachedWorkerHasItsServersFlagsAndOutlivesItsProcessGroup(t *testing.T) {
	w := detachingWorld(t)
	w.set("STATE_DIR=")
	cmd := w.command("--state-dir", "../by-flag", "--max-depth", "1")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	ide := w.stdioOf(cmd)
	job, held := ide.busy("a", delegate("child", w.script()), say("ok"))
	must(t, ide.process.In.Close())
	w.exitCode(ide.process)
	_ = syscall.Kill(-ide.process.Pid, syscall.SIGKILL) // as an IDE does; the group should be empty by now
	w.request(job, 1)
	held.Release()
	contains(t, w.request(job, 2).Last().Text, "MAX_DEPTH")
	w.allExit()
}

func TestNoWorkerIsDetachedWhen(t *testing.T) {
	t.Parallel()
	closeInput := func(c *ide) error { return c.process.In.Close() }
	for _, c := range []struct {
		name, setting, state string
		first                func(*world) step
		end                  func(*ide) error
	}{
		{"SIGINT ends the server", "DETACH=", "running", func(w *world) step { return w.hold(say("never")) }, func(c *ide) error { return c.process.Signal(os.Interrupt) }},
		{"it is turned off", "DETACH=false", "running", func(w *world) step { return w.hold(say("never")) }, closeInput},
		{"all are finished", "DETACH=", done, func(*world) step { return say("ok") }, closeInput},
		{"all wait for a person", "DETACH=", "needs_approval", func(*world) step { return bash("touch file") }, closeInput},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := detachingWorld(t)
			ide := w.stdio(c.setting)
			ide.start("a", w.script(c.first(w)))
			ide.watch("a", c.state)
			must(t, c.end(ide))
			w.exitCode(ide.process)
			equal(t, "processes", w.processes(), nil)
		})
	}
}

func TestSayAndApproveStartAWorkerWhenNoProcessWould(t *testing.T) {
	w := detachingWorld(t)
	ide := w.stdio()
	job := w.script(say("ready"), bash("echo once >> ledger"), say("all done"))
	ide.run("a", job)
	ide.kill()

	w.cli("say", "a", "carry on")
	contains(t, w.request(job, 1).Last().Text, "carry on")
	w.allExit()
	ide = w.stdio()
	approval := ide.call("AgentWait", args{"agents": "a"}).Approvals[0]
	ide.kill()

	w.cli("approve", approval.ID)
	w.request(job, 2)
	w.allExit()
	equal(t, "the ledger", w.read("ledger"), "once\n")
	equal(t, "response", is(t, w.stdio().wait("a"), done).Response, "all done")
}
