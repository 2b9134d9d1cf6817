package llm

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
)

func fine() http.HandlerFunc { return ok(streamChat(fakeReply{text: "ok"})) }

func down() http.HandlerFunc { return status(503, `{"error":{"message":"down for now"}}`) }

// withFallback returns a Registry with the providers lab and spare, which speak different APIs.
func withFallback(first, spare *script, retrySeconds float64) *Registry {
	mux := http.NewServeMux()
	mux.Handle("lab.test/", first)
	mux.Handle("spare.test/", spare)
	config := labAt(chatAPI)
	config.Providers["spare"] = Provider{API: "anthropic", BaseURL: "https://spare.test"}
	config.RetrySeconds = retrySeconds
	return inProcess(mux, config, Options{})
}

func TestRetryWaitsAsLongAsAsked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for name, answer := range map[string]http.HandlerFunc{
			"seconds":      status(429, "", "Retry-After", "7"),
			"milliseconds": status(429, "", "Retry-After-Ms", "7000", "Retry-After", "60"),
			"date": func(w http.ResponseWriter, request *http.Request) {
				status(503, "", "Retry-After", time.Now().Add(8*time.Second).UTC().Format(http.TimeFormat))(w, request)
			},
			"Gemini": status(429, `{"error":{"status":"RESOURCE_EXHAUSTED","details":[{"links":[]},{"retryDelay":"7s"}]}}`),
		} {
			provider := scripted(answer, fine())
			step(t, inProcess(provider, labAt(chatAPI), Options{}), "lab/m", new(task()))
			if wait := provider.requests[1].at.Sub(provider.requests[0].at); wait < 7*time.Second || wait > 9*time.Second {
				t.Errorf("%s: waited %s, want a little over 7s", name, wait)
			}
		}
	})
}

func TestBackOffGrowsWithJitterForTenMinutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		provider, start := scripted(down()), time.Now()
		contains(t, fails(t, inProcess(provider, labAt(chatAPI), Options{}), fault.Unreachable, task(), "lab/m").Error(), "HTTP 503: down for now")
		if took := time.Since(start); took < 570*time.Second || took > 600*time.Second {
			t.Errorf("gave up after %s", took)
		}
		waits := map[time.Duration]bool{}
		for i, request := range provider.requests[1:] {
			wait, most := request.at.Sub(provider.requests[i].at), min(400*time.Millisecond<<min(i, 10), 30*time.Second)
			if waits[wait] = true; wait < most/2 || wait > most {
				t.Errorf("wait %d was %s, want between half of %s and all of it", i, wait, most)
			}
		}
		if len(waits) < 15 {
			t.Errorf("only %d different waits", len(waits))
		}
	})
}

func TestAWaitPastTheDeadlineEndsAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		r := inProcess(scripted(status(429, "", "Retry-After", "3600")), labAt(chatAPI), Options{})
		equal(t, "RetryAfter", fails(t, r, fault.Limit, task(), "lab/m").RetryAfter.Truncate(time.Second), time.Hour)
		r = inProcess(scripted(status(503, "", "Retry-After", "3600")), labAt(chatAPI), Options{})
		_ = fails(t, r, fault.Unreachable, task(), "lab/m")
		equal(t, "time", time.Since(start), 0)
	})
}

func TestFallbacks(t *testing.T) {
	models, answer := []string{"lab/m", "groq/not-set-up", "spare/s"}, ok(streamAnthropic(fakeReply{text: "ok"}))
	for name, test := range map[string]struct {
		first, spare *script
		retrySeconds float64
		model        string
		counts       [2]int
	}{
		"after three failures":       {scripted(down()), scripted(answer), 0, "spare/s", [2]int{3, 1}},
		"not after two":              {scripted(down(), down(), fine()), scripted(answer), 0, "lab/m", [2]int{3, 0}},
		"round again":                {scripted(down(), down(), down(), fine()), scripted(down()), 0, "lab/m", [2]int{4, 3}},
		"also when time has run out": {scripted(down()), scripted(answer), 0.001, "spare/s", [2]int{1, 1}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				reply, err := withFallback(test.first, test.spare, test.retrySeconds).Complete(t.Context(), models, task())
				equal(t, "error", err, nil)
				equal(t, "model", reply.Model, test.model)
				equal(t, "requests", [2]int{test.first.count(), test.spare.count()}, test.counts)
			})
		})
	}
}

func TestWhenEveryModelFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := withFallback(scripted(down()), scripted(status(529, "overloaded")), 20)
		contains(t, fails(t, r, fault.Unreachable, task(), "lab/m", "spare/s").Error(), "lab/m: HTTP 503: down for now", "spare/s: HTTP 529: overloaded")

		r = withFallback(scripted(down()), scripted(status(413, "")), 20)
		equal(t, "the model that overflowed", fails(t, r, fault.Overflow, task(), "lab/m", "spare/s").Model, "spare/s")

		for kind, code := range map[fault.Kind]int{fault.Rejected: 401, fault.Quota: 402, fault.Overflow: 413} {
			spare := scripted(fine())
			_ = fails(t, withFallback(scripted(status(code, "")), spare, 0), kind, task(), "lab/m", "spare/s")
			equal(t, "requests to the fallback", spare.count(), 0)
		}
		contains(t, fails(t, r, fault.Rejected, task(), "groq/x", "lab/m").Message, "GROQ_API_KEY")
		contains(t, fails(t, r, fault.Rejected, task()).Message, "no model")
	})
}

func TestCancellingEndsABackOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		start := time.Now()
		_, err := inProcess(scripted(status(429, "", "Retry-After", "100")), labAt(chatAPI), Options{}).Complete(ctx, []string{"lab/m"}, task())
		if !errors.Is(err, context.DeadlineExceeded) || time.Since(start) != time.Second {
			t.Errorf("got %v after %s", err, time.Since(start))
		}
	})
}

func TestMaxConcurrent(t *testing.T) {
	for name, test := range map[string]struct {
		settings Provider
		most     int32
	}{
		"lab":    {Provider{BaseURL: "https://lab.test", MaxConcurrent: 2}, 2},
		"free":   {Provider{BaseURL: "https://lab.test"}, 6},
		"ollama": {Provider{}, 1},
		"Ollama": {Provider{MaxConcurrent: 3}, 3},
	} {
		synctest.Test(t, func(t *testing.T) {
			var busy, most atomic.Int32
			provider := scripted(func(w http.ResponseWriter, request *http.Request) {
				busy.Add(1)
				time.Sleep(time.Minute)
				for now, seen := busy.Load(), most.Load(); now > seen && !most.CompareAndSwap(seen, now); {
					seen = most.Load()
				}
				time.Sleep(time.Second)
				busy.Add(-1)
				fine()(w, request)
			})
			test.settings.TimeoutSeconds = 90 // waiting for a slot does not count
			r := inProcess(provider, Config{Providers: map[string]Provider{name: test.settings}}, Options{})
			var workers sync.WaitGroup
			for range 6 {
				workers.Go(func() {
					_, err := r.Complete(t.Context(), []string{name + "/m"}, task())
					equal(t, "error", err, nil)
				})
			}
			workers.Wait()
			equal(t, name+": calls at once", most.Load(), test.most)
			equal(t, name+": calls", provider.count(), 6)
		})
	}
}

func TestOnceAsksEachModelOneTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first, spare, request := scripted(down()), scripted(down()), task()
		request.NoRetry = true
		_ = fails(t, withFallback(first, spare, 600), fault.Unreachable, request, "lab/m", "spare/m")
		if len(first.requests) != 1 || len(spare.requests) != 1 {
			t.Errorf("they were asked %d and %d times", len(first.requests), len(spare.requests))
		}
	})
}
