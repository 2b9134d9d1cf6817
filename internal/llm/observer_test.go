package llm

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
)

// recorder is an Observer that keeps what it is told.
type recorder struct {
	text, thinking []string
	spent          []Usage
	delays         []Delay
	refusal        error // what BrokeOff returns
}

func (r *recorder) Text(piece string)     { r.text = append(r.text, piece) }
func (r *recorder) Thinking(piece string) { r.thinking = append(r.thinking, piece) }

func (r *recorder) BrokeOff(_ context.Context, _ string, spent Usage) error {
	r.spent = append(r.spent, spent)
	return r.refusal
}

func (r *recorder) Wait(_ context.Context, why Delay, wait func() error) error {
	r.delays = append(r.delays, why)
	return wait()
}

func observed(r *recorder) Request {
	request := task()
	request.Observer = r
	return request
}

// trickle is a provider that sends each of its pieces after a pause, and is then silent.
type trickle struct {
	pause  time.Duration
	pieces []string
}

func (p trickle) RoundTrip(request *http.Request) (*http.Response, error) {
	body, writer := io.Pipe()
	ctx := request.Context()
	context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })
	go func() {
		for _, piece := range p.pieces {
			if sleep(ctx, p.pause) == nil {
				_, _ = io.WriteString(writer, piece)
			}
		}
	}()
	return &http.Response{StatusCode: http.StatusOK, Body: body}, nil
}

func TestTheTimeoutBoundsSilence(t *testing.T) {
	const timeout = 10 * time.Second
	whole := strings.SplitAfter(streamChat(fakeReply{text: "ok", calls: []Call{{"c", "Read", "{}"}}}), "\n\n")
	keepAlives := strings.SplitAfter(strings.Repeat(": waiting\n\n", 100), "\n\n")
	for name, test := range map[string]struct {
		pieces      []string
		failsWithin time.Duration // 0 if it is answered
	}{
		"a long reply":                       {pieces: whole},
		"keep-alives while the model thinks": {pieces: append(keepAlives[:4:4], whole...)},
		"silence midway":                     {pieces: whole[:3], failsWithin: 4 * timeout},
		"nothing but keep-alives":            {pieces: keepAlives, failsWithin: 6 * timeout},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := New(Config{Providers: map[string]Provider{"lab": {BaseURL: "https://lab.test", TimeoutSeconds: timeout.Seconds()}}}, Options{})
				r.client.Transport = trickle{timeout - time.Second, test.pieces}
				request, start := task(), time.Now()
				request.NoRetry = true
				if test.failsWithin == 0 {
					equal(t, "text", step(t, r, "lab/m", &request).Text, "ok")
					return
				}
				contains(t, fails(t, r, fault.Unreachable, request, "lab/m").Message, "timeout_seconds")
				if took := time.Since(start); took > test.failsWithin {
					t.Errorf("it failed after %s", took)
				}
			})
		})
	}
}

func TestWhatACallThatBreaksOffCosts(t *testing.T) {
	whole := streamChat(fakeReply{text: strings.Repeat("word", 100)})
	half := ok(strings.Join(strings.SplitAfter(whole, "\n\n")[:3], ""))
	config := labAt(chatAPI)
	config.Models = map[string]ModelInfo{"lab/m": {InputUSDPerMTok: new(0.0), OutputUSDPerMTok: new(1e6)}}
	estimate := uncounted(50)
	estimate.CostUSD = new(50.0)

	t.Run("an estimate, but nothing for a refusal", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			var seen recorder
			step(t, inProcess(scripted(down(), half, ok(whole)), config, Options{}), "lab/m", new(observed(&seen)))
			equal(t, "spent", seen.spent, []Usage{estimate})
		})
	})
	t.Run("a spent budget ends the retries", func(t *testing.T) {
		provider, seen := scripted(half), recorder{refusal: errors.New("spent")}
		_, err := inProcess(provider, config, Options{}).Complete(t.Context(), []string{"lab/m"}, observed(&seen))
		equal(t, "error and requests", []any{err, provider.count()}, []any{seen.refusal, 1})
	})
	t.Run("also when it is cancelled", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			r, seen := New(config, Options{}), recorder{}
			r.client.Transport = trickle{time.Second, strings.SplitAfter(whole, "\n\n")[:3]}
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			_, err := r.Complete(ctx, []string{"lab/m"}, observed(&seen))
			equal(t, "error and spent", []any{err, seen.spent}, []any{context.DeadlineExceeded, []Usage{estimate}})
		})
	})
}

func TestThinkingInTagsIsNotText(t *testing.T) {
	var seen recorder
	provider := scripted(ok(streamChat(fakeReply{text: "<think>Perhaps five? Count again.</think>Six."})))
	r, request := inProcess(provider, labAt(chatAPI), Options{}), observed(&seen)
	equal(t, "text", step(t, r, "lab/m", &request).Text, "Six.")
	equal(t, "live text", strings.Join(seen.text, ""), "Six.")
	contains(t, strings.Join(seen.thinking, ""), "Count again.")
	step(t, r, "lab/m", &request)
	contains(t, provider.last().body.Get("messages.2.content").Str, "<think>Perhaps five?")
}

func TestWorkersBackOffTogether(t *testing.T) {
	for name, settings := range map[string]Provider{"later ones": {}, "those in line": {MaxConcurrent: 1}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				provider := scripted(func(w http.ResponseWriter, request *http.Request) {
					time.Sleep(time.Duration(settings.MaxConcurrent) * time.Minute)
					status(429, "slow down", "Retry-After", "50")(w, request)
				}, fine())
				settings.BaseURL = "https://lab.test"
				r := inProcess(provider, Config{Providers: map[string]Provider{"lab": settings}}, Options{})
				seen := make([]recorder, 5)
				var workers sync.WaitGroup
				for i := range seen {
					workers.Go(func() { step(t, r, "lab/m", new(observed(&seen[i]))) })
					synctest.Wait()
				}
				workers.Wait()
				equal(t, "requests", provider.count(), len(seen)+1)
				for i, request := range provider.requests[1:] {
					if waited := request.at.Sub(provider.requests[0].at); waited < 50*time.Second {
						t.Errorf("a request came after %s", waited)
					}
					delay := seen[i].delays[len(seen[i].delays)-1]
					equal(t, "the fault that it shows", delay.Fault.Status, 429)
				}
			})
		})
	}
}

func TestAHoldBindsOnlyItsModel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first, spare := scripted(status(429, "", "Retry-After", "500"), fine()), scripted(ok(streamAnthropic(fakeReply{text: "ok"})))
		r, start := withFallback(first, spare, 60), time.Now()
		for range 2 {
			reply, err := r.Complete(t.Context(), []string{"lab/m", "spare/s"}, task())
			equal(t, "who answers", []any{reply.Model, err}, []any{"spare/s", nil})
		}
		equal(t, "requests to the model on hold", first.count(), 1)
		step(t, r, "lab/other", new(task()))
		equal(t, "time", time.Since(start), 0)
	})
}
