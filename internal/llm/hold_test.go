package llm

import (
	"context"
	"io"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
)

func limitFor(seconds string) http.HandlerFunc {
	return status(429, `{"error":{"type":"usage_limit_reached","resets_in_seconds":`+seconds+`}}`)
}

func taskOf(owner string) Request {
	request := task()
	request.Session = &Session{Owner: owner}
	return request
}

func TestALimitWithAFallback(t *testing.T) {
	for name, test := range map[string]struct {
		first, spare http.HandlerFunc
		kind         fault.Kind
		wait         time.Duration
	}{
		"the first reset counts":          {limitFor("7200"), limitFor("3600"), fault.Limit, time.Hour},
		"a known reset beats an unknown":  {limitFor("null"), limitFor("3600"), fault.Limit, time.Hour},
		"no reset is known":               {limitFor("null"), limitFor("null"), fault.Limit, 0},
		"the fallback has no credit":      {limitFor("3600"), status(402, ""), fault.Limit, time.Hour},
		"no credit, and no reset in view": {limitFor("null"), status(402, ""), fault.Quota, 0},
		"the fallback may soon be back":   {limitFor("7200"), down(), fault.Unreachable, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				first := scripted(test.first)
				failed := fails(t, withFallback(first, scripted(test.spare), 20), test.kind, task(), "lab/m", "spare/s")
				if test.kind == fault.Limit {
					equal(t, "the wait", failed.RetryAfter.Truncate(time.Second), test.wait)
				}
				equal(t, "requests to the first", first.count(), 1)
			})
		})
	}
}

func TestAFallbackTakesOverFromALimitAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := withFallback(scripted(limitFor("300")), scripted(ok(streamAnthropic(fakeReply{text: "ok"}))), 600)
		start := time.Now()
		reply, err := r.Complete(t.Context(), []string{"lab/m", "spare/s"}, task())
		equal(t, "error", err, nil)
		equal(t, "model", reply.Model, "spare/s")
		equal(t, "time", time.Since(start), 0)
	})
}

func TestAHoldBindsAllButAWorkerThatIsResumedByHand(t *testing.T) {
	for name, test := range map[string]struct {
		answer http.HandlerFunc
		kind   fault.Kind
	}{
		"a limit":   {limitFor("3600"), fault.Limit},
		"an outage": {status(503, "", "Retry-After", "3600"), fault.Unreachable},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				provider := scripted(test.answer, fine())
				r := inProcess(provider, labAt(chatAPI), Options{})
				_ = fails(t, r, test.kind, taskOf("a"), "lab/m")
				_ = fails(t, r, test.kind, taskOf("b"), "lab/m")
				eachMinute := taskOf("a")
				eachMinute.NoRetry = true
				_ = fails(t, r, test.kind, eachMinute, "lab/m")
				equal(t, "requests", provider.count(), 1)
				for _, owner := range []string{"b", "c"} {
					_, err := r.Complete(t.Context(), []string{"lab/m"}, taskOf(owner))
					equal(t, "the error of "+owner, err, nil)
				}
			})
		})
	}
}

func TestOneModelsResetLeavesAnothersHold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first, models := scripted(limitFor("7200")), []string{"lab/m", "spare/s"}
		r := withFallback(first, scripted(limitFor("3600"), ok(streamAnthropic(fakeReply{text: "ok"}))), 20)
		time.Sleep(fails(t, r, fault.Limit, taskOf("a"), models...).RetryAfter)
		_, err := r.Complete(t.Context(), models, taskOf("a"))
		equal(t, "error", err, nil)
		equal(t, "requests to the first", first.count(), 1)
	})
}

func TestALimitThatIsAlwaysAboutToResetIsAskedOnceAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := inProcess(scripted(limitFor("1")), Config{Providers: labAt(chatAPI).Providers, RetrySeconds: 0.001}, Options{})
		var wait time.Duration
		for range 15 {
			time.Sleep(wait)
			wait = fails(t, r, fault.Limit, taskOf("a"), "lab/m").RetryAfter
		}
		equal(t, "the last wait", wait, time.Minute)
	})
}

type chargeCounter struct {
	noObserver
	charges int
}

func (c *chargeCounter) BrokeOff(context.Context, string, Usage) error {
	c.charges++
	return nil
}

func TestALimitInsideAStreamCostsNothing(t *testing.T) {
	provider := scripted(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, `data: {"type":"response.created","response":{}}`+"\n\n"+
			`data: {"type":"response.failed","response":{"status":"failed","error":{"code":"usage_limit_reached"}}}`+"\n\n")
	})
	counter := &chargeCounter{}
	request := task()
	request.Observer = counter
	_ = fails(t, inProcess(provider, labAt(responsesAPI), Options{}), fault.Limit, request, "lab/m")
	equal(t, "charges", counter.charges, 0)
}
