package integration

import (
	"testing"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/leader"
)

func TestTeamCreateUpdatesTheDescriptionAndKeepsTheMembers(t *testing.T) {
	w := newWorld(t)
	w.template("member", `system_prompt_template: "We {team_description}."`)
	ide := w.stdio()
	for _, purpose := range []string{"build bridges", "mend bridges"} {
		job := w.script(say("ok"))
		ide.call("TeamCreate", args{"name": "works", "description": purpose})
		ide.run(purpose, job, args{"team": "works", "subagent_type": "member"})
		contains(t, w.last(job).System, "We "+purpose+".")
	}
	equal(t, "members", names(ide.list(args{"team": "works"})), []string{"build bridges", "mend bridges"})
}

func TestTeamDeleteStopsAndRemovesItsMembers(t *testing.T) {
	w := newWorld(t, "MODE=bypass")
	ide, command := w.stdio(), w.lingerer()
	ide.run("kept", w.script(say("ok")))
	doomed := ide.start("doomed", w.script(bash(command.command)), args{"team": "passing"})
	command.started()
	ide.call("TeamDelete", args{"name": "passing"})
	command.died()
	ide.refused("AgentRead", args{"agent": doomed.ID})
	omits(t, w.cli("export")+notes(ide.list()), doomed.ID, "passing")
	is(t, ide.peek("kept"), done)
}

func TestATeamBelongsToOneWorkspace(t *testing.T) {
	w := newWorld(t)
	w.write("../elsewhere/file", "")
	w.stdio().finishQuietly("a", "from here")
	there := w.stdio("WORKSPACE=" + w.root + "/elsewhere")
	equal(t, "members there", names(there.list()), nil)
	equal(t, "results there", names(there.call("AgentWait", nil)), nil)
	there.refused("AgentRead", args{"agent": "a"})
	equal(t, "in a new window here", w.stdio("WORKSPACE="+w.work+"/").wait("a").Response, "from here")
}

func TestATeamBelongsToOneUser(t *testing.T) {
	w := newWorld(t)
	w.write("kim/file", "")
	w.write("lee/file", "")
	url := w.serve("TOKENS=kim:kims-token,lee:lees-token", "WORKSPACE="+w.work+"/{user}").url
	kim, lee := w.connect(leader.HTTP(url, "kims-token"), leader.Options{}), w.connect(leader.HTTP(url, "lees-token"), leader.Options{})
	private := kim.run("a", w.script(say("for kim")), args{"team": "kims-own"})
	omits(t, lee.list().Text, "kims-own")
	lee.refused("AgentRead", args{"agent": private.ID})
	equal(t, "kim's result", kim.read(private.ID, "result", 0), "for kim")
}

func TestStopEndsDescendantsTheirCommandsAndTheirModelCalls(t *testing.T) {
	w := newWorld(t, "MODE=bypass")
	ide, command := w.stdio(), w.lingerer()
	child := w.script(bash(command.command), say("picked up again"))
	parent := w.script(call("AgentCreate", args{"name": "child", "prompt": child}), w.hold(say("never")))
	ide.start("parent", parent)
	ide.busy("bystander", say("never"))
	command.started()
	inFlight := w.request(parent, 1)

	is(t, ide.entry(ide.stop("parent"), "parent"), stopped)
	command.died()
	receive(t, inFlight.Ended, "the model call is abandoned")
	is(t, ide.peek("child"), stopped)
	is(t, ide.peek("bystander"), "running")
	equal(t, "the child, woken", is(t, ide.ask("child", "go on"), done).Response, "picked up again")
}
