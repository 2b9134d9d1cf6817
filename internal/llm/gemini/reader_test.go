package gemini

import (
	"reflect"
	"strings"
	"testing"

	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire/wiretest"
)

const (
	textA       = `{"text":"a"}`
	textB       = `{"text":"b"}`
	thought     = `{"text":"hmm","thought":true}`
	signedText  = `{"text":"c","thoughtSignature":"c2ln+/=="}`
	signedEmpty = `{"text":"","thoughtSignature":"ZW5k"}`
	readCall    = `{"functionCall":{"name":"Read","args":{"n":9007199254740993,"a":"<"},"id":"c1"},"thoughtSignature":"c2ln","novel":1}`
)

func newModel(endpoint *wire.Endpoint) llms.Model { return New(endpoint, wire.Options{}) }

func ask(t *testing.T, body string, options ...llms.CallOption) (wire.Reply, error) {
	return wiretest.Ask(t.Context(), newModel((&wiretest.Provider{Answer: body}).Endpoint()), nil, options...)
}

func array(elements ...string) string { return "[" + strings.Join(elements, ",") + "]" }

func chunkOf(finishReason string, parts ...string) string {
	return `{"candidates":[{"content":{"role":"model","parts":` + array(parts...) + `},"finishReason":"` + finishReason + `"}]}`
}

// streamOf sends each part in a chunk of its own, and then an empty text with the finish reason, as Gemini does.
func streamOf(finishReason string, parts ...string) (stream string) {
	for _, next := range parts {
		stream += wiretest.Stream(chunkOf("", next))
	}
	return stream + wiretest.Stream(chunkOf(finishReason, `{"text":""}`))
}

func TestReplies(t *testing.T) {
	called := func(arguments string) wire.Reply {
		return wire.Reply{Calls: []llms.ToolCall{wire.ToolCall("c1", "Read", arguments)}}
	}
	withArgs := func(args string) string {
		return `{"functionCall":{"id":"c1","name":"Read"` + args + `},"thoughtSignature":"c2ln"}`
	}
	wiretest.Replies{
		"text and thoughts are joined apart": {
			streamOf("STOP", thought, thought, textA, textB), wire.Reply{Text: "ab"}, `[{"text":"hmmhmm","thought":true},{"text":"ab"}]`,
		},
		"a signature stays on its own text": {
			streamOf("STOP", textA, signedText, signedText, textB), wire.Reply{Text: "accb"}, array(textA, signedText, signedText, textB),
		},
		"a signature on an empty last part": {
			wiretest.Stream(chunkOf("", textA), chunkOf("STOP", signedEmpty)), wire.Reply{Text: "a"}, array(textA, signedEmpty),
		},
		"a new kind of part": {
			streamOf("STOP", textA, `{"novel":1}`, textB), wire.Reply{Text: "ab"}, array(textA, `{"novel":1}`, textB),
		},
		"a call":                   {streamOf("STOP", readCall), called(`{"n":9007199254740993,"a":"<"}`), array(readCall)},
		"a call without arguments": {streamOf("STOP", withArgs("")), called("{}"), array(withArgs(""))},
		"arguments as a string": {
			streamOf("STOP", withArgs(`,"args":"{\"a\":1}"`)), called(`{"a":1}`), array(withArgs(`,"args":{"a":1}`)),
		},
		"arguments as a list":  {streamOf("STOP", withArgs(`,"args":[ 1 ]`)), called("[1]"), array(withArgs(`,"args":{}`))},
		"a blocked prompt":     {wiretest.Stream(`{"promptFeedback":{"blockReason":"OTHER"}}`), wire.Reply{Stop: wire.Filtered}, ""},
		"a whole answer":       {chunkOf("", textA), wire.Reply{Text: "a"}, array(textA)},
		"a stream as an array": {array(chunkOf("", textA), chunkOf("STOP", textB)), wire.Reply{Text: "ab"}, `[{"text":"ab"}]`},
		"usage after the finish reason": {
			streamOf("STOP", textA) + wiretest.Stream(`{"usageMetadata":{"promptTokenCount":100,"toolUsePromptTokenCount":1,
			"cachedContentTokenCount":60,"candidatesTokenCount":10,"thoughtsTokenCount":20.0}}`, `{"usageMetadata":{}}`, "[DONE]"),
			wire.Reply{Text: "a", Tokens: wire.Tokens{Input: 101, Cached: 60, Output: 30}}, array(textA),
		},
	}.Check(t, newModel)
}

func TestOnlyStopFinishesAReply(t *testing.T) {
	for _, test := range []struct {
		reasons string
		want    wire.Reply
	}{
		{"MAX_TOKENS CONTINUATION", wire.Reply{Text: "a", Stop: wire.Truncated, Native: []byte(array(textA))}},
		{
			`SAFETY RECITATION LANGUAGE BLOCKLIST PROHIBITED_CONTENT SPII IMAGE_SAFETY IMAGE_PROHIBITED_CONTENT IMAGE_RECITATION
			ESCALATION PUP_LIMITED_DISABLED MODEL_ARMOR`,
			wire.Reply{Text: "a", Stop: wire.Filtered, Native: []byte(array(textA))},
		},
		{
			`MALFORMED_FUNCTION_CALL UNEXPECTED_TOOL_CALL TOO_MANY_TOOL_CALLS MISSING_THOUGHT_SIGNATURE MALFORMED_RESPONSE
			NO_IMAGE IMAGE_OTHER OTHER`,
			wire.Reply{},
		},
	} {
		for reason := range strings.FieldsSeq(test.reasons) {
			t.Run(reason, func(t *testing.T) {
				if got, err := ask(t, streamOf(reason, textA, readCall)); err != nil || !reflect.DeepEqual(got, test.want) {
					t.Errorf("got %+v and %v, want %+v", got, err, test.want)
				}
			})
		}
	}
}

func TestFailures(t *testing.T) {
	const invalid = `{"error":{"code":400,"status":"INVALID_ARGUMENT","message":"Bad."}}`
	wiretest.Failures{
		"an unspecified finish reason": {streamOf("FINISH_REASON_UNSPECIFIED", textA), fault.Unreachable, "broke off"},
		"an array that ends early":     {array(chunkOf("", textA)), fault.Unreachable, "broke off"},
		"an error in an array":         {array(chunkOf("", textA), invalid), fault.Rejected, "Bad."},
		"an error in a stream":         {wiretest.Stream(chunkOf("", textA), invalid), fault.Rejected, "Bad."},
		"an error after a stream":      {wiretest.Stream(chunkOf("", textA)) + "{\n  " + invalid[1:] + "\n", fault.Rejected, "Bad."},
		"another API's answer":         {`{"choices":[]}`, fault.Unreachable, "format"},
		"a part that is no object":     {streamOf("STOP", "1"), fault.Unreachable, "format"},
	}.Check(t, newModel)
}

func TestPiecesArePassedOn(t *testing.T) {
	var written, thinking string
	_, err := ask(t, streamOf("STOP", thought, textA, signedText), wiretest.Show(&thinking, &written)...)
	if err != nil || written != "ac" || thinking != "hmm" {
		t.Errorf("got the text %q, the thinking %q, and %v", written, thinking, err)
	}
}

func TestACutStreamGivesAnErrorOrTheWholeReply(t *testing.T) {
	wiretest.CheckCuts(t, ask, streamOf("STOP", thought, textA, readCall, signedEmpty))
}

func FuzzReader(f *testing.F) {
	wiretest.Fuzz(f, newModel,
		streamOf("STOP", thought, textA, readCall, readCall, signedEmpty),
		streamOf("MAX_TOKENS", signedText, readCall),
		array(chunkOf("", textA), chunkOf("STOP", `{"functionCall":{"args":"{"}}`)),
		`{"promptFeedback":{"blockReason":"OTHER"},"usageMetadata":{"promptTokenCount":1}}`)
}
