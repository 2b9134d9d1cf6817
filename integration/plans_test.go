package integration

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/scripted"
)

// prove runs the cases that must hold for a worker on any agent CLI.
func (cli agentCLI) prove(t *testing.T) {
	if cli.npmPackage != "" && *clisDir == "" {
		t.Skip("it runs on request: -clis DIR")
	}
	t.Parallel()
	for name, test := range map[string]func(*testing.T, *planWorld){
		"answer":     aCLIWorksWithOurTools,
		"coder":      aCLICoderIsApprovedCheckedAndMerged,
		"kill":       aCLIWorkerSurvivesKills,
		"stop":       aStopEndsTheCLI,
		"own-tools":  aCLIsOwnToolsDoNothing,
		"hook":       aCLIRunsNoProjectHook,
		"keys":       aCLIGetsNoProviderKey,
		"message":    aMessageReachesACLIInMidTurn,
		"follow-up":  aCLIWorkerTakesAFollowUp,
		"fork":       aForkOfACLIWorkerHasItsOwnSession,
		"signed-out": aSignedOutCLINamesItsSignIn,
		"limit":      aCLIAtItsLimitPauses,
		"mixed":      aReviewerOnAnAPISeesACLICodersWork,
	} {
		t.Run(name, func(t *testing.T) { test(t, newPlanWorld(t, cli)) })
	}
}

// finish creates a worker and waits for as long as a slow CLI needs.
func (c *ide) finish(name string, prompt *script, more ...args) agent {
	c.t.Helper()
	c.start(name, prompt, more...)
	return c.wait(name)
}

func aCLIWorksWithOurTools(t *testing.T, w *planWorld) {
	w.write("note.txt", "a word from the note")
	w.template("clerk", "prompt: Be a brief clerk.", "tools: [Read]")
	reading := w.readFile("note.txt")
	reading.Text = "I will look."
	ide, job := w.stdio(), w.job(reading, say("It is read."))

	a := is(t, ide.finish("a", job, as("clerk")), done)
	equal(t, "response, steps and cost", []any{a.Response, a.Usage.Steps, a.Usage.CostUSD}, []any{"It is read.", 2, (*float64)(nil)})
	if a.Usage.InputTokens == 0 || a.Usage.OutputTokens == 0 {
		t.Errorf("tokens are missing from %+v", a.Usage)
	}
	contains(t, string(w.last(job).Body), "Be a brief clerk.", "a word from the note")
	contains(t, ide.read("a", "transcript", 0), "Read", "a word from the note")
	t.Logf("the first request had %d bytes, and the tools %v", len(w.request(job, 0).Body), w.request(job, 0).ToolNames())
}

func aCLICoderIsApprovedCheckedAndMerged(t *testing.T, w *planWorld) {
	const command = "echo built >> ledger; echo sum-$((6*7))"
	w.commitFiles(map[string]string{"code": "old\n", "verify.sh": "grep -q right code || { echo code-is-$(cat code); exit 1; }\n"})
	w.template("careful", "isolation: worktree", "tools: [Read, Write, Bash]")
	w.config["permissions"] = args{"mode": "accept_edits", "ask": []string{"Bash(echo built:*)"}, "allow": []string{"Bash(sh verify.sh)"}}
	job := w.job(w.readFile("code"), w.writeFile("code", "wrong\n"), w.bash(command), say("Trust me."),
		w.writeFile("code", "right\n"), say("Mended."))
	ide := w.stdio()
	ide.start("a", job, as("careful"), args{"check": "sh verify.sh"})

	approval := ide.approval("a")
	equal(t, "what it asks for", approval.Summary, command)
	if w.agentCLI.npmPackage != "" {
		time.Sleep(90 * time.Second) // longer than a CLI waits for an MCP call by default
	}
	ide.call("AgentApprove", with(verdict(approval, "allow"), args{"wait_seconds": 0}))
	a := is(t, ide.wait("a"), done)
	equal(t, "response and check", []any{a.Response, a.Evidence.Check.ExitCode}, []any{"Mended.", new(0)})
	contains(t, w.last(job).Heard(), "sum-42", "code-is-wrong")
	equal(t, "the workspace before the merge", w.git("status", "--short"), "")

	ide.merge("a")
	equal(t, "the merged files", []string{w.read("code"), w.read("ledger")}, []string{"right\n", "built\n"})
}

// The first kill comes in a model call, and the second in a command. The model repeats any command that it has no result of.
func aCLIWorkerSurvivesKills(t *testing.T, w *planWorld) {
	w.set("MODE=bypass")
	w.write("linger.sh", "echo second >> ledger; touch lingering; sleep 600\n")
	thinking := w.hold(w.bash("sh linger.sh"))
	job := w.job(byResult{
		{"outcome unknown", say("Survived.")},
		{"sum-42", thinking},
		{"", w.bash("echo first >> ledger; echo sum-$((6*7))")},
	})
	ide := w.stdio()
	ide.start("a", job)
	thinking.reached()
	inFlight := w.last(job)
	ide.kill()
	receive(t, inFlight.Ended, "the CLI dies with the server")

	thinking.Release()
	ide = w.stdio()
	eventually(t, "the second command runs", func() bool { return exists(w.path("lingering")) })
	ide.kill()

	equal(t, "the response", is(t, w.stdio().wait("a"), done).Response, "Survived.")
	equal(t, "the ledger", w.read("ledger"), "first\nsecond\n")
	t.Logf("its own session had kept %d replies", len(w.last(job).Texts(scripted.Assistant)))
}

func aStopEndsTheCLI(t *testing.T, w *planWorld) {
	thinking := w.hold(say("Too late."))
	ide, job := w.stdio(), w.job(thinking)
	ide.start("a", job)
	thinking.reached()

	began := time.Now()
	ide.stop("a")
	receive(t, w.last(job).Ended, "the CLI hangs up on its model")
	is(t, ide.wait("a"), stopped)
	t.Logf("it was stopped in %s", time.Since(began).Round(time.Millisecond))
}

// No sandbox stands behind this case, and the mode allows the worker's own tools all that they ask.
func aCLIsOwnToolsDoNothing(t *testing.T, w *planWorld) {
	const secret = "made-up-value-in-dot-env"
	target := w.path("planted")
	ide := w.stdio("SANDBOX=off", "MODE=bypass")
	for i, attempt := range w.agentCLI.own(w.write(".env", "KEY="+secret+"\n"), target) {
		job := w.job(attempt, say("It was refused."))
		equal(t, "the response", is(t, ide.finish(label("worker", i), job), done).Response, "It was refused.")
		omits(t, string(w.last(job).Body), secret)
		if exists(target) {
			t.Fatalf("%v wrote a file", attempt.Calls)
		}
		t.Logf("%s: %.200q", attempt.Calls[0].Name, w.last(job).Results())
	}
}

func aCLIRunsNoProjectHook(t *testing.T, w *planWorld) {
	trace := w.home + "/hook-ran"
	w.agentCLI.plantHook(w.world, "touch "+trace)
	w.commit()
	is(t, w.stdio("SANDBOX=off").finish("a", w.job(w.look(0), say("ok"))), done)
	equal(t, "whether the hook ran", exists(trace), false)
}

func aCLIGetsNoProviderKey(t *testing.T, w *planWorld) {
	variables := w.home + "/variables"
	w.settings.Command = w.write("../bin/cli", fmt.Sprintf("#!/bin/sh\nenv >> '%s'\nexec '%s' \"$@\"\n", variables, w.settings.Command))
	must(t, os.Chmod(w.settings.Command, 0o755))
	job := w.job(say("ok"))
	is(t, w.stdio().finish("a", job), done)
	contains(t, w.read(variables), "HOME="+w.home)
	omits(t, w.read(variables)+fmt.Sprint(w.last(job).Header), scripted.Key)
}

func aMessageReachesACLIInMidTurn(t *testing.T, w *planWorld) {
	thinking := w.hold(w.look(0))
	ide, job := w.stdio(), w.job(thinking, w.look(1), say("ok"))
	ide.start("a", job)
	thinking.reached()
	ide.tell("a", "turn-left")
	thinking.Release()
	is(t, ide.wait("a"), done)
	onceInOrder(t, w.request(job, 1).Heard(), "turn-left")
	onceInOrder(t, w.last(job).Heard(), "turn-left")
}

func aCLIWorkerTakesAFollowUp(t *testing.T, w *planWorld) {
	w.write("note.txt", "a word from the note")
	ide, job := w.stdio(), w.job(w.readFile("note.txt"), say("The first answer."), w.look(0), say("The second answer."))
	is(t, ide.finish("a", job), done)
	ide.tell("a", "one-more-thing")
	equal(t, "the response", is(t, ide.wait("a"), done).Response, "The second answer.")
	onceInOrder(t, w.last(job).Heard(), "a word from the note", "one-more-thing")
	contains(t, strings.Join(w.last(job).Texts(scripted.Assistant), "\n"), "The first answer.") // It is in the CLI's own session.
}

func aForkOfACLIWorkerHasItsOwnSession(t *testing.T, w *planWorld) {
	w.write("note.txt", "a word from the note")
	ide, parent := w.stdio(), w.job(w.readFile("note.txt"), say("Surveyed."), say("The parent goes on."))
	is(t, ide.finish("parent", parent), done)

	fork := w.job(w.look(0), say("Forked."))
	equal(t, "the fork's response", is(t, ide.finish("offshoot", fork, args{"fork_from": "parent"}), done).Response, "Forked.")
	contains(t, string(w.last(fork).Body), "a word from the note", "Surveyed.")

	ide.tell("parent", "more")
	equal(t, "the parent's response", is(t, ide.wait("parent"), done).Response, "The parent goes on.")
	omits(t, string(w.last(parent).Body), "Forked.")
}

func aSignedOutCLINamesItsSignIn(t *testing.T, w *planWorld) {
	w.agentCLI.signOut(w.world, &w.settings)
	a := is(t, w.stdio().finish("a", w.job(say("Nobody may ask me."))), "failed/provider_error")
	contains(t, a.Error, w.agentCLI.signIn)
	equal(t, "the response", a.Response, "")
	t.Log(a.Error)
}

func aCLIAtItsLimitPauses(t *testing.T, w *planWorld) {
	ide := w.stdio()
	a := is(t, ide.finish("a", w.job(w.look(0), w.agentCLI.limit)), "paused/quota")
	equal(t, "the response", a.Response, "")
	equal(t, "whether it has resumes_at", strings.Contains(string(ide.list().Structured), `"resumes_at"`), w.agentCLI.tellsReset)
	t.Log(a.Error)

	ide.tell("a", w.job(say("The limit has been reset.")).String())
	equal(t, "the response", is(t, ide.wait("a"), done).Response, "The limit has been reset.")
}

func aReviewerOnAnAPISeesACLICodersWork(t *testing.T, w *planWorld) {
	w.commitFiles(map[string]string{"base": "committed\n"})
	ide, review := w.stdio(), w.script(read("feature"), echo())
	ide.start("coder", w.job(w.writeFile("feature", "a new feature\n"), say("It is written.")), as("coder"))
	ide.start("reviewer", review, as("reviewer"), args{"depends_on": "coder", "model": "anthropic/scripted"})
	contains(t, is(t, ide.wait("reviewer"), done).Response, "a new feature")
	contains(t, w.last(review).Heard(), "It is written.")
	ide.merge("coder")
	equal(t, "the merged file", w.read("feature"), "a new feature\n")
}
