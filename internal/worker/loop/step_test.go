package loop

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/llm"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

func TestRequests(t *testing.T) {
	rule(t, "a request has the setup and the template's settings", func(f *fixture) {
		f.worker.Template.Temperature = new(0.5)
		f.worker.Template.ReasoningEffort = "low"
		f.worker.Template.MaxOutputTokens = 99
		f.script(say("ok"))
		f.completes("ok")
		f.equal("request", f.request(0), llm.Request{
			System: "You work.", Tools: f.worker.Setup.Tools, Messages: []llm.Message{{Role: llm.User, Text: task}},
			Temperature: new(0.5), ReasoningEffort: "low", MaxOutputTokens: 99,
			Observer: f.request(0).Observer,
		})
	})
	rule(t, "what the provider needs back returns unchanged from the store", func(f *fixture) {
		raw := json.RawMessage(`{"thinking":"a<b \u00e9"}`)
		f.script(reply(llm.Reply{Text: "one", Raw: raw}), say("two"))
		f.completes("one")
		f.send(journal.Instruction, "more")
		f.completes("two")
		f.equal("the reply", f.request(1).Messages[1], llm.Message{Role: llm.Assistant, Text: "one", Model: "main", Raw: raw})
	})
	rule(t, "only the latest images are sent, and thinking goes once an image that it saw has gone", func(f *fixture) {
		f.worker.Template.ContextConfig.MaxImageNum = new(2)
		f.toolResult = func(argument string, _ tool.Call) tool.Result {
			return tool.Result{Images: []tool.Image{{Data: []byte(argument)}}}
		}
		f.script(calls("Read a"), calls("Read b"), calls("Read c"), calls("Read d"), say("ok"))
		f.completes("ok")
		var got []string // for each request its images, and a "!" for each reply that has lost its thinking
		for _, request := range f.model.requests {
			var marks strings.Builder
			for _, message := range request.Messages {
				if message.HistoryChanged {
					marks.WriteString("!")
				}
				for _, image := range message.Images {
					marks.Write(image.Data)
				}
			}
			got = append(got, marks.String())
		}
		f.equal("requests", got, []string{"", "a", "ab", "!b!c", "!!c!d"})
	})
	rule(t, "a fallback that has taken over stays, also in a later turn", func(f *fixture) {
		f.script(reply(llm.Reply{Text: "one", Model: "fallback"}), say("two"))
		f.completes("one")
		f.send(journal.Instruction, "more")
		f.completes("two")
		f.equal("the models offered", f.model.choices, [][]string{{"main", "fallback"}, {"fallback", "main"}})
	})
	rule(t, "after an outage, calls are tried only once until one succeeds", func(f *fixture) {
		f.worker.AfterOutage = true
		f.script(calls("Read a"), say("ok"))
		f.completes("ok")
		f.equal("once", []bool{f.request(0).NoRetry, f.request(1).NoRetry}, []bool{true, false})
	})
	rule(t, "a setup that takes over half of the window fails before any call", func(f *fixture) {
		f.worker.Setup.System = strings.Repeat("word", 600)
		f.model.window = 1000
		f.script(say("ok"))
		f.contains(f.ends(journal.ProviderError).Problem.Cause, "1000", "the_window_setting", "project_instructions")
		f.modelCalls(0)
		f.model.window = 2000
		f.send(journal.Instruction, "there is room now")
		f.completes("ok")
	})
}

func TestAProvidersError(t *testing.T) {
	for _, test := range []struct {
		kind   fault.Kind
		reason journal.Reason
		remedy remedy.Remedy
	}{
		{fault.Quota, journal.Quota, remedy.AddCredit},
		{fault.Limit, journal.Quota, remedy.ResumeAfterReset},
		{fault.Unreachable, journal.Unreachable, remedy.AwaitOutageEnd},
	} {
		rule(t, "pauses with "+string(test.remedy)+", and loses nothing", func(f *fixture) {
			f.script(calls("Bash a"), fails(test.kind), say("ok"))
			problem := remedy.Problem{Cause: "main: the provider's words\n", Remedy: test.remedy}
			f.equal("pause", f.turn().Pause, &journal.Ending{Reason: test.reason, Problem: problem})
			f.completes("ok")
			f.equal("the request that is made again", f.heard(2), f.heard(1))
		})
	}
	for advice, kind := range map[string]fault.Kind{"put right": fault.Rejected, "Nothing is left to summarise": fault.Overflow} {
		rule(t, "fails at once: "+advice, func(f *fixture) {
			f.script(fails(kind))
			f.contains(f.ends(journal.ProviderError).Problem.Cause, "main: the provider's words\n", advice)
			f.modelCalls(1)
		})
	}
}

func TestASpentBudget(t *testing.T) {
	spent := remedy.Problem{Cause: "Spent.", Remedy: remedy.RenewBudget}
	rule(t, "pauses before the next model call, after the calls that were paid for", func(f *fixture) {
		f.script(meanwhile(func() { f.log.outside.Spent = spent }, calls("Bash a")))
		f.equal("pause", f.turn().Pause, &journal.Ending{Reason: journal.Budget, Problem: spent})
		f.equal("runs", len(f.ran["a"]), 1)
		f.modelCalls(1)
	})
	rule(t, "does not hold up an answer", func(f *fixture) {
		f.script(meanwhile(func() { f.log.outside.Spent = spent }, say("ok")))
		f.completes("ok")
	})
}

func TestMail(t *testing.T) {
	rule(t, "it comes before the next step, after the open calls' results, in order and once", func(f *fixture) {
		twoMessages := func() {
			f.send(journal.Chat, "first")
			f.send(journal.Instruction, "second")
		}
		f.script(meanwhile(twoMessages, calls("Read a")), calls("Read b"), say("ok"))
		f.completes("ok")
		f.equal("conversation", f.heard(2), []string{task, "", "did a", "first\n\nsecond", "", "did b"})
	})
	rule(t, "during the final step it earns one more, even at the limit, and both answers are kept", func(f *fixture) {
		f.worker.Template.ReactConfig.MaxIters = 1
		f.script(meanwhile(func() { f.send(journal.Chat, "also this") }, say("one")), say("two"))
		f.completes("one\n\ntwo")
	})
	rule(t, "an answer waits for unfinished children, and their results earn one more step", func(f *fixture) {
		f.log.children = true
		f.log.outside.Signals = 3
		f.script(say("one"), say("two"))
		f.equal("park", f.turn().Park, &Park{Signals: 3})
		f.log.children = false
		f.send(journal.Results, "from the child")
		f.completes("one\n\ntwo")
	})
}

func TestProgress(t *testing.T) {
	rule(t, "the activity names the call under way, without secrets", func(f *fixture) {
		f.script(calls("Send a\nb", "Send "+providerKey), say("ok"))
		f.completes("ok")
		var activities []string
		for _, progress := range f.log.progress {
			activities = append(activities, progress.Activity)
		}
		f.equal("activities", slices.Compact(activities), []string{"", "Send a b", "Send [redacted]"})
	})
	rule(t, "the work is stored only when it changes, without secrets", func(f *fixture) {
		f.script(calls("Read a"), say("It is "+providerKey))
		f.completes("It is [redacted]")
		changes := slices.DeleteFunc(f.log.progress, func(p journal.Progress) bool { return p.Work == nil })
		f.equal("changes", changes, []journal.Progress{{Activity: "Read a", Work: &journal.Work{Response: "It is [redacted]"}}})
	})
}
