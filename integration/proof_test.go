package integration

import (
	"testing"
)

const countSchema = `{"type": "object", "required": ["count"], "properties": {"count": {"type": "integer"}}}`

func TestAFailedCheckGoesBackToTheWorker(t *testing.T) {
	w := newWorld(t, "MODE=bypass")
	const check = "seq 100000; cat proof"
	job := w.script(say("All tests pass."), write("proof", "it holds"), say("Now they do."))
	a := is(t, w.stdio().run("a", job, args{"check": check}), done)
	contains(t, w.request(job, 0).Heard(), check)
	contains(t, w.request(job, 1).Last().Text, "proof: No such file")
	equal(t, "response and evidence", []any{a.Response, a.Evidence.FilesChanged, a.Evidence.Check.Command, a.Evidence.Check.ExitCode},
		[]any{"Now they do.", []string{"proof"}, check, new(0)})
	contains(t, a.Evidence.Check.Output, "it holds")
}

func TestACheckAsksOnceAndItsThirdFailureEndsTheWorker(t *testing.T) {
	w := newWorld(t)
	const check = "echo ran >> ledger; test -e fixed || exit 4"
	w.template("checked", "check: '"+check+"'", "tools: [Read]", "react_config: {max_iters: 1}")
	ide := w.stdio()
	job := w.model.Endless(say("All tests pass."))
	ide.start("a", job, as("checked"))
	a := is(t, ide.decide("a", check, "allow"), "failed/check_failed")
	equal(t, "runs, model calls, exit code and response", []any{w.read("ledger"), job.Count(), a.Evidence.Check.ExitCode, a.Response},
		[]any{"ran\nran\nran\n", 3, new(4), "All tests pass."})

	w.write("fixed", "")
	equal(t, "the exit code after a message", is(t, ide.ask("a", "try again"), done).Evidence.Check.ExitCode, new(0))
}

func TestACheckRunsAgainAfterAKillWithoutAskingAgain(t *testing.T) {
	w := newWorld(t)
	ide := w.stdio()
	command := w.lingerer()
	job := w.script(say("ok"))
	ide.start("a", job, args{"check": "test -e second && exit; touch second; " + command.command})
	ide.call("AgentApprove", with(verdict(ide.approval("a"), "allow"), args{"wait_seconds": 0}))
	command.started()
	ide.kill()
	command.died()
	a := is(t, w.stdio().wait("a"), done)
	equal(t, "the exit code and model calls", []any{a.Evidence.Check.ExitCode, job.Count()}, []any{new(0), 1})
}

func TestAnAnswerIsHeldToItsSchema(t *testing.T) {
	w := newWorld(t)
	w.template("counter", "output_schema: "+countSchema, "react_config: {structured_output_grace_iters: 1}")
	ide := w.stdio()
	job := w.script(say("About three."), say("Here it is:\n```json\n{\"count\": 3}\n```"))
	equal(t, "output", string(is(t, ide.run("a", job, args{"output_schema": countSchema}), done).Output), `{"count":3}`)
	contains(t, w.request(job, 0).Heard(), `"required"`)

	job = w.model.Endless(say(`{"number": 3}`))
	a := is(t, ide.run("b", job, as("counter")), "failed/invalid_output")
	equal(t, "model calls, response and output", []any{job.Count(), a.Response, len(a.Output)}, []any{2, `{"number": 3}`, 0})
}

func TestAnInvalidSchemaIsRefused(t *testing.T) {
	ide := newWorld(t).stdio()
	for _, schema := range []string{"{", "[]", `{"type": "banana"}`} {
		contains(t, ide.refused("AgentCreate", args{"name": "a", "prompt": "x", "output_schema": schema}), "output_schema")
	}
	equal(t, "agents", len(ide.list().Agents), 0)
}

func TestEvidenceIsWhatTheServerSaw(t *testing.T) {
	w := newWorld(t, "MODE=dont_ask")
	w.write("old", "text")
	job := w.script(write("new", "x").And("Write", args{"file_path": "old", "content": "unread"}).And("Bash", args{"command": "rm old"}),
		write("new", "y"), say("I changed old and other, and the tests pass."))
	r := w.stdio().call("AgentCreate", args{"name": "a", "prompt": job, "wait_seconds": longWait})
	evidence := is(t, r.Agents[0], done).Evidence
	equal(t, "evidence", []any{evidence.FilesChanged, evidence.Refused, evidence.Check == nil},
		[]any{[]string{"new"}, []string{"Bash: rm old"}, true})
	contains(t, r.Text, "Bash: rm old")
}
