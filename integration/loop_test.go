package integration

import (
	"slices"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/scripted"
)

func onBothAPIs(t *testing.T, test func(t *testing.T, w *world)) {
	t.Parallel()
	for _, provider := range []string{"openai", "anthropic"} {
		t.Run(provider, func(t *testing.T) { test(t, newWorld(t, "MODEL="+provider+"/scripted", "MODE=bypass")) })
	}
}

func TestEveryCallGetsOneResultInOrder(t *testing.T) {
	onBothAPIs(t, func(t *testing.T, w *world) {
		w.write("empty.txt", "")
		w.write("state.txt", "before\n")
		state := args{"file_path": "state.txt"}
		job := w.script(say("Several things at once.").
			And("Read", state).And("Read", args{"file_path": "empty.txt"}).And("Glob", args{"pattern": "*.none"}).
			And("Bash", args{"command": "echo after > state.txt"}).And("Read", state).And("Grep", args{"pattern": "after"}), say("ok"))
		a := is(t, w.stdio().run("a", job), done)
		equal(t, "response and steps", []any{a.Response, a.Usage.Steps, a.Usage.InputTokens}, []any{"ok", 2, 2 * scripted.InputTokens})

		turns := w.last(job).Turns
		calls := turns[len(turns)-7].Calls
		results := turns[len(turns)-6:]
		for i, want := range []string{"before", "", "", "", "after", "state.txt"} {
			equal(t, "the call answered", results[i].CallID, calls[i].ID)
			if contains(t, results[i].Text, want); strings.TrimSpace(results[i].Text) == "" {
				t.Errorf("the result of %s is empty", calls[i].Name)
			}
		}
	})
}

// Each read's hook waits for the other's to start, so they finish only if they run at the same time.
func TestNeighbouringReadsRunTogether(t *testing.T) {
	w := newWorld(t)
	w.configure(`hooks: {PreToolUse: [
  {matcher: Glob, command: "touch ../glob; until [ -e ../grep ]; do sleep 0.01; done", timeout_seconds: 20},
  {matcher: Grep, command: "touch ../grep; until [ -e ../glob ]; do sleep 0.01; done", timeout_seconds: 20}]}`)
	w.write("found.txt", "needle")
	job := w.script(call("Glob", args{"pattern": "*.txt"}).And("Grep", args{"pattern": "needle"}), say("ok"))
	is(t, w.stdio().run("a", job), done)
	for _, result := range w.last(job).Results() {
		contains(t, result, "found.txt")
	}
}

func TestAToolsFailureIsAResultForTheModel(t *testing.T) {
	w := newWorld(t, "MODE=bypass")
	w.template("reader", "tools: [Read]")
	job := w.script(call("Teleport", nil).AndRaw("Read", `{"file_path": "a`).AndRaw("Read", `[]`).And("Read", nil).
		And("Read", args{"file_path": "a", "colour": "red"}).And("Read", args{"file_path": "missing.txt"}).
		And("Write", args{"file_path": "made.txt", "content": "x"}), say("coped"))
	is(t, w.stdio().run("a", job, args{"subagent_type": "reader"}), done)
	results := w.last(job).Results()
	for i, want := range []string{"Teleport", "JSON", "JSON", "file_path", "colour", "missing.txt", "Write"} {
		contains(t, results[i], want)
	}
	equal(t, "what a tool that was not offered wrote", w.read("made.txt"), "")
}

func TestTheStepLimitAsksOnceMoreAndFails(t *testing.T) {
	w := newWorld(t)
	w.template("brief", "react_config: {max_iters: 2}")
	ide := w.stdio()
	job := w.script(look(0), look(1), say("so far, half"), look(2), say("now all"))
	a := is(t, ide.run("a", job, as("brief")), "failed/max_iters")
	equal(t, "response and model calls", []any{a.Response, job.Count()}, []any{"so far, half", 3})
	contains(t, a.Error, "max_iters")

	a = is(t, ide.ask("a", "go on"), done) // the leader's message starts the count again
	equal(t, "response and error", []string{a.Response, a.Error}, []string{"now all", ""})
}

func TestARepeatedCallIsALoopUnlessItWaits(t *testing.T) {
	w := newWorld(t)
	// The cost in each report rises, which must not make the results differ.
	w.configure("models: {openai/scripted: {input_usd_per_mtok: 100, output_usd_per_mtok: 100}}")
	ide := w.stdio()
	is(t, ide.run("poller", w.model.Endless(call("AgentWait", args{"wait_seconds": 0}))), "failed/loop_detected")

	waits := slices.Repeat([]step{call("AgentWait", args{"agents": "poller", "wait_seconds": 1})}, 10)
	is(t, ide.run("waiter", w.script(append(waits, say("ok"))...)), done)
}

func TestACutReplyIsContinuedAndItsCallsDoNotRun(t *testing.T) {
	onBothAPIs(t, func(t *testing.T, w *world) {
		ide := w.stdio()
		parts := w.script(reply{Text: "It was the be", Cut: true}, reply{Text: "st of tim", Cut: true}, say("es."))
		equal(t, "response", is(t, ide.run("writer", parts), done).Response, "It was the best of times.")

		cutCall := reply{Text: "Running it.", Cut: true}.And("Bash", args{"command": "echo ran > ledger"})
		is(t, ide.run("caller", w.script(cutCall, say("ok"))), done)
		equal(t, "the ledger", w.read("ledger"), "")
	})
}

// inTurn gives each request the next reply, wherever the conversation stands.
func (w *world) inTurn(replies ...reply) *script {
	var s *script
	s = w.model.Endless(scripted.Func(func(*request) reply { return replies[min(s.Count(), len(replies))-1] }))
	return s
}

func TestAReplyThatIsNoAnswerIsAskedForAgainTwice(t *testing.T) {
	onBothAPIs(t, func(t *testing.T, w *world) {
		ide := w.stdio()
		callAsText := say(`{"name": "Read", "arguments": {"file_path": "a.txt"}}`)
		equal(t, "response", is(t, ide.run("slow", w.inTurn(say(" \n"), callAsText, say("at last"))), done).Response, "at last")
		silent := w.inTurn(say(""))
		a := is(t, ide.run("silent", silent), "failed/provider_error")
		equal(t, "model calls, steps and an error", []any{silent.Count(), a.Usage.Steps, a.Error != ""}, []any{3, 3, true})
	})
}

func TestAFilteredReplyIsNotDone(t *testing.T) {
	onBothAPIs(t, func(t *testing.T, w *world) {
		is(t, w.stdio().run("a", w.inTurn(reply{Text: "The first", Filtered: true})), "failed/provider_error")
	})
}

func TestAWrongKeyFailsAtOnceInTheProvidersWords(t *testing.T) {
	onBothAPIs(t, func(t *testing.T, w *world) {
		ide := w.stdio()
		job := w.inTurn(scripted.Fail(401, "authentication_error", "We do not know the key "+scripted.Key), say("better now"))
		a := is(t, ide.run("a", job), "failed/provider_error")
		contains(t, a.Error, "We do not know the key")
		omits(t, a.Error+ide.read("a", "transcript", 0)+w.cli("export"), scripted.Key)
		equal(t, "model calls", job.Count(), 1)
		equal(t, "after a message", is(t, ide.ask("a", "try again"), done).Response, "better now")
	})
}

func TestAgentCreateChoosesTheModel(t *testing.T) {
	w := newWorld(t)
	w.template("pinned", "model: openai/from-template")
	ide := w.stdio()
	for _, c := range []struct {
		arguments          args
		model, header, key string
	}{
		{nil, "openai/scripted", "Authorization", "Bearer " + scripted.Key},
		{args{"subagent_type": "pinned"}, "openai/from-template", "Authorization", "Bearer " + scripted.Key},
		{args{"subagent_type": "pinned", "model": "anthropic/maker/name"}, "anthropic/maker/name", "X-Api-Key", scripted.Key},
	} {
		job := w.script(say("ok"))
		equal(t, "the report's model", is(t, ide.run("a", job, c.arguments), done).Model, c.model)
		_, name, _ := strings.Cut(c.model, "/")
		equal(t, "the request's model and key", []string{w.last(job).Model, w.last(job).Header.Get(c.header)}, []string{name, c.key})
	}
}

func TestAPausedWorkerAndItsDescendantsResumeOnTheLeadersMessage(t *testing.T) {
	w := newWorld(t, "BUDGET_TOKENS=400") // the third reply passes it
	ide := w.stdio()
	child := w.script(look(0), look(1), say("child's result"))
	parent := w.model.Endless(call("AgentCreate", args{"name": "child", "prompt": child, "wait_seconds": longWait}),
		say("parent's result"))
	ide.start("parent", parent)
	ide.watch("child", "paused/budget")
	equal(t, "the child's model calls", child.Count(), 2)

	ide.tell("parent", "spend some more")
	equal(t, "the child's response", ide.watch("child", done).Usage.Steps, 3)
	contains(t, is(t, ide.wait("parent"), done).Response, "parent's result")
}
