package integration

import (
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/scripted"
)

// delegate is a step that creates a child and waits for it.
func delegate(name string, prompt *script) reply {
	return call("AgentCreate", args{"name": name, "prompt": prompt, "wait_seconds": longWait})
}

func TestATreeOfWorkersNeedsOneSlotAndEndsAtMaxDepth(t *testing.T) {
	w := newWorld(t, "MAX_RUNNING=1")
	middle := w.script(delegate("bottom", w.script()), echo())
	top := w.script(delegate("middle", middle), echo())
	ide := w.stdio()
	contains(t, is(t, ide.run("top", top), done).Response, "MAX_DEPTH")
	equal(t, "members", names(ide.list()), []string{"middle", "top"})
	equal(t, "the tools at the last level", w.last(middle).Tools, w.last(top).Tools)
}

func TestAWorkerFansOutWaitsAndReads(t *testing.T) {
	w := newWorld(t, "MODEL=anthropic/inherited")
	left, right := w.hold(say("from the left")), w.hold(say("from the right"))
	children := []*script{w.script(left), w.script(right)}
	parent := w.script(
		call("AgentCreate", args{"name": "left", "prompt": children[0]}).And("AgentCreate", args{"name": "right", "prompt": children[1], "subagent_type": "explorer"}),
		call("AgentWait", args{"wait_seconds": longWait}),
		call("AgentRead", args{"agent": "left", "view": "transcript"}),
		say("ok"))
	ide := w.stdio()
	ide.busy("unrelated", say("never"))
	ide.start("parent", parent, args{"model": "openai/chosen"})
	w.request(parent, 1)
	left.Release()
	right.Release()
	is(t, ide.wait("parent"), done)
	results := w.last(parent).Results()
	contains(t, results[2], "from the left", "from the right")
	contains(t, results[3], "from the left")
	equal(t, "a child's model", w.last(children[0]).Model, "chosen")
}

func TestAWorkerThatEndsEarlyWaitsForItsChildrenAndTakesOneMoreStep(t *testing.T) {
	w := newWorld(t, "MAX_RUNNING=2")
	ide, first, second := w.stdio(), w.hold(say("first child's result")), w.hold(say("second child's result"))
	parent := w.script(
		call("AgentCreate", args{"name": "one", "prompt": w.script(first)}).And("AgentCreate", args{"name": "two", "prompt": w.script(second)}),
		say("my own part"), say("and theirs"))
	ide.start("parent", parent)
	first.reached()
	second.reached() // both slots are the children's
	first.Release()
	ide.watch("one", done)
	w.request(parent, 1)
	is(t, ide.entry(ide.call("AgentWait", args{"agents": "parent", "wait_seconds": 1}), "parent"), "running")

	second.Release()
	onceInOrder(t, is(t, ide.wait("parent"), done).Response, "my own part", "and theirs")
	contains(t, w.last(parent).Heard(), "first child's result", "second child's result")
}

func TestAWorkerThatFailsStopsItsChildren(t *testing.T) {
	w := newWorld(t)
	ide, busy, failure := w.stdio(), w.hold(say("never")), w.hold(scripted.Fail(400, "invalid_request_error", "No."))
	ide.start("parent", w.script(call("AgentCreate", args{"name": "child", "prompt": w.script(busy)}), failure))
	busy.reached()
	failure.Release()
	is(t, ide.wait("parent"), "failed/provider_error")
	is(t, ide.peek("child"), stopped)
}

func TestAChildsQuestionEndsItsParentsWait(t *testing.T) {
	w := newWorld(t)
	child := w.script(call("TeamSay", args{"to": "parent", "content": "which branch?", "wait_seconds": longWait}), say("child's result"))
	parent := w.model.Endless(delegate("child", child), call("TeamSay", args{"to": "child", "content": "the release branch"}), say("ok"))
	is(t, w.stdio().run("parent", parent), done)
	onceInOrder(t, w.last(parent).Heard(), `<team-message from="child">`, "child's result")
	onceInOrder(t, w.last(child).Heard(), "the release branch")
}

func TestTheLeadersOwnToolsRefuseAWorkerThatIsOfferedThem(t *testing.T) {
	w := newWorld(t, "MODE=bypass")
	w.template("usurper", "tools: [TeamCreate, TeamDelete, AgentApprove, AgentMerge, AgentCreate]")
	job := w.script(call("TeamCreate", args{"name": "mine"}).And("TeamDelete", args{"name": "default"}).
		And("AgentApprove", args{"id": "apr-0000", "decision": "allow", "summary": "anything"}).And("AgentMerge", args{"agents": "a"}).
		And("AgentCreate", args{"name": "minion", "prompt": w.script(), "persona": ""}), say("ok"))
	ide := w.stdio()
	is(t, ide.run("a", job, args{"subagent_type": "usurper"}), done)
	contains(t, strings.Join(w.last(job).ToolNames(), " "), "TeamCreate", "TeamDelete", "AgentApprove", "AgentMerge")
	for i, want := range []string{"leader", "leader", "leader", "leader", "template"} {
		contains(t, w.last(job).Results()[i], want)
	}
	equal(t, "members", names(ide.list()), []string{"a"})
	omits(t, notes(ide.list()), "mine")
}
