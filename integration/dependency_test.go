package integration

import (
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/scripted"
)

func TestAWorkerStartsWhenAllItsDependenciesAreDone(t *testing.T) {
	w := newWorld(t)
	ide := w.stdio()
	long := strings.Repeat("finding ", 3000) + "and the last"
	ide.run("early", w.script(say(long)))
	_, first := ide.busy("middle", say("from the middle"))
	_, second := ide.busy("late", say("from the late one"))
	job := w.script(say("ok"))
	is(t, ide.start("joiner", job, args{"depends_on": []string{"early", "middle", "late", "LATE"}}), "queued")

	first.Release()
	ide.wait("middle")
	is(t, ide.entry(ide.tell("joiner", "a word meanwhile"), "joiner"), "queued")

	second.Release()
	is(t, ide.wait("joiner"), done)
	equal(t, "model calls", job.Count(), 1)
	onceInOrder(t, w.last(job).Heard(), long, "from the middle", "from the late one")
	contains(t, w.last(job).Heard(), "early", "a word meanwhile")
}

func TestAFailedDependencyFailsAWorkerWithNoModelCall(t *testing.T) {
	w := newWorld(t)
	ide := w.stdio()
	ide.run("sound", w.script(say("what there is")))
	_, held := ide.busy("source", scripted.Fail(400, "invalid_request_error", "No."))
	job := w.script(say("made do"))
	ide.start("next", job, args{"depends_on": []string{"sound", "source"}})
	held.Release()

	contains(t, is(t, ide.wait("next"), "failed/dependency_failed").Error, "source")
	equal(t, "model calls", job.Count(), 0)
	equal(t, "after a message", is(t, ide.ask("next", "start anyway"), done).Response, "made do")
	contains(t, w.last(job).Heard(), "what there is", "start anyway")
}

func TestADependencyIsTheAgentAndNotItsName(t *testing.T) {
	w := newWorld(t)
	ide := w.stdio()
	job := w.script(say("ok"))
	ide.run("source", w.script(say("the original")))
	_, held := ide.busy("brake", say("ok"))
	ide.start("user", job, args{"depends_on": []string{"source", "brake"}})
	ide.busy("source", say("the namesake"))
	held.Release()
	is(t, ide.wait("user"), done)
	contains(t, w.last(job).Heard(), "the original")
}

func TestADependencyThatClosesACycleIsRefused(t *testing.T) {
	w := newWorld(t)
	ide := w.stdio()
	never := w.script()
	ide.refused("AgentCreate", args{"name": "ouroboros", "prompt": never, "depends_on": "ouroboros"})
	parent, held := ide.busy("parent",
		call("AgentCreate", args{"name": "direct", "prompt": never, "depends_on": "parent"}).
			And("AgentCreate", args{"name": "roundabout", "prompt": never, "depends_on": "follower"}), say("ok"))
	ide.start("follower", w.script(say("ok")), args{"depends_on": "parent"})
	held.Release()
	is(t, ide.wait("follower"), done)
	for _, result := range w.last(parent).Results() {
		contains(t, result, "cycle")
	}
	equal(t, "members", names(ide.list()), []string{"follower", "parent"})
}

func TestOfTwoWorkersThatWaitOnEachOtherOneIsRefused(t *testing.T) {
	w := newWorld(t)
	ide := w.stdio()
	a, first := ide.busy("a", call("AgentWait", args{"agents": "b", "wait_seconds": longWait}), say("ok"))
	b, second := ide.busy("b", call("AgentWait", args{"agents": "a", "wait_seconds": longWait}), say("ok"))
	first.Release()
	second.Release()
	is(t, ide.wait("a"), done)
	is(t, ide.wait("b"), done)
	if strings.Contains(w.last(a).Heard(), "cycle") == strings.Contains(w.last(b).Heard(), "cycle") {
		t.Errorf("want exactly one refusal in %q and %q", w.last(a).Results(), w.last(b).Results())
	}
}
