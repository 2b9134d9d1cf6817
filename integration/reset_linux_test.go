package integration

import (
	"strings"
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/scripted"
)

// limited returns a script whose first call meets a limit that resets in two days.
func (w *world) limited() (job *script, reset time.Time) {
	reset = time.Now().UTC().Add(48 * time.Hour).Truncate(time.Minute)
	words := "You have reached your API usage limits. You will regain access on " + reset.Format("2006-01-02 at 15:04 UTC.")
	job = w.script(scripted.Func(func(*request) reply {
		if job.Count() > 1 {
			return say("ok")
		}
		return scripted.Fail(400, "invalid_request_error", words)
	}))
	return job, reset
}

// limitResets moves the time of each paused agent's reset to the present.
func (w *world) limitResets() {
	now := time.Now().UnixMilli()
	w.sql("UPDATE agents SET run_at = ?, resumes_at = ? WHERE resumes_at > 0 AND run_at > 0", now, now)
}

func TestWorkGoesOnWhenALimitResets(t *testing.T) {
	w := detachingWorld(t)
	w.configure(recordHooks("Notification"))
	job, reset := w.limited()
	ide := w.stdio()
	a := is(t, ide.run("a", job), "paused/quota")
	contains(t, a.ResumesAt, reset.Format("2006-01-02T15:04"))
	contains(t, a.Error, "regain access", "goes on by itself")
	contains(t, w.cli("agents"), reset.Format("2006-01-02 15:04"))
	next := w.script(say("next"))
	ide.start("next", next, args{"depends_on": "a"})
	equal(t, "notifications", len(w.hookEvents(1)), 1)
	must(t, ide.process.In.Close())
	w.exitCode(ide.process)

	w.limitResets()
	w.request(next, 0)
	w.allExit()
	a = is(t, w.stdio().wait("a"), done)
	equal(t, "resumes_at, error and calls", []any{a.ResumesAt, a.Error, job.Count()}, []any{"", "", 2})
}

func TestRunDoesNotWaitForALimit(t *testing.T) {
	w := newWorld(t)
	job, reset := w.limited()
	_, stderr, code := w.exec("run", job.String())
	equal(t, "exit code", code, 1)
	contains(t, stderr, "paused (quota)", reset.Format("2006-01-02 15:04"))
}

func TestAMessageResumesAWorkerBeforeItsLimitResets(t *testing.T) {
	w := newWorld(t)
	w.configure("auto_resume: false")
	job, _ := w.limited()
	ide := w.stdio()
	contains(t, is(t, ide.run("a", job), "paused/quota").Error, "a direct message from the leader resumes it")
	is(t, ide.ask("a", "The limit is raised."), done)
}

func TestAutoResumeCanBeTurnedOffDuringThePause(t *testing.T) {
	w := newWorld(t)
	job, _ := w.limited()
	ide := w.stdio()
	is(t, ide.run("a", job), "paused/quota")
	ide.kill()
	w.configure("auto_resume: false")
	w.limitResets()
	ide = w.stdio()
	eventually(t, "it waits for a message", func() bool { return strings.Contains(ide.peek("a").Error, "once the limit has reset") })
	equal(t, "calls", job.Count(), 1)
}
