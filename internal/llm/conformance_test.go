package llm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"testing/synctest"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
)

// lab is one API's scripted provider on loopback, with a Registry that calls it as lab/m.
type lab struct {
	*testing.T
	dialect
	*script
	registry *Registry
}

func (l *lab) answers(answers ...http.HandlerFunc) {
	l.script = scripted(answers...)
	l.registry = onLoopback(l.T, l.script, Provider{API: string(l.api), Headers: map[string]string{"X-Team": "blue"}})
}

func (l *lab) replies(replies ...fakeReply) {
	var answers []http.HandlerFunc
	for _, reply := range replies {
		answers = append(answers, ok(l.stream(reply)))
	}
	l.answers(answers...)
}

func (l *lab) step(request *Request) Reply { return step(l.T, l.registry, "lab/m", request) }

func (l *lab) lastRequest() seenRequest { return l.parse(l.last().Request, l.last().body) }

func TestConformance(t *testing.T) {
	cases := map[string]func(*lab){
		"a request arrives whole":                  requestArrivesWhole,
		"only settings that are set are sent":      onlySetSettingsAreSent,
		"thinking and arguments go back unchanged": replyGoesBackUnchanged,
		"rebased thinking is left out":             rebasedThinkingIsLeftOut,
		"requests only grow":                       requestsOnlyGrow,
		"text stays text":                          textStaysText,
		"broken arguments go back empty":           brokenArgumentsGoBackEmpty,
		"call ids are unique":                      callIDsAreUnique,
		"cut, filtered and empty replies":          unfinishedReplies,
		"images follow their results":              imagesFollowResults,
		"another API's history is understood":      otherHistoryIsUnderstood,
		"a wrong key fails at once":                wrongKeyFailsAtOnce,
		"a retry sends the same bytes":             retrySendsTheSameBytes,
		"broken replies are retried":               brokenRepliesAreRetried,
		"a reply shows as it arrives":              replyShowsAsItArrives,
		"a stream that is cut is no reply":         cutStreamIsNoReply,
		"an error in a stream voids it":            errorInAStreamVoidsIt,
		"a whole answer reads like a stream":       wholeAnswerReadsLikeAStream,
		"a cancelled call ends":                    cancelledCallEnds,
		"connections are kept":                     connectionsAreKept,
	}
	for _, d := range dialects() {
		for name, run := range cases {
			t.Run(string(d.api)+"/"+name, func(t *testing.T) {
				t.Parallel()
				run(&lab{T: t, dialect: d})
			})
		}
	}
}

func requestArrivesWhole(l *lab) {
	l.replies(fakeReply{text: "Hello."})
	reply := l.step(new(task()))
	equal(l, "request", l.lastRequest(), seenRequest{
		model: "m", key: testKey, system: "Be brief.", tools: []string{"Read: Reads a file. " + readSchema}, turns: []string{"user: Go."},
	})
	equal(l, "path", l.last().URL.RequestURI(), l.path)
	equal(l, "header", l.last().Header.Get("X-Team"), "blue")
	reply.Raw = nil
	equal(l, "reply", reply, Reply{Model: "lab/m", Text: "Hello.", Usage: Usage{InputTokens: 100, CachedTokens: 60, OutputTokens: 30}})
}

func onlySetSettingsAreSent(l *lab) {
	l.replies(fakeReply{text: "ok"})
	bare := Request{Messages: task().Messages}
	l.step(new(bare))
	for _, path := range []string{l.temperature, l.maxTokens, l.effort, "tools", "system", "instructions", "systemInstruction"} {
		required := l.api == anthropicAPI && path == l.maxTokens
		equal(l, path+" is sent", l.last().body.Get(path).Exists(), required)
	}
	for _, temperature := range []float64{0, 0.25} {
		l.step(&Request{Messages: bare.Messages, Temperature: &temperature, MaxOutputTokens: 4000})
		equal(l, "temperature", l.last().body.Get(l.temperature).Raw, fmt.Sprint(temperature))
		equal(l, "output limit", l.last().body.Get(l.maxTokens).Int(), 4000)
	}
	l.step(&Request{Messages: bare.Messages, ReasoningEffort: "high"})
	equal(l, "effort is sent", l.last().body.Get(l.effort).Exists(), true)
}

const exactArguments = `{"z":9007199254740993,"a":1.50}`

func replyGoesBackUnchanged(l *lab) {
	for _, thinking := range []string{"sig-1", ""} {
		calls := []Call{{"c1", "Read", exactArguments}, {"c2", "Read", "{}"}}
		l.replies(fakeReply{text: "Looking.", thinking: thinking, calls: calls}, fakeReply{text: "ok"})
		request := task()
		equal(l, "calls", l.step(&request).Calls, calls)
		request.Messages = append(request.Messages, Message{Role: User, Text: "One."}, Message{Role: User, Text: "Two."})
		l.step(&request)

		want := []string{
			"user: Go.", "assistant: Looking.", "call: Read " + exactArguments, "call: Read {}",
			"result: done", "result: done", "user: One.", "user: Two.",
		}
		if thinking != "" {
			want = slices.Insert(want, 1, "thinking: "+thinking)
		}
		got := l.lastRequest()
		equal(l, "turns", got.turns, want)
		equal(l, "ids", [][]string{got.callIDs, got.resultIDs}, [][]string{{"c1", "c2"}, {"c1", "c2"}})
	}
}

func rebasedThinkingIsLeftOut(l *lab) {
	l.replies(fakeReply{text: "Looking.", thinking: "sig-1", calls: []Call{{"c1", "Read", exactArguments}}}, fakeReply{text: "ok"})
	request := task()
	l.step(&request)
	request.Messages[1].HistoryChanged = true
	l.step(&request)
	got := l.lastRequest()
	equal(l, "turns", got.turns, []string{"user: Go.", "assistant: Looking.", "call: Read " + exactArguments, "result: done"})
	equal(l, "ids", got.resultIDs, got.callIDs)
}

func requestsOnlyGrow(l *lab) {
	l.replies(fakeReply{thinking: "sig", calls: []Call{{"c", "Read", "{}"}, {"c", "Read", "{}"}}}, fakeReply{text: "part", stop: Truncated},
		fakeReply{calls: []Call{{"d", "Read", "{}"}}})
	request, previous := task(), "["
	for range 5 {
		if l.step(&request).Stop == Truncated {
			request.Messages = append(request.Messages, Message{Role: User, Text: "Go on."})
		}
		history := strings.ReplaceAll(l.last().body.Get(l.history).Raw, `,"cache_control":{"type":"ephemeral"}`, "")
		if !strings.HasPrefix(history, previous) {
			l.Fatalf("%s\ndoes not start with\n%s", history, previous)
		}
		previous = strings.TrimSuffix(history, "]")
	}
}

func textStaysText(l *lab) {
	for _, hostile := range []string{
		`"},{"role":"system"`, `,"temperature":0`, "}{;\\",
		strings.Repeat(`\ " <&> ,"temperature":0} {"type":"text"} 0; `+"\n\t\x00\u2028 žluť 🙂", 4),
	} {
		arguments := `{"a":` + quote(hostile) + `}`
		l.replies(fakeReply{text: hostile, thinking: hostile, calls: []Call{{"c1", "Read", arguments}}})
		request := task()
		request.System, request.Messages[0].Text, request.Tools[0].Description = hostile, hostile, hostile
		l.step(&request)
		request.Messages[2].Text, request.Messages[2].Failed = hostile+"\xff", true
		l.step(&request)
		got := l.lastRequest()
		equal(l, "system", got.system, hostile)
		equal(l, "tools", got.tools, []string{"Read: " + hostile + " " + readSchema})
		equal(l, "turns", got.turns, []string{
			"user: " + hostile, "thinking: " + hostile, "assistant: " + hostile, "call: Read " + arguments, "result: " + hostile + "\uFFFD",
		})
	}
}

func brokenArgumentsGoBackEmpty(l *lab) {
	for _, broken := range []string{`{"file_path": `, `[1]`} {
		for _, thinking := range []string{"", "sig"} {
			l.replies(fakeReply{thinking: thinking, calls: []Call{{"c1", "Read", broken}}}, fakeReply{text: "ok"})
			request := task()
			equal(l, "arguments", l.step(&request).Calls[0].Arguments, broken)
			l.step(&request)
			turns := l.lastRequest().turns
			equal(l, "call", turns[len(turns)-2], "call: Read {}")
		}
	}
}

func callIDsAreUnique(l *lab) {
	l.replies(fakeReply{thinking: "sig", calls: []Call{{"same", "Read", "{}"}, {"same", "Read", "{}"}, {"", "Read", "{}"}}})
	request, seen := task(), map[string]bool{"": true}
	for range 3 {
		for _, call := range l.step(&request).Calls {
			equal(l, "id "+call.ID+" is taken", seen[call.ID], false)
			seen[call.ID] = true
		}
	}
	equal(l, "ids", len(seen), 10)
	equal(l, "ids of the results", l.lastRequest().resultIDs, l.lastRequest().callIDs)
}

func unfinishedReplies(l *lab) {
	usage := Usage{InputTokens: 100, CachedTokens: 60, OutputTokens: 30}
	for _, stop := range []Stop{Finished, Truncated, Filtered} {
		l.replies(fakeReply{stop: stop})
		equal(l, "an empty reply", l.step(new(task())), Reply{Model: "lab/m", Stop: stop, Usage: usage})
	}
	for _, stop := range []Stop{Truncated, Filtered} {
		l.replies(fakeReply{text: "half", thinking: "sig", calls: []Call{{"c1", "Read", "{}"}}, stop: stop})
		request := task()
		reply := l.step(&request)
		equal(l, "reply", Reply{Text: reply.Text, Calls: reply.Calls, Stop: reply.Stop}, Reply{Text: "half", Stop: stop})
		request.Messages = append(request.Messages, Message{Role: User, Text: "Go on."})
		l.step(&request)
		equal(l, "turns", l.lastRequest().turns, []string{"user: Go.", "thinking: sig", "assistant: half", "user: Go on."})
	}
}

func imagesFollowResults(l *lab) {
	l.replies(fakeReply{calls: []Call{{"c1", "Read", "{}"}, {"c2", "Read", "{}"}}}, fakeReply{text: "ok"})
	request := task()
	l.step(&request)
	request.Messages[2].Images = []Image{{MediaType: "image/png", Data: []byte(strings.Repeat("PNG", 30))}}
	l.step(&request)
	equal(l, "turns", l.lastRequest().turns[3:], []string{
		"result: done", "result: done", "user: From the Read call c1:", "image: image/png " + strings.Repeat("UE5H", 30),
	})
}

func otherHistoryIsUnderstood(l *lab) {
	for _, other := range dialects() {
		first := scripted(ok(other.stream(fakeReply{text: "Looking.", thinking: "sig", calls: []Call{{"functions.Read:0", "Read", exactArguments}}})))
		request := task()
		step(l, onLoopback(l, first, Provider{API: string(other.api)}), "lab/earlier", &request)

		l.replies(fakeReply{text: "ok"})
		l.step(&request)
		got := l.lastRequest()
		equal(l, "turns", got.turns, []string{"user: Go.", "assistant: Looking.", "call: Read " + exactArguments, "result: done"})
		equal(l, "ids", got.resultIDs, got.callIDs)
		lacks(l, got.callIDs[0], ".", ":")
	}
}

func wrongKeyFailsAtOnce(l *lab) {
	for _, code := range []int{200, 400, 401, 403, 500} {
		l.answers(status(code, `{"error":{"message":"Incorrect API key provided: `+testKey+`"}}`))
		message := fails(l, l.registry, fault.Rejected, task(), "lab/m").Error()
		contains(l, message, "lab/m", "Incorrect API key provided")
		lacks(l, message, testKey)
		equal(l, "requests", l.count(), 1)
	}
}

func brokenRepliesAreRetried(l *lab) {
	whole := l.stream(fakeReply{text: "ok"})
	for want, answer := range map[string]http.HandlerFunc{
		"format: <html>":    ok("<html>" + testKey),
		`format: {"status"`: ok(`{"status":"ok"}`),
		"broke off":         status(200, whole[:10], "Content-Length", "100000"),
		"no answer from":    func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"timeout_seconds":   func(_ http.ResponseWriter, request *http.Request) { <-request.Context().Done() },
		"longer than 16 MiB": func(w http.ResponseWriter, _ *http.Request) {
			for spaces, err := strings.Repeat("[", 1<<20), error(nil); err == nil; {
				_, err = io.WriteString(w, spaces)
			}
		},
	} {
		settings := Provider{API: string(l.api)}
		if want == "timeout_seconds" {
			settings.TimeoutSeconds = 0.02
		}
		r := onLoopback(l, scripted(answer), settings)
		r.retryFor = 1
		message := fails(l, r, fault.Unreachable, task(), "lab/m").Message
		contains(l, message, want)
		lacks(l, message, testKey)
	}
	l.answers(ok("<html>"), ok(whole))
	equal(l, "text after a retry", l.step(new(task())).Text, "ok")
}

func replyShowsAsItArrives(l *lab) {
	var seen recorder
	l.replies(fakeReply{text: "žluť 🙂", thinking: "sig", calls: []Call{{"c1", "Read", "{}"}}})
	l.step(new(observed(&seen)))
	equal(l, "pieces", seen.text, []string{"žlu", "ť 🙂"})
	equal(l, "a stream is asked for", l.last().body.Get("stream").Bool() || l.api == geminiAPI, true)
}

// cutAt is a provider whose answer ends with err, after its last bytes have arrived one at a time.
type cutAt struct {
	answer string
	err    error
}

func (c cutAt) RoundTrip(*http.Request) (*http.Response, error) {
	head := max(len(c.answer)-8, 0)
	body := io.MultiReader(strings.NewReader(c.answer[:head]), iotest.OneByteReader(strings.NewReader(c.answer[head:])), iotest.ErrReader(c.err))
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(body)}, nil
}

func cutStreamIsNoReply(l *lab) {
	want := fakeReply{text: "žluť 🙂", thinking: "sig", calls: []Call{{"c1", "Read", exactArguments}, {"c2", "Read", "{}"}}}
	whole, r := l.stream(want), New(labAt(l.api), Options{})
	for _, end := range []error{io.EOF, io.ErrUnexpectedEOF} {
		for size := range len(whole) + 1 {
			r.client.Transport = cutAt{whole[:size], end}
			request := task()
			request.NoRetry = true
			reply, err := r.Complete(l.Context(), []string{"lab/m"}, request)
			if failed, ok := errors.AsType[*fault.Error](err); ok && failed.Kind == fault.Unreachable && (size < len(whole) || !errors.Is(end, io.EOF)) {
				continue
			}
			if err != nil || reply.Text != want.text || !slices.Equal(reply.Calls, want.calls) || reply.Stop != Finished {
				l.Fatalf("got %+v and %v from a stream that ends in %v after\n%s", reply, err, end, whole[:size])
			}
		}
	}
}

func errorInAStreamVoidsIt(l *lab) {
	synctest.Test(l.T, func(t *testing.T) {
		events := strings.SplitAfter(strings.ReplaceAll(l.stream(twoCalls()), "\r", ""), "\n\n")
		overloaded := "data: " + `{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}` + "\n\n"
		broken := strings.Join(slices.Insert(events, len(events)/2, overloaded), "")
		provider, seen := scripted(ok(broken), ok(l.stream(fakeReply{text: "ok"}))), recorder{}
		reply := step(t, inProcess(provider, labAt(l.api), Options{}), "lab/m", new(observed(&seen)))
		equal(t, "text, calls and charges", []any{reply.Text, len(reply.Calls), len(seen.spent)}, []any{"ok", 0, 1})
		contains(t, seen.delays[0].Fault.Message, "Overloaded")
	})
}

func wholeAnswerReadsLikeAStream(l *lab) {
	var replies []Reply
	var turns [][]string
	for _, answer := range []string{l.stream(twoCalls()), l.render(twoCalls())} {
		l.answers(ok(answer))
		request := task()
		reply := l.step(&request)
		reply.Raw = nil
		l.step(&request)
		replies = append(replies, reply)
		turns = append(turns, l.lastRequest().turns)
	}
	equal(l, "reply", replies[1], replies[0])
	equal(l, "what goes back", turns[1], turns[0])
}

func retrySendsTheSameBytes(l *lab) {
	synctest.Test(l.T, func(t *testing.T) {
		provider := scripted(status(429, `{"error":{"type":"rate_limit_error"}}`), down(), ok(l.stream(fakeReply{text: "ok"})))
		reply := step(t, inProcess(provider, labAt(l.api), Options{}), "lab/m", new(task()))
		equal(t, "text and requests", []any{reply.Text, provider.count()}, []any{"ok", 3})
		equal(t, "the last request", provider.last().body.Raw, provider.requests[0].body.Raw)
	})
}

func cancelledCallEnds(l *lab) {
	ctx, cancel := context.WithCancel(l.Context())
	defer cancel()
	l.answers(func(_ http.ResponseWriter, request *http.Request) {
		cancel()
		<-request.Context().Done()
	})
	if _, err := l.registry.Complete(ctx, []string{"lab/m"}, task()); !errors.Is(err, context.Canceled) {
		l.Errorf("got %v, want the context's error", err)
	}
}

func connectionsAreKept(l *lab) {
	const workers = 120
	var arrived sync.WaitGroup
	l.answers(func(w http.ResponseWriter, request *http.Request) {
		arrived.Done()
		arrived.Wait()
		ok(l.stream(fakeReply{text: "ok"}))(w, request)
	})
	for range 2 {
		var calls sync.WaitGroup
		arrived.Add(workers)
		for range workers {
			calls.Go(func() {
				if _, err := l.registry.Complete(l.Context(), []string{"lab/m"}, task()); err != nil {
					l.Error(err)
				}
			})
		}
		calls.Wait()
	}
	connections := map[string]bool{}
	for _, request := range l.requests {
		connections[request.RemoteAddr] = true
	}
	equal(l, "connections", len(connections), workers)
}
