package loop

import (
	"strings"
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/llm"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

// observed tells a request's observer something before the model answers it.
func observed(tell func(llm.Observer), r response) response {
	return func(request llm.Request) (llm.Reply, error) {
		tell(request.Observer)
		return r(request)
	}
}

func (f *fixture) shows(activity, draft string) {
	f.Helper()
	f.equal("what shows", f.log.live(), journal.Live{Activity: activity, Draft: journal.Draft{Text: draft}})
}

func TestAReplyShowsAsItIsWritten(t *testing.T) {
	for name, during := range map[string]func(*fixture, llm.Observer){
		"its text is the draft, and its end the activity": func(f *fixture, o llm.Observer) {
			o.Text("\nOne,\n")
			o.Text("two\x1b[2J\x00")
			f.shows("Writing: One, two\uFFFD[2J\uFFFD", "One,\ntwo\x1b[2J\uFFFD")
		},
		"thinking shows only as such": func(f *fixture, o llm.Observer) {
			o.Thinking("Hmm " + providerKey)
			o.Text("\n")
			f.shows("Thinking: Hmm [redacted]", "")
			o.Text("Yes")
			f.shows("Writing: Yes", "Yes")
		},
		"a secret that is split never shows": func(f *fixture, o llm.Observer) {
			o.Thinking("Hmm " + providerKey[:1])
			f.shows("Thinking: Hmm", "")
			o.Text("It is " + providerKey[:1])
			f.shows("Writing: It is", "It is")
			o.Text(providerKey[1:] + ".")
			f.shows("Writing: It is [redacted].", "It is [redacted].")
		},
		"of a long one only the end shows": func(f *fixture, o llm.Observer) {
			o.Text("start" + strings.Repeat("x", maxDraft))
			f.equal("what shows", f.log.live(), journal.Live{
				Activity: "Writing: …" + strings.Repeat("x", maxActivity), Draft: journal.Draft{Text: strings.Repeat("x", maxDraft), Start: 5},
			})
		},
		"an attempt that breaks off is dropped, and charged": func(f *fixture, o llm.Observer) {
			o.Thinking("Hmm")
			o.Text("Half")
			f.equal("error", o.BrokeOff(f.Context(), "main", llm.Usage{InputTokens: 7}), nil)
			f.shows("Read a", "")
			f.equal("charged", f.log.charged[0].InputTokens, int64(7))
			o.Text("Again")
			f.shows("Writing: Again", "Again")
		},
		"a wait shows why, for as long as it lasts": func(f *fixture, o llm.Observer) {
			until := time.Date(2030, 1, 1, 14, 30, 5, 0, time.FixedZone("", 3600))
			for want, why := range map[string]llm.Delay{
				"Retrying main at 13:30:05 UTC, after: HTTP 503: down":      {Model: "main", Fault: &fault.Error{Message: "HTTP 503:\ndown"}, Until: until},
				"Waiting for main, whose provider is at its max_concurrent": {Model: "main"},
			} {
				f.equal("error", o.Wait(f.Context(), why, func() error { f.shows(want, ""); return errCrash }), errCrash)
				f.shows("Read a", "")
			}
		},
	} {
		rule(t, name, func(f *fixture) {
			f.script(calls("Read a"), observed(func(o llm.Observer) { during(f, o) }, say("whole")))
			f.completes("whole")
			f.equal("it still shows", f.log.live != nil, false)
		})
	}
	rule(t, "a summary shows as summarising, and has no draft", func(f *fixture) {
		summarise := observed(func(o llm.Observer) {
			o.Text("So far")
			f.shows("Summarising its older steps", "")
		}, reply(llm.Reply{Text: "So far", Notes: []string{"A note."}}))
		f.script(calls("Read a"), fails(fault.Overflow), summarise, say("ok"))
		f.completes("ok")
		f.equal("note", f.log.note, "A note.")
	})
}

func TestABudgetThatBrokenAttemptsSpendEndsTheRetries(t *testing.T) {
	rule(t, "it pauses", func(f *fixture) {
		spent := remedy.Problem{Cause: "It is spent.", Remedy: remedy.RenewBudget}
		f.script(func(request llm.Request) (llm.Reply, error) {
			f.log.outside.Spent = spent
			return llm.Reply{Text: "retried"}, request.Observer.BrokeOff(f.Context(), "main", llm.Usage{})
		})
		f.equal("pause", f.turn().Pause, &journal.Ending{Reason: journal.Budget, Problem: spent})
	})
}

func TestWhatAReplySaysOfItsRequest(t *testing.T) {
	rule(t, "a note is stored once, and outlasts the turn but not a fork", func(f *fixture) {
		f.worker.Note = "No server."
		f.script(reply(llm.Reply{Text: "ok", Notes: []string{"No temperature."}}), reply(llm.Reply{Text: "ok", Notes: []string{"No temperature."}}), say("ok"))
		for range 3 {
			f.completes("ok")
			f.equal("note", f.log.note, "No server. No temperature.")
			f.send(journal.Instruction, "again")
		}
		f.equal("stored", strings.Count(strings.Join(f.log.entries, ""), "No temperature."), 1)
		f.worker.Begin.Agent = "fork"
		f.completes("ok")
		f.equal("the fork's note", f.log.note, "No server.")
	})
	rule(t, "refused thinking is not sent again in a later turn", func(f *fixture) {
		f.script(calls("Read a"), reply(llm.Reply{Text: "one", DroppedThinking: true}), say("two"))
		f.completes("one")
		f.send(journal.Instruction, "again")
		f.completes("two")
		var changed []bool
		for _, message := range f.request(-1).Messages {
			if message.Role == llm.Assistant {
				changed = append(changed, message.HistoryChanged)
			}
		}
		f.equal("replies without their thinking", changed, []bool{true, false})
	})
}
