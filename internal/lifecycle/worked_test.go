package lifecycle

import (
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

func (f *fixture) worked(id string, want time.Duration) {
	f.Helper()
	f.equal("the time at work of "+id, time.Duration(f.agent(id).Worked)*time.Millisecond, want)
}

func TestTimeAtWork(t *testing.T) {
	const night = 10 * time.Hour
	rule(t, "it leaves out the queue, and the night before a follow-up", func(f *fixture) {
		f.create("a")
		for range 2 {
			f.advance(time.Hour)
			f.claim("a")
			f.advance(time.Minute)
			f.complete("a", "ok")
			f.advance(night)
			f.leaderMessage("a")
		}
		f.stop("a")
		f.worked("a", 2*time.Minute)
	})
	for name, rest := range map[string]func(*fixture){
		"a wait":      func(f *fixture) { f.park("a", 0) },
		"a pause":     func(f *fixture) { f.pause("a", journal.Quota) },
		"an approval": func(f *fixture) { f.ask("a", "make") },
		"a stop":      func(f *fixture) { f.stop("a") },
	} {
		rule(t, "it ends with "+name, func(f *fixture) {
			f.start("a")
			f.advance(time.Minute)
			rest(f)
			f.advance(night)
			f.stop("a")
			f.worked("a", time.Minute)
		})
	}
	rule(t, "the turn of a process that has died counts up to its last step", func(f *fixture) {
		f.advance(-night)
		f.start("a")
		f.start("stepless")
		f.advance(time.Minute)
		f.reply("a", journal.Usage{})
		f.advance(time.Hour)
		f.leaderMessage("a")
		f.crash()
		f.worked("a", time.Minute)
		f.worked("stepless", 0)
	})
	rule(t, "a batch has the sum of its members'", func(f *fixture) {
		f.batch(db.OverItems, 2, 2)
		f.claim("b.1")
		f.claim("b.2")
		f.advance(time.Minute)
		f.complete("b.1", "ok")
		f.turn()
		f.advance(time.Minute)
		f.stop("b")
		f.worked("b.2", 2*time.Minute)
		f.worked("b", 3*time.Minute)
	})
}
