package integration

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/leader"
)

func TestAfterAKillOnlyTheModelCallInFlightIsMadeAgain(t *testing.T) {
	onBothAPIs(t, func(t *testing.T, w *world) {
		ide, held := w.stdio(), w.hold(say("finished"))
		job := w.script(look(0), bash("echo once >> ledger"), held)
		before := ide.start("a", job)
		held.reached()
		ide.kill()

		w.spawn(w.command()) // no client ever speaks to it
		equal(t, "the request, made again", string(w.request(job, 3).Body), string(w.request(job, 2).Body))
		held.Release()
		after := is(t, w.stdio().wait("a"), done)
		equal(t, "id, response and steps", []any{after.ID, after.Response, after.Usage.Steps}, []any{before.ID, "finished", 3})
		equal(t, "steps asked for", steps(job), []int{0, 1, 2, 2})
		equal(t, "the ledger", w.read("ledger"), "once\n")
	})
}

func TestACommandInFlightDiesAndIsNeverRepeated(t *testing.T) {
	w := newWorld(t, "MODE=bypass")
	ide, command := w.stdio(), w.lingerer()
	job := w.script(bash("echo before | tee -a ledger").And("Bash", args{"command": "echo during >> ledger; " + command.command}).
		And("Bash", args{"command": "echo after | tee -a ledger"}), say("ok"))
	ide.start("a", job)
	command.started()
	ide.kill()
	command.died()

	is(t, w.stdio().wait("a"), done)
	equal(t, "the ledger", w.read("ledger"), "before\nduring\nafter\n")
	for i, want := range []string{"before", "outcome unknown", "after"} {
		contains(t, strings.ToLower(w.last(job).Results()[i]), want)
	}
}

func TestAReadInFlightIsRepeated(t *testing.T) {
	w := newWorld(t)
	hook := w.lingerer()
	w.configure(`hooks: {PostToolUse: [{matcher: Read, command: "` + hook.command + `"}]}`)
	w.write("page.txt", "first edition")
	ide, job := w.stdio(), w.script(call("Read", args{"file_path": "page.txt"}), echo())
	ide.start("a", job)
	hook.started()
	ide.kill()
	w.configure("")
	w.write("page.txt", "second edition")
	contains(t, is(t, w.stdio().wait("a"), done).Response, "second edition")
}

func TestWhatAWorkerHasReadAndChangedSurvivesAKill(t *testing.T) {
	w := newWorld(t, "MODE=accept_edits")
	w.write("old.txt", "draft")
	ide, held := w.stdio(), w.hold(call("Write", args{"file_path": "old.txt", "content": "final"}))
	ide.start("a", w.script(call("Read", args{"file_path": "old.txt"}).And("Write", args{"file_path": "new.txt", "content": "x"}), held, say("ok")))
	held.reached()
	ide.kill()
	held.Release()
	a := is(t, w.stdio().wait("a"), done)
	equal(t, "old.txt", w.read("old.txt"), "final")
	equal(t, "files_changed", slices.Sorted(slices.Values(a.Evidence.FilesChanged)), []string{"new.txt", "old.txt"})
}

func TestATeamInMidFlightSurvivesAKill(t *testing.T) {
	w := newWorld(t)
	ide, held := w.stdio(), w.hold(look(0))
	child := w.script(held, say("child's result"))
	parent := w.script(delegate("child", child), say("parent's result"))
	follower := w.script(say("ok"))
	ide.start("parent", parent)
	ide.start("follower", follower, args{"depends_on": "parent"})
	held.reached()
	ide.tell("child", "remember this")
	ide.kill()
	held.Release()

	ide = w.stdio()
	is(t, ide.wait("follower"), done)
	onceInOrder(t, w.last(child).Heard(), "remember this")
	onceInOrder(t, w.last(parent).Heard(), "child's result")
	onceInOrder(t, w.last(follower).Heard(), "parent's result")
	omits(t, strings.ToLower(w.last(parent).Heard()), "outcome unknown")
	equal(t, "members", names(ide.list()), []string{"child", "follower", "parent"})
}

func TestAQuestionSurvivesAKillAndIsAskedOnce(t *testing.T) {
	w := newWorld(t)
	ide := w.stdio()
	job, held := ide.busy("a", call("TeamSay", args{"to": "leader", "content": "shall I?", "wait_seconds": longWait}), say("ok"))
	held.Release()
	eventually(t, "it has asked", func() bool { return strings.Contains(ide.read("a", "messages", 0), "shall I?") })
	ide.kill()

	ide = w.stdio()
	equal(t, "messages", ide.call("AgentWait", nil).Messages, []leader.Message{{From: "a", Content: "shall I?"}})
	is(t, ide.ask("a", "you shall"), done)
	onceInOrder(t, w.last(job).Heard(), "you shall")
	onceInOrder(t, ide.read("a", "messages", 0), "shall I?")
}

func TestAnAgentKeepsItsTemplatePromptAndTools(t *testing.T) {
	w := newWorld(t)
	w.template("clerk", "prompt: First revision.", "tools: [Read]")
	ide, job := w.stdio(), w.script(say("ok"), say("ok"))
	ide.run("a", job, args{"subagent_type": "clerk"})
	ide.kill()
	w.template("clerk", "prompt: Second revision.", "tools: [Bash]")
	w.write("AGENTS.md", "Written since.")
	is(t, w.stdio("MODEL=anthropic/other").ask("a", "more"), done)
	extends(t, w.request(job, 1), w.request(job, 0))
	equal(t, "model", w.last(job).Model, "scripted")
}

func TestAnotherProcessNarrowsAnAgentAndNeverWidensIt(t *testing.T) {
	t.Parallel()
	const edits, deny = "permissions: {mode: accept_edits}", "permissions: {mode: accept_edits, deny: [Write]}"
	for _, c := range []struct {
		name, first, second string
		extend              bool
		want                string
	}{
		{"the same settings", edits, edits, true, "written"},
		{"a wider mode", "permissions: {mode: explore}", "permissions: {mode: bypass, allow: [Write]}", true, ""},
		{"a deny rule dropped", deny, edits, true, ""},
		{"a deny rule added", edits, deny, true, ""},
		{"a deny rule that the template does not inherit", edits, deny, false, "written"},
		{"a forbid rule", edits, edits + "\nforbid: [Write]", false, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t)
			w.template("writer", "extend_leader_permission_rules: "+canonical(t, c.extend))
			w.configure(c.first)
			ide, held := w.stdio(), w.hold(call("Write", args{"file_path": "file", "content": "written"}))
			ide.start("a", w.script(held, say("ok")), args{"subagent_type": "writer"})
			held.reached()
			ide.kill()
			held.Release()
			w.configure(c.second)
			is(t, w.stdio().wait("a"), done)
			equal(t, "the file", w.read("file"), c.want)
		})
	}
}

func TestAProcessWithoutTheKeyLeavesAnAgentQueued(t *testing.T) {
	w := newWorld(t, "MODEL=anthropic/scripted")
	ide := w.stdio()
	job, held := ide.busy("a", say("ok"))
	ide.kill()
	held.Release()

	cmd := w.command("--model", "openai/scripted")
	cmd.Env = slices.DeleteFunc(slices.Clone(cmd.Env), func(v string) bool { return strings.HasPrefix(v, "ANTHROPIC_") })
	keyless := w.stdioOf(cmd)
	keyless.watch("a", "queued")
	r := keyless.call("AgentWait", args{"wait_seconds": 1})
	is(t, keyless.entry(r, "a"), "queued")
	contains(t, notes(r), "anthropic")
	equal(t, "model calls", job.Count(), 1)
	w.stdio()
	is(t, keyless.wait("a"), done)
}

func TestAServerExitsWithoutWaitingForItsAgents(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*leader.Process) error{
		"end of input": func(p *leader.Process) error { return p.In.Close() },
		"SIGTERM":      func(p *leader.Process) error { return p.Signal(syscall.SIGTERM) },
		"SIGINT":       func(p *leader.Process) error { return p.Signal(os.Interrupt) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "MODE=bypass")
			ide, command := w.stdio(), w.lingerer()
			_, held := ide.busy("thinker", say("left to the next"))
			runner := w.script(bash("echo once >> ledger; "+command.command), echo())
			ide.start("runner", runner)
			command.started()
			ide.begin("AgentWait", args{"wait_seconds": longWait})
			must(t, end(ide.process))
			equal(t, "exit code", w.exitCode(ide.process), 0)
			command.died()

			held.Release()
			ide = w.stdio()
			equal(t, "response", is(t, ide.wait("thinker"), done).Response, "left to the next")
			contains(t, strings.ToLower(is(t, ide.wait("runner"), done).Response), "outcome unknown")
			equal(t, "the ledger", w.read("ledger"), "once\n")
		})
	}
}

func TestServeExitsOnSIGTERMWithAClientWaiting(t *testing.T) {
	w := newWorld(t)
	server, held := w.serve(), w.hold(say("left to the next"))
	w.connect(leader.SSE(server.url, token), leader.Options{}).begin("AgentCreate", args{"name": "a", "prompt": w.script(held), "wait_seconds": longWait})
	held.reached()
	must(t, server.Signal(syscall.SIGTERM))
	equal(t, "exit code", w.exitCode(server.Process), 0)
	held.Release()
	next := w.connect(leader.HTTP(w.serve().url, token), leader.Options{})
	equal(t, "response", next.entry(next.call("AgentWait", nil), "a").Response, "left to the next")
}

func TestAnAgentUntouchedForADayIsNotResumedUnasked(t *testing.T) {
	w := newWorld(t)
	ide := w.stdio()
	old, oldHeld := ide.busy("old", say("resumed"))
	_, recentHeld := ide.busy("recent", say("ok"))
	agents := ide.list()
	ide.kill()
	w.age(ide.entry(agents, "old"), 25*time.Hour)
	w.age(ide.entry(agents, "recent"), 23*time.Hour)
	oldHeld.Release()
	recentHeld.Release()

	ide = w.stdio()
	is(t, ide.wait("recent"), done)
	is(t, ide.wait("old"), "paused/stale")
	ide.call("TeamSay", args{"content": "a broadcast resumes nobody"})
	is(t, ide.peek("old"), "paused/stale")
	equal(t, "model calls", old.Count(), 1)
	equal(t, "response", is(t, ide.ask("old", "go on"), done).Response, "resumed")
}

// interrupt ends a server during each of a script's requests from first to last, and starts the next.
func (w *world) interrupt(ide *ide, job *script, first, last int, end func(*ide)) *ide {
	w.t.Helper()
	for n := first; n <= last; n++ {
		w.request(job, n)
		end(ide)
		ide = w.stdio()
	}
	return ide
}

func TestFiveCrashesInARowAreACrashLoop(t *testing.T) {
	w := newWorld(t)
	window := w.stdio()
	job, held := window.busy("poison", say("harmless after all"))
	window.start("bystander", w.script(), args{"depends_on": "poison"})
	window = w.interrupt(window, job, 0, 4, (*ide).kill)
	equal(t, "there is an error", is(t, window.wait("poison"), "failed/crash_loop").Error != "", true)
	is(t, window.wait("bystander"), "failed/dependency_failed")
	equal(t, "model calls", job.Count(), 5)
	held.Release()
	is(t, window.ask("poison", "try again"), done)
}

func TestAnOrderlyExitIsNoCrash(t *testing.T) {
	w := newWorld(t)
	window := w.stdio()
	job, held := window.busy("a", say("ok"))
	window = w.interrupt(window, job, 0, 2, (*ide).quit)
	w.request(job, 3)
	var crashes int
	must(t, w.store().QueryRow("SELECT crashes FROM agents").Scan(&crashes))
	// A server exits within a second even if the store is slow, and then says so.
	if late := strings.Count(w.log.String(), "could not release agents"); crashes > late {
		t.Errorf("%d exits count as crashes, and only %d were too late to release it", crashes, late)
	}
	held.Release()
	is(t, window.wait("a"), done)
}

func TestAStaleChildDoesNotResumeItsParent(t *testing.T) {
	w := newWorld(t, "MAX_RUNNING=1")
	ide, held := w.stdio(), w.hold(say("from the child"))
	parent := w.model.Endless(delegate("child", w.script(held)), say("ok"))
	ide.start("parent", parent)
	held.reached()
	ide.kill()
	w.sql("UPDATE agents SET touched_at = touched_at - ?", (25 * time.Hour).Milliseconds())
	held.Release()

	ide = w.stdio()
	is(t, ide.wait("child"), "paused/stale")
	ide.watch("parent", "paused/stale")
	equal(t, "the parent's model calls", parent.Count(), 1)
	ide.tell("parent", "go on")
	is(t, ide.wait("parent"), done)
	contains(t, w.last(parent).Heard(), "from the child")
}

func TestAMessageResumesOldAgentsThatNobodyHasYetFoundStale(t *testing.T) {
	w := newWorld(t)
	ide, first, second := w.stdio(), w.hold(say("from the child")), w.hold(say("ok"))
	ide.start("parent", w.model.Endless(call("AgentCreate", args{"name": "child", "prompt": w.script(first)}), second, say("ok")))
	first.reached()
	second.reached()
	ide.kill()
	w.sql("UPDATE agents SET touched_at = touched_at - ?", (25 * time.Hour).Milliseconds())
	first.Release()
	second.Release()

	w.cli("say", "parent", "go on")
	ide = w.stdio()
	is(t, ide.wait("child"), done)
	is(t, ide.wait("parent"), done)
}
