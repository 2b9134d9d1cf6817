package loop

import (
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

const (
	checkCommand = "make test"
	countSchema  = `{"type": "object", "required": ["count"], "properties": {"count": {"type": "integer"}}}`
)

// withCheck gives the worker a check that exits with these codes in order, and then repeats the last.
func (f *fixture) withCheck(codes ...int) {
	f.worker.Template.Check = checkCommand
	f.toolResult = func(argument string, _ tool.Call) tool.Result {
		if argument != checkCommand {
			return tool.Result{}
		}
		code := codes[min(f.checks(), len(codes))-1]
		return tool.Result{Text: "the check's output", ExitCode: code, Failed: code != 0}
	}
}

func (f *fixture) checks() int { return len(f.ran[checkCommand]) }

func TestCheck(t *testing.T) {
	rule(t, "an answer is done once it passes, with the evidence", func(f *fixture) {
		f.withCheck(0)
		f.script(say("ok"))
		f.equal("evidence", f.completes("ok").Evidence.Check, &journal.Check{Command: checkCommand, Output: "the check's output"})
	})
	rule(t, "a failure goes back to the worker, whose next answer replaces the last", func(f *fixture) {
		f.withCheck(1, 0)
		f.script(say("All tests pass."), calls("Bash fix"), say("Now they do."))
		f.completes("Now they do.")
		f.contains(f.lastHeard(1), checkCommand, "the check's output")
	})
	rule(t, "the third failure ends the run, even past max_iters, and a message allows three more", func(f *fixture) {
		f.withCheck(4, 4, 4, 4, 4, 0)
		f.worker.Template.ReactConfig.MaxIters = 1
		f.script(say("trust me"))
		work := f.ends(journal.CheckFailed).Work
		f.equal("checks, exit code and response",
			[]any{f.checks(), work.Evidence.Check.ExitCode, work.Response}, []any{3, 4, "trust me"})
		f.send(journal.Instruction, "try again")
		f.completes("trust me")
	})
	rule(t, "work after a passed check is checked again", func(f *fixture) {
		f.withCheck(0, 1)
		f.script(say("ok"))
		f.completes("ok")
		f.send(journal.Instruction, "one more thing")
		f.ends(journal.CheckFailed)
	})
	rule(t, "a check that fails with no exit code has not passed", func(f *fixture) {
		f.worker.Template.Check = checkCommand
		f.toolResult = func(string, tool.Call) tool.Result { return tool.Result{Failed: true} }
		f.script(say("ok"))
		f.equal("exit code", f.ends(journal.CheckFailed).Work.Evidence.Check.ExitCode, -1)
	})
	rule(t, "it runs for up to 600 s, under one key, so it asks only once", func(f *fixture) {
		f.worker.Template.Check = checkCommand
		f.toolResult = func(_ string, call tool.Call) tool.Result {
			f.equal("the call", []string{call.Key, string(call.Arguments)},
				[]string{"sub-1:check", `{"command":"make test","timeout":600000}`})
			return tool.Result{ExitCode: 1}
		}
		f.permit(policy.Context{})
		f.script(say("ok"))
		f.answer(checkCommand, true)
		f.ends(journal.CheckFailed)
		f.equal("checks", f.checks(), 3)
	})
	for name, refuse := range map[string]func(*fixture){
		"a check that policy refuses": func(f *fixture) { f.permit(policy.Context{Mode: policy.Explore}) },
		"a check that is denied": func(f *fixture) {
			f.permit(policy.Context{})
			f.answer(checkCommand, false)
		},
	} {
		rule(t, name+" ends the run at once", func(f *fixture) {
			f.withCheck(0)
			f.script(say("ok"))
			refuse(f)
			ending := f.ends(journal.CheckFailed)
			f.modelCalls(1)
			f.contains(ending.Problem.Cause, "not allowed to run")
			evidence := ending.Work.Evidence
			f.equal("evidence", []any{f.checks(), evidence.Refused, evidence.Check.ExitCode}, []any{0, []string{"Bash: make test"}, -1})
		})
	}
	rule(t, "it runs again after a crash", func(f *fixture) {
		f.withCheck(0)
		f.script(say("ok"))
		f.log.crash = func() bool { return f.checks() == 1 }
		_, err := f.tryTurn(f.Context())
		f.equal("error", err, errCrash)
		f.log.crash = nil
		f.completes("ok")
		f.equal("checks", f.checks(), 2)
		f.modelCalls(1)
	})
	rule(t, "it does not run while a child is unfinished", func(f *fixture) {
		f.withCheck(0)
		f.log.children = true
		f.script(say("ok"))
		f.equal("parked and checks", []any{f.turn().Park != nil, f.checks()}, []any{true, 0})
	})
}

func TestOutputSchema(t *testing.T) {
	rule(t, "a mismatch goes back to the worker, even past max_iters", func(f *fixture) {
		const fenced = "Here it is:\n```json\n{\"count\": 3}\n```"
		f.worker.Template.OutputSchema = []byte(countSchema)
		f.worker.Template.ReactConfig.MaxIters = 1
		f.script(say("About three."), say(`{"count": "3"}`), say(fenced))
		f.equal("output", string(f.completes(fenced).Output), `{"count":3}`)
		f.contains(f.lastHeard(1), "not JSON", countSchema)
		f.contains(f.lastHeard(2), "/count")
	})
	for _, test := range []struct {
		name  string
		grace *int
		tries int
	}{
		{"five times by default", nil, 6},
		{"structured_output_grace_iters times", new(2), 3},
		{"not at all if that is 0", new(0), 1},
	} {
		rule(t, "it goes back "+test.name+", and is then invalid_output", func(f *fixture) {
			f.worker.Template.OutputSchema = []byte(countSchema)
			f.worker.Template.ReactConfig.StructuredOutputGraceIters = test.grace
			f.script(say(`{"number": 3}`))
			ending := f.ends(journal.InvalidOutput)
			f.modelCalls(test.tries)
			f.contains(ending.Problem.Cause, "count")
			f.equal("work", ending.Work, journal.Work{Response: `{"number": 3}`})
		})
	}
	rule(t, "the output holds no secret", func(f *fixture) {
		f.worker.Template.OutputSchema = []byte(`{"type": "string"}`)
		f.script(say(`"` + providerKey + `"`))
		f.equal("output", string(f.completes(`"[redacted]"`).Output), `"[redacted]"`)
	})
	rule(t, "the check runs only on an answer that fits", func(f *fixture) {
		f.worker.Template.OutputSchema = []byte(countSchema)
		f.withCheck(1, 0)
		f.script(say(`{"count": 1}`), say("Fixed."), say(`{"count": 2}`))
		f.equal("output", string(f.completes(`{"count": 2}`).Output), `{"count":2}`)
		f.equal("checks", f.checks(), 2)
	})
	rule(t, "an answer that fits, but fails the check, has no output", func(f *fixture) {
		f.worker.Template.OutputSchema = []byte(countSchema)
		f.withCheck(1)
		f.script(say(`{"count": 1}`))
		f.equal("output", len(f.ends(journal.CheckFailed).Work.Output), 0)
	})
}
