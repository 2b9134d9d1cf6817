package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/scripted"
)

func outage() reply { return scripted.Fail(503, "overloaded_error", "We are overloaded") }

// byModel answers with down for the model named "down", and else with up.
func byModel(down, up reply) step {
	return scripted.Func(func(r *request) reply {
		if r.Model == "down" {
			return down
		}
		return up
	})
}

func modelsAsked(s *script) (models []string) {
	for _, r := range s.Requests() {
		models = append(models, r.Model)
	}
	return models
}

func TestAFallbackTakesOverOnAnotherAPIAndStaysAfterAKill(t *testing.T) {
	w := newWorld(t, "MODEL=openai/down")
	w.configure("fallback_models: [groq/not-set-up, anthropic/up]")
	w.write("file", "read before the outage")
	ide := w.stdio()
	held := w.hold(say("ok"))
	job := w.script(read("file"), byModel(outage(), look(0)), held)
	ide.start("a", job)
	held.reached()
	ide.kill()
	held.Release()
	a := is(t, w.stdio().wait("a"), done)
	equal(t, "the models asked", modelsAsked(job), []string{"down", "down", "down", "down", "up", "up", "up"})
	equal(t, "the report's model and steps", []any{a.Model, a.Usage.Steps}, []any{"anthropic/up", 3})
	contains(t, w.last(job).Heard(), "read before the outage")
}

func TestAnOutagePausesAWorkerUntilItsProviderIsBack(t *testing.T) {
	w := newWorld(t)
	w.configure("retry_seconds: 0.01\n" + recordHooks("Notification"))
	var back atomic.Bool
	job := w.script(look(0), scripted.Func(func(*request) reply {
		if back.Load() {
			return say("ok")
		}
		return outage()
	}))
	ide := w.stdio()
	a := is(t, ide.run("a", job), "paused/unreachable")
	contains(t, a.Error, "We are overloaded")
	ide.start("next", w.script(say("ok")), args{"depends_on": "a"})
	aMinutePasses := func() {
		eventually(t, "the next attempt is scheduled", func() bool {
			var due int64
			return w.store().QueryRow("SELECT run_at FROM agents WHERE id = ?", a.ID).Scan(&due) == nil && due > 1
		})
		w.sql("UPDATE agents SET run_at = 1 WHERE id = ?", a.ID)
	}
	before := job.Count()
	aMinutePasses()
	receive(t, w.request(job, before).Ended, "the attempt is refused")
	is(t, ide.peek("a"), "paused/unreachable")
	is(t, ide.peek("next"), "queued")

	back.Store(true)
	aMinutePasses()
	ide.watch("next", done)
	a = is(t, ide.wait("a"), done)
	equal(t, "error, steps and notifications", []any{a.Error, a.Usage.Steps, len(w.hookEvents(1))}, []any{"", 2, 1})
}

func TestExhaustedCreditPausesUntilTheLeadersDirectMessage(t *testing.T) {
	w := newWorld(t)
	w.configure("fallback_models: [anthropic/other]")
	ide := w.stdio()
	job := w.inTurn(look(0), scripted.Fail(429, "insufficient_quota", "You exceeded your current quota"), say("ok"))
	contains(t, is(t, ide.run("a", job), "paused/quota").Error, "You exceeded your current quota")
	ide.kill()

	ide = w.stdio()
	ide.call("TeamSay", args{"content": "to everyone"})
	is(t, ide.run("peer", w.script(call("TeamSay", args{"to": "a", "content": "from a peer"}), say("ok"))), done)
	is(t, ide.peek("a"), "paused/quota")
	is(t, ide.ask("a", "topped up"), done)
	equal(t, "the models asked", modelsAsked(job), []string{"scripted", "scripted", "scripted"})
	onceInOrder(t, w.last(job).Heard(), "to everyone", "from a peer", "topped up")
}

// Package llm tests the same on every API. This follows one reply through the store and a restart.
func TestThinkingIsSentBackUnchangedAlsoAfterAKill(t *testing.T) {
	const (
		arguments = `{"limit":9007199254740993,"file_path":"file"}`
		thinks    = `{"type":"message","role":"assistant","stop_reason":"tool_use","content":[
			{"type":"thinking","thinking":"a <thought>","signature":"c2ln+/=="},
			{"type":"tool_use","id":"c1","name":"Read","input":` + arguments + `}],
			"usage":{"input_tokens":40,"cache_read_input_tokens":60,"output_tokens":30}}`
		answers = `{"type":"message","role":"assistant","stop_reason":"end_turn","content":[{"type":"text","text":"ok"}],
			"usage":{"input_tokens":1,"output_tokens":1}}`
	)
	w := newWorld(t, "MODEL=own/thinker")
	w.write("file", "the file's text")
	var count atomic.Int64
	bodies := make(chan string, 10)
	url := w.site(func(out http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.Method != http.MethodPost {
			http.NotFound(out, r)
			return
		}
		n := count.Add(1)
		bodies <- string(body)
		if n == 2 {
			<-r.Context().Done()
		}
		fmt.Fprint(out, map[int64]string{1: thinks, 3: answers}[n])
	})
	w.configure(fmt.Sprintf(`providers: {own: {api: anthropic, base_url: %q}}
models: {own/thinker: {input_usd_per_mtok: 1000, cached_usd_per_mtok: 100, output_usd_per_mtok: 2000}}`, url))
	ide := w.stdio()
	ide.call("AgentCreate", args{"name": "a", "prompt": "Read the file."})
	first := receive(t, bodies, "the first request")
	second := receive(t, bodies, "the second request")
	ide.kill()
	w.write("AGENTS.md", "Written since.")

	a := is(t, w.stdio().wait("a"), done)
	equal(t, "the request after the kill", <-bodies, second)
	contains(t, second, `"thinking":"a <thought>"`, `"signature":"c2ln+/=="`, arguments, `"cache_control"`)
	contains(t, second, strings.TrimSuffix(history(t, first, "messages"), "]"))
	want := args{"steps": 2, "input_tokens": 101, "cached_tokens": 60, "output_tokens": 31, "cost_usd": 0.109}
	equal(t, "usage", canonical(t, a.Usage), canonical(t, want))
}

// history returns the conversation in a request as it was sent, up to its first cache mark.
func history(t *testing.T, body, field string) string {
	t.Helper()
	var fields map[string]json.RawMessage
	must(t, json.Unmarshal([]byte(body), &fields))
	contains(t, string(fields[field]), "Read the file.")
	unmarked, _, _ := strings.Cut(string(fields[field]), `,"cache_control"`)
	return unmarked
}
