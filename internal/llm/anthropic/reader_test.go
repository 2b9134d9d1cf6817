package anthropic

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"testing"

	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire/wiretest"
)

const (
	messageStart  = `{"type":"message_start","message":{"content":[],"stop_reason":null}}`
	messageStop   = `{"type":"message_stop"}`
	textStart     = `{"type":"text","text":""}`
	thinkingStart = `{"type":"thinking","thinking":"","signature":""}`
	callStart     = `{"type":"tool_use","id":"c","name":"Read","input":{}}`
)

func start(index int, block string) string {
	return fmt.Sprintf(`{"type":"content_block_start","index":%d,"content_block":%s}`, index, block)
}

func add(index int, member, piece string) string {
	return fmt.Sprintf(`{"type":"content_block_delta","index":%d,"delta":{%q:%q}}`, index, member, piece)
}

func stop(index int) string { return fmt.Sprintf(`{"type":"content_block_stop","index":%d}`, index) }

// stream returns a whole stream around the events of some blocks.
func stream(reason string, events ...string) string {
	end := fmt.Sprintf(`{"type":"message_delta","delta":{"stop_reason":%q}}`, reason)
	return wiretest.Stream(slices.Concat([]string{messageStart}, events, []string{end, messageStop})...)
}

func newModel(endpoint *wire.Endpoint) llms.Model { return New(endpoint, wire.Options{}) }

func read(ctx context.Context, answer string, options ...llms.CallOption) (wire.Reply, error) {
	return wiretest.Ask(ctx, New((&wiretest.Provider{Answer: answer}).Endpoint(), wire.Options{}), nil, options...)
}

type answerTest struct {
	answer string
	want   wire.Reply
}

func answers() map[string]answerTest {
	call := func(arguments string) []llms.ToolCall { return []llms.ToolCall{wire.ToolCall("c", "Read", arguments)} }
	return map[string]answerTest{
		"text and a call need nothing stored": {
			stream("tool_use", start(0, textStart), add(0, "text", "é"), `{"type":"novel"}`, add(0, "text", "b"), stop(0),
				start(1, callStart), add(1, "partial_json", `{"z": 90071992`), add(1, "partial_json", `54740993,"a":1.0}`), stop(1)),
			wire.Reply{Text: "éb", Calls: call(`{"z": 9007199254740993,"a":1.0}`)},
		},
		"a call without input": {
			stream("tool_use", start(0, callStart), add(0, "partial_json", ""), stop(0)), wire.Reply{Calls: call("{}")},
		},
		"input at the start": {
			stream("tool_use", start(0, `{"type":"tool_use","id":"c","name":"Read","input":{"a":1}}`)), wire.Reply{Calls: call(`{"a":1}`)},
		},
		"interleaved thinking, and members that are not known": {
			stream("tool_use", start(0, thinkingStart), start(1, `{"type":"redacted_thinking","data":"x"}`), add(0, "thinking", "<a>"),
				start(2, `{"type":"tool_use","id":"c","name":"Read","input":{},"caller":{"type":"direct"}}`),
				add(2, "partial_json", `{"z":1,"a":2}`), add(0, "signature", "s+/"), add(0, "signature", "=")),
			wire.Reply{Calls: call(`{"z":1,"a":2}`), Native: []byte(`[{"signature":"s+/=","thinking":"<a>","type":"thinking"},` +
				`{"type":"redacted_thinking","data":"x"},` +
				`{"caller":{"type":"direct"},"id":"c","input":{"z":1,"a":2},"name":"Read","type":"tool_use"}]`)},
		},
		"broken input goes back empty": {
			stream("tool_use", start(0, thinkingStart), start(1, callStart), add(1, "partial_json", `{"a":`)),
			wire.Reply{Calls: call(`{"a":`), Native: []byte("[" + thinkingStart + "," + callStart + "]")},
		},
		"a citation": {
			stream("end_turn", start(0, textStart), `{"type":"content_block_delta","delta":{"citation":{"url":"u"}}}`, add(0, "text", "a")),
			wire.Reply{Text: "a", Native: []byte(`[{"citations":[{"url":"u"}],"text":"a","type":"text"}]`)},
		},
		"a server's tool is no call": {
			stream("pause_turn", start(0, `{"type":"server_tool_use","input":{}}`), add(0, "partial_json", `{"q":1}`)),
			wire.Reply{Stop: wire.Truncated, Native: []byte(`[{"input":{"q":1},"type":"server_tool_use"}]`)},
		},
		"a cut call, and the thinking before it": {
			stream("max_tokens", start(0, thinkingStart), start(1, callStart), add(1, "partial_json", "{}")),
			wire.Reply{Stop: wire.Truncated},
		},
		"a refusal":      {stream("refusal", start(0, callStart)), wire.Reply{Stop: wire.Filtered}},
		"an empty reply": {stream("end_turn"), wire.Reply{}},
		"no stop reason": {
			wiretest.Stream(messageStart, start(0, textStart), add(0, "text", "a"), stop(0), messageStop), wire.Reply{Text: "a"},
		},
		"usage in totals": {
			wiretest.Stream(`{"type":"message_start","message":{"usage":`+
				`{"input_tokens":4,"cache_read_input_tokens":60,"cache_creation_input_tokens":30,"output_tokens":1}}}`,
				`{"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":`+
					`{"input_tokens":10,"cache_read_input_tokens":null,"output_tokens":7}}`, messageStop),
			wire.Reply{Tokens: wire.Tokens{Input: 100, Cached: 60, CacheWrite: 30, Output: 7}},
		},
		"a document with a new kind of block": {
			`{"content":[{"type":"novel"},{"type":"text","text":" "},{"type":"text","text":"a"}],"usage":{"output_tokens":1e30}}`,
			wire.Reply{
				Text: " a", Native: []byte(`[{"type":"novel"},{"type":"text","text":"a"}]`), Tokens: wire.Tokens{Output: wire.MaxTokenCount},
			},
		},
		"a document with input as a string": {
			`{"content":[{"type":"tool_use","id":"c","name":"Read","input":"{\"a\":1}"},{"type":"text","text":"a"}]}`,
			wire.Reply{Text: "a", Calls: call(`{"a":1}`), Native: []byte(
				`[{"id":"c","input":{"a":1},"name":"Read","type":"tool_use"},{"type":"text","text":"a"}]`)},
		},
		"a document that the window ends": {
			`{"content":[{"type":"text","text":"a"}],"stop_reason":"model_context_window_exceeded"}`,
			wire.Reply{Text: "a", Stop: wire.Truncated},
		},
	}
}

func TestAnAnswerIsReadWholeOrNotAtAll(t *testing.T) {
	for name, test := range answers() {
		t.Run(name, func(t *testing.T) {
			for length := len(test.answer); length >= 0; length-- {
				got, err := read(t.Context(), test.answer[:length])
				if err != nil && length < len(test.answer) && wire.AsFault(err).Kind == fault.Unreachable {
					continue
				}
				if err != nil || !reflect.DeepEqual(got, test.want) {
					t.Fatalf("%d of %d bytes gave %v and %+v, with %s", length, len(test.answer), err, got, got.Native)
				}
			}
		})
	}
}

func TestBrokenAnswersAreWorthAnotherAttempt(t *testing.T) {
	const again = fault.Unreachable
	wiretest.Failures{
		"an end inside a block": {wiretest.Stream(messageStart, start(0, callStart), add(0, "partial_json", "{}"), messageStop), again, "broke"},
		"an end with nothing":   {wiretest.Stream(messageStart, messageStop), again, "broke"},
		"a second start":        {stream("end_turn", start(0, textStart), add(0, "text", "a"), messageStart, start(0, textStart)), again, "broke"},
		"a delta of no block":   {stream("end_turn", start(0, textStart), add(1, "text", "a")), again, "format"},
		"a block of no type":    {stream("end_turn", start(0, "null")), again, "format"},
		"an error":              {stream("end_turn", `{"type":"error","error":{"type":"overloaded_error","message":"Busy"}}`), again, "Busy"},
		"a status page":         {`{"status":"ok"}`, again, "format"},
	}.Check(t, newModel)
}

func TestARepeatedCallIDIsReplacedInTheStoredBlocksToo(t *testing.T) {
	reply, err := read(t.Context(), stream("tool_use", start(0, thinkingStart), start(1, callStart), start(2, callStart)))
	if err != nil || len(reply.Calls) != 2 || reply.Calls[1].ID == "c" {
		t.Fatalf("got %+v and %v", reply, err)
	}
	renamed := fmt.Sprintf(`{"id":%q,"input":{},"name":"Read","type":"tool_use"}`, reply.Calls[1].ID)
	if want := "[" + thinkingStart + "," + callStart + "," + renamed + "]"; string(reply.Native) != want {
		t.Errorf("got %s, want %s", reply.Native, want)
	}
}

func TestPiecesAreShownAsTheyArrive(t *testing.T) {
	var thinking, text string
	_, err := read(t.Context(), stream("end_turn", start(0, thinkingStart), add(0, "thinking", "a"), add(0, "signature", "s"),
		start(1, `{"type":"text","text":"b"}`), add(1, "text", "c"), start(2, callStart), add(2, "partial_json", "{}")),
		wiretest.Show(&thinking, &text)...)
	if err != nil || thinking != "a" || text != "bc" {
		t.Errorf("got the thinking %q, the text %q, and %v", thinking, text, err)
	}
}

func FuzzReader(f *testing.F) {
	var seeds []string
	for _, test := range answers() {
		seeds = append(seeds, test.answer)
	}
	wiretest.Fuzz(f, newModel, seeds...)
}
