package cli

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
)

func TestACallIsAnsweredByTheNextRequest(t *testing.T) {
	image := llms.BinaryPart("image/png", []byte("png"))
	for _, test := range []struct {
		name   string
		next   func(*worker)
		want   []string
		marked bool
	}{
		{name: "a result", next: func(w *worker) { w.result("alpha") }, want: []string{"alpha"}},
		{name: "a failure", next: func(w *worker) { w.result("no such file", wire.Failed{}) }, marked: true},
		{name: "a long failure", next: func(w *worker) { w.result(strings.Repeat("x", maxError+1), wire.Failed{}) },
			want: []string{"The call failed."}},
		{name: "with mail", want: []string{"alpha", "user-", "turn left"}, next: func(w *worker) {
			w.result("alpha")
			w.tell("turn left")
		}},
		{name: "with an image", want: []string{`"type":"image"`, "cG5n"}, next: func(w *worker) {
			w.result("alpha")
			w.add(llms.ChatMessageTypeHuman, image)
		}},
	} {
		t.Run(test.name, func(t *testing.T) {
			w := newWorker(t)
			cli := w.prompted()
			cli.Events.Text("Let me look.")
			response := cli.call(t.Context(), "Read", `{"path": "a"}`)
			reply := w.reply()
			if call := reply.Calls[0].FunctionCall; reply.Text != "Let me look." || call.Name != "Read" || call.Arguments != `{"path": "a"}` {
				t.Errorf("the reply is %q with %+v", reply.Text, call)
			}
			cli.Events.Text("This was outrun by the call.")
			test.next(w)
			w.ask()
			body := <-response
			wantAll(t, body, test.want...)
			if strings.Contains(body, `"isError":true`) != test.marked {
				t.Errorf("the response is %.200s", body)
			}
			cli.say("Done.")
			if got := w.reply().Text; got != "Done." {
				t.Errorf("the answer is %q", got)
			}
		})
	}
}

func TestTextThatItsCallHasOutrunIsInTheReply(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &run{environment: &Environment{Program: Program{Timeout: time.Minute}}, mailbox: &mailbox{changed: make(chan struct{}, 1)}}
		step := func(announce func()) (text string, took time.Duration) {
			began := time.Now()
			r.mailbox.closeReply()
			r.mailbox.called(&toolCall{name: "Read"})
			go announce()
			reply, _, _ := r.await(t.Context(), wire.NewCall(nil, nil))
			return reply.Text, time.Since(began)
		}
		text, _ := step(func() {
			time.Sleep(20 * time.Millisecond)
			r.mailbox.Text("Let me look.")
			r.mailbox.Calling()
		})
		step(func() {})
		if _, took := step(func() {}); text != "Let me look." || took != gatherTime {
			t.Errorf("the text is %q, and a CLI that announces no calls is waited for %s", text, took)
		}
	})
}

func TestAnAPIKeyIsNotedOrRefused(t *testing.T) {
	w := newWorker(t)
	cli := w.prompted()
	environment := w.Seat.current().environment
	if err := environment.AllowAPIKey(cli.Events); err != nil {
		t.Fatal(err)
	}
	cli.say("Done.")
	wantAll(t, strings.Join(w.reply().Notes, ""), "billed by use")
	w.Launcher.DollarLimit = "BUDGET_USD"
	if err := environment.AllowAPIKey(cli.Events); err == nil || wire.AsFault(err).Kind != fault.Unpriced {
		t.Errorf("with a limit in dollars: %v", err)
	}
}

func TestParallelCallsEachGetTheirOwnResult(t *testing.T) {
	w := newWorker(t)
	cli := w.prompted()
	arguments := []string{`{"n":1}`, `{"n":2}`, `{"n":2}`, `{"n":3}`}
	var responses []<-chan string
	for _, each := range arguments {
		responses = append(responses, cli.call(t.Context(), "Read", each))
	}
	for left := len(arguments); left > 0; w.ask() {
		for _, call := range w.reply().Calls {
			w.result("result " + call.FunctionCall.Arguments[5:6])
			left--
		}
	}
	for i, response := range responses {
		wantAll(t, <-response, "result "+arguments[i][5:6])
	}
	cli.say("Done.")
	w.reply()
}

func TestARunningCLIIsToldOnlyWhatIsNew(t *testing.T) {
	for name, answer := range map[string]string{"after an answer": "Done.", "after an empty reply": ""} {
		t.Run(name, func(t *testing.T) {
			w := newWorker(t)
			first := w.prompted()
			first.say(answer)
			w.reply()
			w.tell("/logout")
			second := w.prompted()
			if second.Tools.Token != first.Tools.Token || strings.Contains(second.prompt, "the task") || second.prompt[0] == '/' {
				t.Errorf("the CLI is a new one, or its prompt is wrong: %q", second.prompt)
			}
			wantAll(t, second.prompt, "/logout")
		})
	}
}

func TestACLIGoesOnFromItsSessionOnlyIfThatHasTheConversation(t *testing.T) {
	for _, test := range []struct {
		name    string
		change  func(*worker)
		resumes bool
	}{
		{name: "it was ended", change: func(w *worker) { w.Seat.Close() }, resumes: true},
		{name: "an old image was dropped", resumes: true, change: func(w *worker) {
			w.Seat.Close()
			w.messages = slices.Delete(w.messages, 1, 2)
		}},
		{name: "the session is gone", change: func(w *worker) {
			w.Seat.Close()
			w.noResume = true
		}},
		{name: "a fork", change: func(w *worker) {
			w.Seat.Close()
			w.Owner = "fork"
		}},
		{name: "a request for a summary", change: func(w *worker) { w.Seat.StartOver() }},
		{name: "after a summary", change: func(w *worker) { w.messages[0].Parts = []llms.ContentPart{llms.TextPart("the task, in short")} }},
		{name: "another model has answered", change: func(w *worker) {
			w.add(llms.ChatMessageTypeAI, llms.TextPart("Done."))
			w.tell("more")
		}},
	} {
		t.Run(test.name, func(t *testing.T) {
			w := newWorker(t)
			w.add(llms.ChatMessageTypeHuman, llms.BinaryPart("image/png", []byte("png")))
			first := w.prompted()
			first.call(t.Context(), "Bash", `{"command":"deploy"}`)
			w.reply()
			w.result("deployed")
			test.change(w)
			second := w.prompted()
			<-first.ctx.Done()
			wantAll(t, second.prompt, "deploy", "deployed", "have been made")
			if (second.Resume == first.Tools.Token) != test.resumes || strings.Contains(second.prompt, "the task") == test.resumes {
				t.Errorf("it resumes %q with %q", second.Resume, second.prompt)
			}
			if (len(second.parts) == 2) == test.resumes {
				t.Errorf("the prompt has %d parts", len(second.parts))
			}
		})
	}
}

func TestACLIThatGivesUpOnACallIsToldItsResult(t *testing.T) {
	for name, giveUp := range map[string]func(*worker, *turn, context.CancelFunc){
		"it hangs up": func(_ *worker, _ *turn, hangUp context.CancelFunc) { hangUp() },
		"it cancels": func(w *worker, cli *turn, _ context.CancelFunc) {
			post(w.Context(), cli.Tools, `"method":"notifications/cancelled","params":{"requestId":1}`)
		},
		"it calls again": func(w *worker, _ *turn, _ context.CancelFunc) {
			w.Seat.current().mailbox.called(&toolCall{name: "Bash", arguments: "{}", at: time.Now().Add(time.Minute)})
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorker(t)
			first := w.prompted()
			ctx, hangUp := context.WithCancel(t.Context())
			defer hangUp()
			first.call(ctx, "Bash", "{}")
			w.reply()
			giveUp(w, first, hangUp)
			select {
			case <-first.ctx.Done():
			case <-time.After(time.Minute):
				t.Fatal("the CLI goes on")
			}
			w.result("ran once")
			wantAll(t, w.prompted().prompt, "ran once")
		})
	}
}

func TestWhatIsNoAnswerIsAnError(t *testing.T) {
	for _, test := range []struct {
		name    string
		prepare func(*worker)
		act     func(*turn)
		kind    fault.Kind
		want    string
	}{
		{name: "silence", prepare: func(w *worker) { w.Program.Timeout = 200 * time.Millisecond }, kind: fault.Unreachable, want: "silent"},
		{name: "it never had the tools", prepare: func(w *worker) { w.noConnect = true }, act: func(cli *turn) { cli.say("I cannot.") },
			kind: fault.Rejected, want: "did not connect"},
		{name: "an exit before any work", kind: fault.Rejected, want: "in a terminal",
			act: func(cli *turn) { cli.ended <- &ExitError{fault.New(fault.Unreachable, "exit code 2")} }},
		{name: "an exit at work", kind: fault.Unreachable, want: "exit code 2", act: func(cli *turn) {
			cli.Events.Text("Half")
			cli.ended <- &ExitError{fault.New(fault.Unreachable, "exit code 2")}
		}},
		{name: "calls of no tool, which are no steps", kind: fault.Rejected, want: "Missing", act: func(cli *turn) {
			for range maxRefusals {
				<-cli.call(cli.ctx, "Missing", "{}")
			}
		}},
	} {
		t.Run(test.name, func(t *testing.T) {
			w := newWorker(t)
			if test.prepare != nil {
				test.prepare(w)
			}
			if test.act == nil {
				w.ask()
			} else {
				test.act(w.prompted())
			}
			failed := w.failure()
			wantAll(t, failed.Message, test.want)
			if failed.Kind != test.kind || w.Seat.Taken() {
				t.Errorf("the kind is %v, and the seat is taken: %v", failed.Kind, w.Seat.Taken())
			}
		})
	}
}

func TestMeter(t *testing.T) {
	// Each step has the input that the CLI has counted by then. The last is the answer, and an estimate is 100.
	for name, test := range map[string]struct{ counted, want []int64 }{
		"a count at the end of the turn": {counted: []int64{0, 0, 450}, want: []int64{100, 100, 250}},
		"a count for each message":       {counted: []int64{120, 120, 250}, want: []int64{120, 0, 130}},
		"no count":                       {counted: []int64{0, 0}, want: []int64{100, 100}},
	} {
		t.Run(name, func(t *testing.T) {
			var m meter
			var got []int64
			var before int64
			for i, counted := range test.counted {
				got = append(got, m.charge(wire.Tokens{Input: counted}, counted > before, i < len(test.counted)-1, wire.Tokens{Input: 100}).Input)
				before = counted
			}
			if !slices.Equal(got, test.want) {
				t.Errorf("got %v, want %v", got, test.want)
			}
		})
	}
}

func TestAStoredBookmarkStaysReadable(t *testing.T) {
	h := history{last: 1, exchanges: []wire.Exchange{
		{User: []llms.ContentPart{llms.TextPart("task")}, Text: "task"},
		{Native: wire.Native{JSON: json.RawMessage(`{"session":"s1","owner":"ada","place":"8761fbbd04b984fa"}`)}},
	}}
	if got := h.session("ada"); got != "s1" {
		t.Errorf("the session is %q at the place %s", got, h.place())
	}
}

// BenchmarkToolCall measures the way of a call from the CLI to the loop, and of its result back.
func BenchmarkToolCall(b *testing.B) {
	w := newWorker(b)
	cli := w.prompted()
	for b.Loop() {
		response := cli.call(b.Context(), "Read", "{}")
		w.reply()
		w.result("alpha")
		w.ask()
		<-response
	}
}
