package lifecycle

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

func TestCreate(t *testing.T) {
	rule(t, "a new agent is due, and its assignment is its first mail", func(f *fixture) {
		f.create("a")
		f.is("a", "queued, due")
		f.equal("run", f.agent("a").Run, 1)
		f.equal("mail", f.inbox("a").Mail, []journal.Mail{{ID: 1, Kind: journal.Assignment, Text: "Work."}})
	})
	rule(t, "MaxAgents counts only unfinished agents", func(f *fixture) {
		f.limits.MaxAgents = 1
		f.start("a")
		problem, _ := errors.AsType[remedy.Problem](f.tryCreate("b", options{}))
		f.equal("remedy", problem.Remedy, remedy.WaitOrStopSome)
		f.contains(problem.Cause, "MAX_AGENTS")
		f.complete("a", "ok")
		f.create("b")
	})
}

func TestRestore(t *testing.T) {
	for status, want := range map[db.Status]string{
		db.Queued:        "paused/stale",
		db.Running:       "paused/stale",
		db.NeedsApproval: "paused/stale",
		db.Paused:        "paused/stale",
		db.Done:          "done",
		db.Failed:        "failed",
		db.Stopped:       "stopped",
	} {
		rule(t, string(status)+" arrives as "+want, func(f *fixture) {
			a := record("a")
			a.Status = status
			f.write(func(tx *db.Tx) error { return f.machine.Restore(tx, a, []byte("{}")) })
			f.is("a", want)
			f.equal("it can be resumed", f.agent("a").Problem.Remedy == remedy.Resume, !a.Finished)
		})
	}
}

func TestFinish(t *testing.T) {
	for _, test := range []struct {
		reason        journal.Reason
		state, ending string
	}{
		{journal.Completed, "done/completed", "done"},
		{journal.MaxIters, "failed/max_iters", "failed (max_iters)"},
		{journal.CheckFailed, "failed/check_failed", "failed (check_failed)"},
		{journal.Stopped, "stopped/stopped", "stopped"},
		{journal.Expired, "stopped/expired", "stopped (expired)"},
	} {
		rule(t, string(test.reason)+" ends as "+test.ending, func(f *fixture) {
			f.start("a")
			f.finishWith("a", journal.Ending{Reason: test.reason, Work: journal.Work{Response: "so far"}})
			f.is("a", test.state)
			f.equal("ending", StatusText(f.agent("a")), test.ending)
			f.equal("response", f.work("a").Response, "so far")
		})
	}
	rule(t, "a provider's error is bounded, and made fit to store", func(f *fixture) {
		f.start("a")
		problem := remedy.Problem{Cause: "\x00" + strings.Repeat("x", 9000)}
		f.finishWith("a", journal.Ending{Reason: journal.ProviderError, Problem: problem})
		cause := f.agent("a").Problem.Cause
		f.equal("length", len(cause), 4000)
		f.contains(cause, "\uFFFDxxx")
	})
	rule(t, "each ending is new to the leader and the parent", func(f *fixture) {
		f.start("a")
		f.edit("a", func(a *db.Agent) {
			a.DeliveredToLeader = true
			a.DeliveredToParent = "a call"
			a.Activity = "Read x"
		})
		f.complete("a", "ok")
		a := f.agent("a")
		f.equal("delivery and activity", []any{a.DeliveredToLeader, a.DeliveredToParent, a.Activity}, []any{false, "", ""})
	})
	rule(t, "a parent that fails stops its children", func(f *fixture) {
		f.start("parent")
		f.start("child", childOf("parent"))
		f.fail("parent")
		f.is("child", "stopped/stopped")
	})
}

func TestStop(t *testing.T) {
	for state, reach := range map[string]func(*fixture){
		"queued":         func(f *fixture) { f.create("a") },
		"running":        func(f *fixture) { f.start("a") },
		"parked":         func(f *fixture) { f.park(f.start("a").ID, f.now+1000) },
		"needs_approval": func(f *fixture) { f.ask(f.start("a").ID, "ls") },
		"paused":         func(f *fixture) { f.pause(f.start("a").ID, journal.Unreachable) },
	} {
		rule(t, "from "+state, func(f *fixture) {
			reach(f)
			f.stop("a")
			f.is("a", "stopped/stopped")
			f.equal("problem", f.agent("a").Problem, remedy.Problem{})
		})
	}
	rule(t, "it reaches every descendant, also through a finished one, and nobody else", func(f *fixture) {
		f.start("top")
		f.start("parent", childOf("top"))
		f.start("sibling", childOf("top"))
		f.start("child", childOf("parent"))
		f.complete("child", "ok")
		f.start("grandchild", childOf("child"))
		f.stop("parent")
		f.is("parent", "stopped/stopped")
		f.is("child", "done/completed")
		f.is("grandchild", "stopped/stopped")
		f.is("sibling", "running, claimed")
		f.is("top", "running, claimed")
	})
	rule(t, "a child that depends on its sibling is stopped, not failed", func(f *fixture) {
		f.start("parent")
		f.start("first", childOf("parent"))
		f.create("second", options{parent: "parent", dependsOn: []string{"first"}})
		f.stop("parent")
		f.is("second", "stopped/stopped")
	})
}

func TestRemove(t *testing.T) {
	rule(t, "the agent is deleted, and its descendants stay, stopped", func(f *fixture) {
		f.start("parent")
		f.start("child", childOf("parent"))
		f.remove("parent")
		f.is("child", "stopped/stopped")
		last := f.events[len(f.events)-1]
		f.equal("the last event", []any{last.Agent.ID, last.Removed}, []any{"parent", true})
		f.equal("stopping it again", f.try(func(tx *db.Tx) error { return f.machine.Stop(tx, "parent") }), db.ErrNotFound)
	})
	rule(t, "a child can run and finish after its parent is removed", func(f *fixture) {
		f.start("parent")
		f.start("child", childOf("parent"))
		f.remove("parent")
		f.leaderMessage("child")
		f.complete(f.claim("child").ID, "ok")
		f.is("child", "done/completed")
	})
}

func TestExpiry(t *testing.T) {
	minute := options{ttl: time.Minute}
	rule(t, "an agent can be claimed at its expiry, and not after", func(f *fixture) {
		f.create("a", minute)
		f.create("b", minute)
		f.advance(time.Minute)
		f.claim("a")
		f.is("a", "running, claimed")
		f.advance(time.Millisecond)
		f.claim("b")
		f.is("b", "stopped/expired")
		f.contains(f.agent("b").Problem.Cause, "ttl_seconds")
	})
	rule(t, "an answer that comes too late is kept, but is not done", func(f *fixture) {
		f.start("a", minute)
		f.advance(time.Hour)
		f.complete("a", "late")
		f.is("a", "stopped/expired")
		f.equal("response", f.work("a").Response, "late")
	})
	rule(t, "ExpireAll stops unfinished agents that have expired, with their children", func(f *fixture) {
		f.advance(-time.Hour) // ExpireAll goes by the real clock
		f.start("expired", minute)
		f.start("child", childOf("expired"))
		f.complete(f.start("finished", minute).ID, "ok")
		f.start("later", options{ttl: 24 * time.Hour})
		f.start("never")
		f.must(f.machine.ExpireAll(f.Context(), f.store))
		f.is("expired", "stopped/expired")
		f.is("child", "stopped/stopped")
		f.is("finished", "done/completed")
		f.is("later", "running, claimed")
		f.is("never", "running, claimed")
	})
}

func TestEvents(t *testing.T) {
	for _, test := range []struct {
		name    string
		change  func(*fixture)
		status  db.Status
		message string
	}{
		{"an ending", func(f *fixture) { f.fail("a") }, db.Failed, "Out of steps."},
		{"a pause", func(f *fixture) { f.pause("a", journal.Quota) }, db.Paused, "Paused."},
		{"a request", func(f *fixture) { f.ask("a", "ls") }, db.NeedsApproval, "a needs approval a: ls for Bash: ls"},
	} {
		rule(t, test.name+" is observed once", func(f *fixture) {
			f.start("a")
			test.change(f)
			if len(f.events) != 1 {
				f.Fatalf("got %+v, want one event", f.events)
			}
			f.equal("status and message", []any{f.events[0].Agent.Status, f.events[0].Message}, []any{test.status, test.message})
		})
	}
	rule(t, "a change that is rolled back is neither stored nor observed", func(f *fixture) {
		f.start("a")
		rollback := errors.New("on purpose")
		err := f.try(func(tx *db.Tx) error { return errors.Join(f.machine.Stop(tx, "a"), rollback) })
		f.equal("it failed", errors.Is(err, rollback), true)
		f.is("a", "running, claimed")
		f.equal("events", len(f.events), 0)
	})
}
