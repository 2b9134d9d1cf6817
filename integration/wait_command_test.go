package integration

import (
	"testing"
)

func TestTheWaitCommandPrintsAResultAndUsesNothingUp(t *testing.T) {
	w := newWorld(t)
	ide := w.stdio()
	exits := func(want int, arguments ...string) string {
		t.Helper()
		out, errs, code := w.exec(append([]string{"wait"}, arguments...)...)
		equal(t, "the exit code after "+out+errs, code, want)
		return out + errs
	}
	contains(t, exits(0), "No agent")
	contains(t, exits(1, "nobody"), "no agent")

	_, held := ide.busy("slow", say("found\n"+hostile))
	contains(t, exits(124, "--timeout", "0.1", "slow"), "goes on")
	waiting := w.spawn(w.command("wait"))
	held.Release()
	equal(t, "the exit code", w.exitCode(waiting), 0)
	equal(t, "standard output", w.cli("wait", "slow"), "found\n"+hostile+"\n")
	harmless(t, exits(0))
	is(t, w.reportOf(w.cli("wait", "--json")).Agents[0], done)
	is(t, ide.entry(ide.call("AgentWait", args{}), "slow"), done)

	ide.start("asker", w.script(call("TeamSay", args{"to": "leader", "content": "Tabs?", "wait_seconds": 600}), say("tabs it is")))
	contains(t, exits(3, "asker"), "Tabs?", "mcp-subagents say")
	w.cli("say", "asker", "Yes.")
	contains(t, exits(0, "asker", "slow"), "tabs it is", "found")

	ide.busy("orphan", say("never"))
	ide.kill()
	contains(t, exits(124, "--detach=false", "--timeout", "1ns", "orphan"), "mcp-subagents worker")
	w.cli("stop", "orphan")
	contains(t, exits(1, "orphan"), "stopped")
}
