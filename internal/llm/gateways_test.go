package llm

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
)

// endingIn returns a streamed reply with a text, and a stop reason in a server's own words.
func endingIn(a api, reason string) string {
	if a == anthropicAPI {
		return strings.Replace(streamAnthropic(fakeReply{text: "first"}), `"end_turn"`, quote(reason), 1)
	}
	return strings.Replace(streamChat(fakeReply{text: "first"}), `"stop"`, quote(reason), 1)
}

func TestWhatOddAnswersGive(t *testing.T) {
	const whole = `{"choices":[{"message":{"content":"first"},"finish_reason":"stop"}],"error":{"message":"","type":"","code":null}}`
	messages, _, _ := strings.Cut(endingIn(anthropicAPI, "end_turn"), "event: message_stop")
	for name, test := range map[string]struct {
		api          api
		answer, want string // "second" is the text of the next attempt
	}{
		"blank data":                   {chatAPI, "data:  \n\n" + endingIn(chatAPI, "stop"), "first"},
		"a comment as data":            {chatAPI, "data: : ping\n\n" + endingIn(chatAPI, "stop"), "first"},
		"an error that says nothing":   {chatAPI, whole, "first"},
		"an error with code 0":         {chatAPI, strings.Replace(whole, "null", "0", 1), "first"},
		"[DONE] for message_stop":      {anthropicAPI, messages + "data: [DONE]\n\n", "first"},
		"a reason of the server's own": {chatAPI, endingIn(chatAPI, "eos_token"), "first"},
		"cancelled":                    {chatAPI, endingIn(chatAPI, "cancelled"), "second"},
		"timed out":                    {chatAPI, endingIn(chatAPI, "TIMEOUT"), "second"},
		"an error as stop_reason":      {anthropicAPI, endingIn(anthropicAPI, "error"), "second"},
		"Gemini's malformed call":      {chatAPI, endingIn(chatAPI, "function_call_filter: MALFORMED_FUNCTION_CALL"), ""},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				second := strings.NewReplacer(`"fi"`, `"sec"`, `"rst"`, `"ond"`).Replace(endingIn(test.api, "stop"))
				r := inProcess(scripted(ok(test.answer), ok(second)), labAt(test.api), Options{})
				reply := step(t, r, "lab/m", new(task()))
				equal(t, "text", reply.Text, test.want)
				equal(t, "stop", reply.Stop, Finished)
			})
		})
	}
}

func TestTextBeforeALostCallIsNoAnswerTheFirstTime(t *testing.T) {
	const whole = `{"choices":[{"message":{"content":"first"},"finish_reason":"tool_calls"}]}`
	for name, test := range map[string]struct {
		provider Provider
		answer   string
	}{
		"chat":            {Provider{}, endingIn(chatAPI, "tool_calls")},
		"anthropic":       {Provider{API: string(anthropicAPI)}, endingIn(anthropicAPI, "tool_use")},
		"a stock adapter": {Provider{Stream: new(false)}, whole},
	} {
		t.Run(name, func(t *testing.T) {
			r, request := onLoopback(t, scripted(ok(test.answer)), test.provider), task()
			for _, want := range []string{"", "first"} {
				reply, err := r.Complete(t.Context(), []string{"lab/m"}, request)
				equal(t, "error", err, nil)
				equal(t, "text", reply.Text, want)
			}
		})
	}
}

func TestAStockAdaptersFailedReplyIsNoAnswer(t *testing.T) {
	request := task()
	request.NoRetry = true
	answer := ok(`{"type":"message","content":[{"type":"text","text":"Half"}],"stop_reason":"error"}`)
	r := onLoopback(t, scripted(answer), Provider{API: string(anthropicAPI), Stream: new(false)})
	contains(t, fails(t, r, fault.Unreachable, request, "lab/m").Message, "gave up")
}

func TestTextBeforeALostCallIsKeptIfNoOtherIsAskedFor(t *testing.T) {
	request := task()
	request.Last = true
	reply, err := onLoopback(t, scripted(ok(endingIn(chatAPI, "tool_calls"))), Provider{}).Complete(t.Context(), []string{"lab/m"}, request)
	equal(t, "error", err, nil)
	equal(t, "text", reply.Text, "first")
}

func TestAProxysPlainWordsAreQuoted(t *testing.T) {
	request := task()
	request.NoRetry = true
	r := inProcess(scripted(ok("upstream connect error")), labAt(chatAPI), Options{})
	contains(t, fails(t, r, fault.Unreachable, request, "lab/m").Message, "upstream connect error")
}

func TestALimitInAStreamSaysWhenItResets(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var e events
		e.named("response.failed", `,"response":{"error":{"code":"rate_limit_exceeded","message":"Please try again in 3h2m."}}`)
		r := inProcess(scripted(ok(e.String())), labAt(responsesAPI), Options{})
		equal(t, "the wait", fails(t, r, fault.Limit, task(), "lab/m").RetryAfter.Truncate(time.Minute), 3*time.Hour+2*time.Minute)
	})
}

func TestACharacterThatIsSplitBetweenEventsArrivesWhole(t *testing.T) {
	// Each text is streamed in two halves, which here meet between « and ».
	for name, test := range map[string]struct{ first, second, want string }{
		"a surrogate pair":       {`\ud83d`, `\ude00`, "😀"},
		"in capitals":            {`\uD83D`, `\uDE00`, "😀"},
		"after a backslash":      {`\\\\\ud83d`, `\ude00`, `\\😀`},
		"the spelling of a pair": {`\\ud83d`, `\\ude00`, `\ud83d\ude00`},
		"whole pairs":            {`\ud83d\ude00`, `\ud83e\udd14`, "😀🤔"},
	} {
		for _, d := range dialects() {
			t.Run(name+" on "+string(d.api), func(t *testing.T) {
				written := fakeReply{text: "a«»b"}
				if d.api != geminiAPI { // its calls come whole
					written.calls = []Call{{ID: "c", Name: "Read", Arguments: `{"a":"«»abcd"}`}}
				}
				answer := strings.NewReplacer("«", test.first, "»", test.second).Replace(d.stream(written))
				reply := step(t, inProcess(scripted(ok(answer)), labAt(d.api), Options{}), "lab/m", new(task()))
				equal(t, "text", reply.Text, "a"+test.want+"b")
				for i := range written.calls {
					equal(t, "arguments", reply.Calls[i].Arguments, `{"a":"`+test.want+`abcd"}`)
				}
			})
		}
	}
}
