package lifecycle

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

func TestWhatAMessageDoesInEachState(t *testing.T) {
	const due = "queued, due"
	for _, test := range []struct {
		state string
		reach func(f *fixture, id string) // from running
		// The agent's state after each kind of message.
		broadcast, fromWorker, fromLeader string
	}{
		{"running", func(*fixture, string) {}, "running, claimed", "running, claimed", "running, claimed"},
		{"parked", func(f *fixture, id string) { f.park(id, 0) }, "running, due", "running, due", "running, due"},
		{"needs_approval", func(f *fixture, id string) { f.ask(id, "ls") }, "needs_approval", "needs_approval", "needs_approval"},
		{"paused", func(f *fixture, id string) { f.pause(id, journal.Budget) }, "paused/budget", "paused/budget", due},
		{"done", func(f *fixture, id string) { f.complete(id, "ok") }, "done/completed", due, due},
		{"failed", (*fixture).fail, "failed/max_iters", due, due},
		{"stopped", (*fixture).stop, "stopped/stopped", "stopped/stopped", due},
	} {
		rule(t, test.state, func(f *fixture) {
			for _, id := range []string{"after a broadcast", "after a worker's message", "after the leader's message"} {
				test.reach(f, f.start(id).ID)
			}
			f.broadcast("after a broadcast")
			f.is("after a broadcast", test.broadcast)
			whyNot := f.workerMessage("after a worker's message")
			f.is("after a worker's message", test.fromWorker)
			f.equal("the sender is told why it woke no one", whyNot != "", test.state == "stopped")
			f.leaderMessage("after the leader's message")
			f.is("after the leader's message", test.fromLeader)
		})
	}
}

func TestResume(t *testing.T) {
	rule(t, "the leader resumes an agent's descendants, but neither its parent nor a finished child", func(f *fixture) {
		f.start("top")
		f.start("parent", childOf("top"))
		f.start("child", childOf("parent"))
		f.start("grandchild", childOf("child"))
		f.complete(f.start("finished", childOf("parent")).ID, "ok")
		for _, id := range []string{"top", "parent", "grandchild"} {
			f.pause(id, journal.Quota)
		}
		f.leaderMessage("parent")
		f.is("top", "paused/quota")
		f.is("parent", "queued, due")
		f.is("child", "running, claimed")
		f.is("grandchild", "queued, due")
		f.is("finished", "done/completed")
		f.equal("problem", f.agent("parent").Problem, remedy.Problem{})
	})
	rule(t, "an agent that is trying its provider again keeps its claim", func(f *fixture) {
		f.pause(f.start("a").ID, journal.Unreachable)
		f.advance(time.Minute)
		claimed := f.claim("a")
		f.leaderMessage("a")
		f.is("a", "running, claimed")
		f.equal("epoch", f.agent("a").Epoch, claimed.Epoch)
	})
	rule(t, "an old descendant is not found stale afterwards", func(f *fixture) {
		f.start("parent")
		f.create("child", childOf("parent"))
		f.advance(25 * time.Hour)
		f.leaderMessage("parent")
		f.claim("child")
		f.is("child", "running, claimed")
	})
	rule(t, "an imported agent goes on waiting for its dependency", func(f *fixture) {
		f.start("source")
		f.write(func(tx *db.Tx) error { return f.machine.Restore(tx, record("a"), []byte("{}")) })
		f.write(func(tx *db.Tx) error { return tx.SetLinks("a", db.Needs, []string{"source"}) })
		f.leaderMessage("a")
		f.is("a", "queued")
		f.complete("source", "ok")
		f.is("a", "queued, due")
	})
}

func TestWake(t *testing.T) {
	for _, test := range []struct {
		name     string
		deliver  func(*db.Agent)
		response string
	}{
		{"a response that nobody has seen is kept", func(*db.Agent) {}, "first"},
		{"one that the leader has seen is dropped", func(a *db.Agent) { a.DeliveredToLeader = true }, ""},
		{"one that the parent has seen is dropped", func(a *db.Agent) { a.DeliveredToParent = "mail" }, ""},
	} {
		rule(t, test.name+", and the output and check always are", func(f *fixture) {
			f.start("a")
			evidence := journal.Evidence{FilesChanged: []string{"x"}, Check: &journal.Check{Command: "true"}}
			work := journal.Work{Response: "first", Output: json.RawMessage("1"), Evidence: evidence}
			f.finishWith("a", journal.Ending{Reason: journal.Completed, Work: work})
			f.edit("a", test.deliver)
			f.leaderMessage("a")
			evidence.Check = nil
			f.equal("work", f.work("a"), journal.Work{Response: test.response, Evidence: evidence})
			f.equal("run and seen", []any{f.agent("a").Run, f.agent("a").Seen}, []any{2, test.response == ""})
		})
	}
	rule(t, "a team's workers can wake finished ones 20 times, and the leader always can", func(f *fixture) {
		f.complete(f.start("a").ID, "ok")
		for range 20 {
			f.equal("why not", f.workerMessage("a"), "")
			f.equal("why not, while it is unfinished", f.workerMessage("a"), "")
			f.complete("a", "ok")
		}
		f.contains(f.workerMessage("a"), "20 times")
		f.is("a", "done/completed")

		f.complete(f.start("b", options{team: "blue"}).ID, "ok")
		f.equal("why not, in another team", f.workerMessage("b"), "")
		f.leaderMessage("a")
		f.is("a", "queued, due")
	})
	rule(t, "a woken agent counts toward MaxAgents", func(f *fixture) {
		f.limits.MaxAgents = 1
		f.complete(f.start("a").ID, "ok")
		f.start("b")
		err := f.try(func(tx *db.Tx) error { return f.machine.WakeByLeader(tx, "a", f.limits) })
		f.equal("it is refused", err != nil, true)
		f.is("a", "done/completed")
	})
}
