package integration

import (
	"testing"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/leader"
)

func toLeader(content string) reply { return call("TeamSay", args{"to": "leader", "content": content}) }

// finishQuietly runs a worker to its end, and leaves its result undelivered.
func (c *ide) finishQuietly(name, response string) *script {
	c.t.Helper()
	job, held := c.busy(name, say(response))
	held.Release()
	c.watch(name, done)
	return job
}

func TestWaitingForAll(t *testing.T) {
	ide := newWorld(t).stdio()
	_, first := ide.busy("a", say("from a"))
	_, second := ide.busy("b", say("from b"))
	wait := ide.begin("AgentWait", args{"wait_seconds": longWait})
	first.Release()
	ide.watch("a", done)
	second.Release()
	r := wait()
	equal(t, "responses", []string{ide.entry(r, "a").Response, ide.entry(r, "b").Response}, []string{"from a", "from b"})
}

func TestAResultIsDeliveredOnceAndShownAgainByName(t *testing.T) {
	w := newWorld(t)
	ide := w.stdio()
	ide.finishQuietly("a", "the result")
	ide.kill()

	ide = w.stdio()
	equal(t, "response", ide.entry(ide.call("AgentWait", nil), "a").Response, "the result")
	ide.kill()

	ide = w.stdio()
	equal(t, "agents in a second wait", names(ide.call("AgentWait", args{"wait_seconds": longWait})), nil)
	equal(t, "response by name", ide.wait("a").Response, "the result")
}

func TestACancelledCallDeliversNothing(t *testing.T) {
	w := newWorld(t)
	c, held := w.wire(), w.hold(toLeader("a note"))
	job := w.script(held, say("the result"))
	c.call("lost", "AgentCreate", args{"name": "a", "prompt": job, "wait_seconds": longWait})
	held.reached()
	c.cancel("lost")
	held.Release()
	w.request(job, 1)

	ide := w.stdio()
	r := ide.call("AgentWait", nil)
	equal(t, "messages", r.Messages, []leader.Message{{From: "a", Content: "a note"}})
	if !ide.entry(r, "a").Finished() {
		r = ide.call("AgentWait", nil)
	}
	equal(t, "response", ide.entry(r, "a").Response, "the result")
}

func TestACancellationAfterTheAnswerUndoesNothing(t *testing.T) {
	w := newWorld(t)
	c := w.wire()
	c.call("job", "AgentCreate", args{"name": "a", "prompt": w.script(say("the result")), "wait_seconds": longWait})
	contains(t, c.await("job"), "the result")
	c.cancel("job")
	c.call("again", "AgentWait", args{})
	omits(t, c.await("again"), "the result")
}

func TestAnAnswerThatCouldNotBeWrittenDeliversNothing(t *testing.T) {
	w := newWorld(t)
	c, held := w.wire(), w.hold(say("the result"))
	c.call("lost", "AgentCreate", args{"name": "a", "prompt": w.script(held), "wait_seconds": longWait})
	held.reached()
	must(t, c.process.Out.Close())
	held.Release()
	ide := w.stdio()
	ide.watch("a", done)
	w.exitCode(c.process) // its client has gone
	equal(t, "response", ide.entry(ide.call("AgentWait", nil), "a").Response, "the result")
}

func TestAnApprovalEndsAWaitAndHoldsNoSlot(t *testing.T) {
	w := newWorld(t, "MAX_RUNNING=1")
	ide := w.stdio()
	r := ide.call("AgentCreate", args{"name": "a", "prompt": w.script(bash("echo ran >> ledger"), say("ok")), "wait_seconds": longWait})
	is(t, ide.entry(r, "a"), "needs_approval")
	is(t, ide.run("b", w.script(say("ok"))), done)
	equal(t, "the ledger before", w.read("ledger"), "")
	ide.kill()

	ide = w.stdio()
	answer := args{"id": r.Approvals[0].ID, "summary": r.Approvals[0].Summary, "decision": "allow", "wait_seconds": longWait}
	for range 2 {
		is(t, ide.entry(ide.call("AgentApprove", answer), "a"), done)
	}
	equal(t, "the ledger after an answer and its repeat", w.read("ledger"), "ran\n")
}
