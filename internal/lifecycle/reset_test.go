package lifecycle

import (
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

const day = 24 * time.Hour

// hitLimit pauses a claimed agent at a limit that resets after so long, and moves the clock to a whole second first.
func (f *fixture) hitLimit(id string, wait time.Duration) {
	f.Helper()
	f.now += 1000 - f.now%1000
	f.asHolder(id, func(tx *db.Tx, a *db.Agent) error {
		return f.machine.AwaitReset(tx, id, a.Epoch, "Limit reached.\n", f.now+wait.Milliseconds(), f.limits)
	})
}

func TestALimitThatResets(t *testing.T) {
	rule(t, "the agent goes on at that time, however far off, and not before", func(f *fixture) {
		f.start("a")
		f.hitLimit("a", 5*day)
		f.is("a", "paused/quota, due later")
		f.equal("resumes at", f.agent("a").ResumesAt, f.now+(5*day).Milliseconds())
		f.contains(f.events[0].Message, time.UnixMilli(f.now).Add(5*day).UTC().Format(time.DateTime), "Limit reached.", "by itself")
		f.advance(5*day - time.Second)
		f.broadcast("a")
		f.equal("an early claim", f.claim("a") == nil, true)
		f.advance(time.Second)
		a := f.claim("a")
		f.is("a", "running, claimed")
		f.equal("what is left of the pause", []any{a.ResumesAt, a.Problem}, []any{int64(0), remedy.Problem{}})
	})
	for name, test := range map[string]struct {
		late time.Duration
		want string
	}{
		"it is fresh for a day after the reset": {day, "running, claimed"},
		"it is stale after that":                {day + time.Second, "paused/stale"},
	} {
		rule(t, name, func(f *fixture) {
			f.start("a")
			f.hitLimit("a", 5*day)
			f.advance(5*day + test.late)
			f.claim("a")
			f.is("a", test.want)
			f.equal("resumes at", f.agent("a").ResumesAt, int64(0))
		})
	}
	rule(t, "an outage straight after the reset does not make it stale", func(f *fixture) {
		f.start("a")
		f.hitLimit("a", 5*day)
		f.advance(5 * day)
		f.claim("a")
		f.pause("a", journal.Unreachable)
		f.advance(time.Minute)
		f.claim("a")
		f.is("a", "paused/unreachable, claimed")
	})
	rule(t, "a limit that still holds is news, with its new time", func(f *fixture) {
		f.start("a")
		f.hitLimit("a", time.Hour)
		f.edit("a", func(a *db.Agent) { a.DeliveredToLeader = true })
		f.advance(time.Hour)
		f.claim("a")
		f.hitLimit("a", time.Hour)
		a := f.agent("a")
		f.equal("time, delivered, events", []any{a.ResumesAt, a.DeliveredToLeader, len(f.events)}, []any{f.now + 3600_000, false, 2})
	})
	rule(t, "a parent is not stale while its child waits", func(f *fixture) {
		f.start("parent")
		f.start("child", childOf("parent"))
		f.hitLimit("child", 5*day)
		f.park("parent", f.now+1000)
		f.advance(3 * day)
		f.claim("parent")
		f.is("parent", "running, claimed")
	})
	rule(t, "a dependant waits, and starts after it", func(f *fixture) {
		f.start("a")
		f.create("next", dependsOn("a"))
		f.hitLimit("a", 5*day)
		f.is("next", "queued")
		f.advance(5 * day)
		f.claim("a")
		f.complete("a", "ok")
		f.claim("next")
		f.is("next", "running, claimed")
	})
	for want, end := range map[string]func(*fixture, string){"queued, due": (*fixture).leaderMessage, "stopped/stopped": (*fixture).stop} {
		rule(t, "it can become "+want+" before that", func(f *fixture) {
			f.start("a")
			f.hitLimit("a", day)
			end(f, "a")
			f.is("a", want)
			f.equal("resumes at", f.agent("a").ResumesAt, int64(0))
		})
	}
	rule(t, "without auto_resume it waits for a message", func(f *fixture) {
		f.limits.ManualResume = true
		f.start("a")
		f.hitLimit("a", day)
		f.is("a", "paused/quota")
		f.equal("remedy", f.agent("a").Problem.Remedy, remedy.ResumeAfterReset)
	})
	rule(t, "one that expires first is promised nothing", func(f *fixture) {
		f.start("a", options{ttl: time.Hour})
		f.hitLimit("a", day)
		f.is("a", "paused/quota")
		f.contains(f.agent("a").Problem.Error(), "ttl_seconds")
	})
}
