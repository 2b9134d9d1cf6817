package loop

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/llm"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

func TestMaxIters(t *testing.T) {
	rule(t, "one more call asks what the worker has, and it fails with that", func(f *fixture) {
		f.worker.Template.ReactConfig.MaxIters = 2
		f.script(calls("Read a"), calls("Read b"), say("so far, half"))
		ending := f.ends(journal.MaxIters)
		f.modelCalls(3)
		f.contains(f.lastHeard(2), "used all of your steps")
		f.equal("only that call is the last", !f.request(1).Last && f.request(2).Last, true)
		f.equal("response", ending.Work.Response, "so far, half")
		f.contains(ending.Problem.Cause, "2 steps", "max_iters")
	})
	rule(t, "an answer in the last step is done", func(f *fixture) {
		f.worker.Template.ReactConfig.MaxIters = 2
		f.script(calls("Read a"), say("all"))
		f.completes("all")
	})
	rule(t, "calls made past the limit never run", func(f *fixture) {
		f.worker.Template.ReactConfig.MaxIters = 1
		f.script(calls("Read a"), calls("Bash late"), say("ok"))
		f.ends(journal.MaxIters)
		f.send(journal.Instruction, "go on")
		f.completes("ok")
		f.equal("runs of the late call", len(f.ran["late"]), 0)
	})
	for kind, want := range map[journal.MailKind]journal.Reason{journal.Instruction: journal.Completed, journal.Chat: journal.MaxIters} {
		rule(t, "only an instruction starts the count again: "+string(kind), func(f *fixture) {
			f.worker.Template.ReactConfig.MaxIters = 2
			f.script(calls("Read a"), calls("Read b"), say("half"), calls("Read c"), say("all"))
			f.ends(journal.MaxIters)
			f.send(kind, "go on")
			f.ends(want)
		})
	}
}

func TestLoopDetection(t *testing.T) {
	rule(t, "five repeats draw one warning, and eight end the run", func(f *fixture) {
		f.script(append(times(9, calls("Read a")), say("ok"))...)
		f.contains(f.ends(journal.LoopDetected).Problem.Cause, "same call")
		f.modelCalls(8)
		for n := range 8 {
			f.equal("a warning", strings.HasPrefix(f.lastHeard(n), "Warning"), n == 5)
		}
		f.send(journal.Instruction, "try once more")
		f.completes("ok")
	})
	for _, test := range []struct {
		name   string
		steps  []response
		result func(string, tool.Call) tool.Result
	}{
		{"results that change", times(10, calls("Read a")), func(string, tool.Call) tool.Result {
			return tool.Result{Text: time.Now().String()}
		}},
		{"repeats that are interrupted", times(3, append(times(4, calls("Read a")), calls("Read b"))...), func(string, tool.Call) tool.Result {
			return tool.Result{Text: "the same"}
		}},
		{"waits", times(10, calls("Send wait")), func(string, tool.Call) tool.Result {
			return tool.Result{Text: "nothing yet", Waited: true}
		}},
	} {
		rule(t, test.name+" are no loop", func(f *fixture) {
			f.toolResult = test.result
			f.script(append(test.steps, say("ok"))...)
			f.completes("ok")
			f.equal("a warning", strings.Contains(strings.Join(f.heard(-1), ""), "Warning"), false)
		})
	}
}

func TestRepliesThatAreNoAnswer(t *testing.T) {
	const written = `{"name": "Read", "arguments": {"command": "a"}}`
	for _, test := range []struct{ name, text, notice, problem string }{
		{"an empty reply", "", "was empty", "empty three times"},
		{"a blank reply", " \n", "was empty", "empty three times"},
		{"a call as text", written, "tool call as text", "as text three times"},
	} {
		bad := say(test.text)
		rule(t, test.name+" is asked for again, twice in a row", func(f *fixture) {
			f.script(bad, bad, calls("Read b"), bad, bad, say("at last"))
			f.completes("at last")
			f.contains(f.lastHeard(1), test.notice)
			f.equal("runs of the written call", len(f.ran["a"]), 0)
		})
		rule(t, test.name+" fails the run the third time", func(f *fixture) {
			f.script(bad)
			ending := f.ends(journal.ProviderError)
			f.modelCalls(3)
			f.contains(ending.Problem.Cause, test.problem)
			f.equal("response", ending.Work.Response, "")
		})
	}
	rule(t, "what looks like a call is an answer if output_schema asks for it", func(f *fixture) {
		f.worker.Template.OutputSchema = []byte(`{"required": ["name"]}`)
		f.script(say(written))
		f.completes(written)
	})
	rule(t, "a cut reply is continued, and its parts are joined", func(f *fixture) {
		f.script(reply(llm.Reply{Text: "It was the be", Stop: llm.Truncated}), reply(llm.Reply{Text: "st of tim", Stop: llm.Truncated}), say("es."))
		f.completes("It was the best of times.")
		f.contains(f.lastHeard(1), "cut off")
	})
	cutBlank := reply(llm.Reply{Text: "\n", Stop: llm.Truncated})
	rule(t, "three replies in a row that are cut with no text fail", func(f *fixture) {
		f.script(cutBlank, reply(llm.Reply{Stop: llm.Truncated}), cutBlank)
		f.contains(f.ends(journal.ProviderError).Problem.Cause, "output limit", "max_output_tokens")
		f.modelCalls(3)
	})
	rule(t, "a cut reply with text starts that count again, and is kept", func(f *fixture) {
		f.script(cutBlank, cutBlank, reply(llm.Reply{Text: "one ", Stop: llm.Truncated}), cutBlank, cutBlank, say("two"))
		f.completes("one two")
	})
	rule(t, "a filtered reply fails at once, and a message lets it go on", func(f *fixture) {
		f.script(reply(llm.Reply{Text: "The first", Stop: llm.Filtered}), say("reworded"))
		f.equal("response", f.ends(journal.ProviderError).Work.Response, "The first")
		f.modelCalls(1)
		f.send(journal.Instruction, "put it otherwise")
		f.completes("reworded")
	})
}

func TestNotices(t *testing.T) {
	rule(t, "each fact about the environment is told once, before the next step", func(f *fixture) {
		f.worker.Notices = []string{"A server is away."}
		f.script(calls("Read a"), say("one"), say("two"))
		f.completes("one")
		f.worker.Notices = append(f.worker.Notices, "The date has changed.")
		f.send(journal.Instruction, "more")
		f.completes("two")
		told := slices.DeleteFunc(f.heard(-1), func(text string) bool { return text == "" })
		f.equal("conversation", told, []string{task, "A server is away.", "did a", "one", "more", "The date has changed."})
	})
}
