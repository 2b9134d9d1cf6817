package lifecycle

import (
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

// crash recovers the claims of the fixture's process. That goes by the real clock, which the fixture's then catches up with.
func (f *fixture) crash() {
	f.Helper()
	f.must(f.machine.RecoverAll(f.Context(), f.store, process))
	f.now = max(f.now, time.Now().UnixMilli())
}

func TestRecovery(t *testing.T) {
	rule(t, "a process that ends leaves its agents due, with no crash counted", func(f *fixture) {
		f.start("a")
		f.must(f.machine.ReleaseAll(f.Context(), f.store, process))
		f.advance(time.Hour)
		f.is("a", "queued, due")
		f.equal("crashes", f.agent("a").Crashes, 0)
	})
	rule(t, "a crash counts only against the agents that the dead process held", func(f *fixture) {
		f.start("held")
		f.park(f.start("parked").ID, 0)
		f.create("elsewhere")
		get(f, func(tx *db.Tx) (*db.Agent, error) { return f.machine.Claim(tx, "elsewhere", "process-2") })
		f.crash()
		f.is("held", "queued, due")
		f.is("parked", "running")
		f.is("elsewhere", "running, claimed")
		f.equal("crashes", []int{f.agent("held").Crashes, f.agent("parked").Crashes, f.agent("elsewhere").Crashes}, []int{1, 0, 0})
	})
	rule(t, "an agent that was trying its provider again stays paused", func(f *fixture) {
		f.pause(f.start("a").ID, journal.Unreachable)
		f.advance(time.Minute)
		f.claim("a")
		f.crash()
		f.is("a", "paused/unreachable, due")
	})

	crashes := func(f *fixture, n int) {
		for range n {
			f.claim("a")
			f.crash()
		}
	}
	rule(t, "the fifth crash in a row is crash_loop, and a message starts the count again", func(f *fixture) {
		f.create("a")
		crashes(f, 4)
		f.is("a", "queued, due")
		crashes(f, 1)
		f.is("a", "failed/crash_loop")
		f.leaderMessage("a")
		crashes(f, 4)
		f.is("a", "queued, due")
	})
	rule(t, "a model reply starts the count again", func(f *fixture) {
		f.create("a")
		crashes(f, 4)
		f.reply(f.claim("a").ID, journal.Usage{})
		crashes(f, 4)
		f.is("a", "queued, due")
	})
}
