package responses

import (
	"strings"
	"testing"

	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire/wiretest"
)

const (
	thought    = `{"type":"reasoning","id":"rs_1","summary":[],"encrypted_content":"<sealed>"}`
	commentary = `{"type":"message","phase":"commentary","content":[{"type":"output_text","text":"Looking."}]}`
	answer     = `{"type":"message","phase":"final_answer","content":[{"type":"output_text","text":"Done."}]}`
	refusal    = `{"type":"message","content":[{"type":"refusal","refusal":"No."}]}`
	readCall   = `{"type":"function_call","id":"fc_1","call_id":"c1","name":"Read","arguments":"{\"n\": 9007199254740993}"}`
	added      = `{"type":"response.output_item.added"}`
	textDelta  = `{"type":"response.output_text.delta","output_index":1,"delta":"Looking."}`
)

func newModel(endpoint *wire.Endpoint) llms.Model { return New(endpoint, wire.Options{}) }

func ask(t *testing.T, body string, options ...llms.CallOption) (wire.Reply, error) {
	return wiretest.Ask(t.Context(), newModel((&wiretest.Provider{Answer: body}).Endpoint()), nil, options...)
}

func array(items ...string) string { return "[" + strings.Join(items, ",") + "]" }

func done(item string) string { return `{"type":"response.output_item.done","item":` + item + `}` }

func completed(items ...string) string {
	return `{"type":"response.completed","response":{"status":"completed","error":null,"output":` + array(items...) + `}}`
}

func incomplete(reason string, items ...string) string {
	return `{"type":"response.incomplete","response":{"incomplete_details":{"reason":"` + reason + `"},"output":` + array(items...) + `}}`
}

// itemByItem is a stream whose last event does not repeat the items.
func itemByItem() string {
	return wiretest.Stream(added, done(thought), added, textDelta, done(commentary), added, done(readCall), completed())
}

func TestReplies(t *testing.T) {
	calls := []llms.ToolCall{wire.ToolCall("c1", "Read", `{"n": 9007199254740993}`)}
	const novel = `{"type":"novel","content":"a","name":1}`
	const openThought = `{"type":"reasoning","content":[{"type":"reasoning_text","text":"Hmm."}]}`
	wiretest.Replies{
		"items only in the last event": {
			wiretest.Stream(completed(thought, commentary, readCall)),
			wire.Reply{Text: "Looking.", Calls: calls}, array(thought, commentary, readCall),
		},
		"items only before the last event": {
			itemByItem(), wire.Reply{Text: "Looking.", Calls: calls}, array(thought, commentary, readCall),
		},
		"items in both": {
			wiretest.Stream(added, done(answer), completed(answer)), wire.Reply{Text: "Done."}, array(answer),
		},
		"text only in deltas": {wiretest.Stream(textDelta, completed()), wire.Reply{Text: "Looking."}, ""},
		"a whole answer with usage": {
			`{"output":[ ` + answer + `],"usage":{"input_tokens":100,"output_tokens":30.0,
			"input_tokens_details":{"cached_tokens":60,"cache_write_tokens":5}}}`,
			wire.Reply{Text: "Done.", Tokens: wire.Tokens{Input: 100, Cached: 60, CacheWrite: 5, Output: 30}}, array(answer),
		},
		"events that are not read": {
			wiretest.Stream(`{"type":"keepalive"}`, `{"type":"response.novel.delta","delta":{}}`, completed(answer)),
			wire.Reply{Text: "Done."}, array(answer),
		},
		"commentary alone": {wiretest.Stream(textDelta, completed(commentary)), wire.Reply{}, array(commentary)},
		"commentary before an answer": {
			wiretest.Stream(completed(commentary, answer)), wire.Reply{Text: "Done."}, array(commentary, answer),
		},
		"two messages": {
			wiretest.Stream(completed(answer, answer)), wire.Reply{Text: "Done.\n\nDone."}, array(answer, answer),
		},
		"a new kind of item": {wiretest.Stream(completed(novel, answer)), wire.Reply{Text: "Done."}, array(novel, answer)},
		"reasoning as text": {
			wiretest.Stream(completed(openThought, answer)), wire.Reply{Text: "Done."}, array(openThought, answer),
		},
		"reasoning that is only an id": {
			wiretest.Stream(completed(`{"type":"reasoning","id":"rs_1"}`, answer)), wire.Reply{Text: "Done."}, array(answer),
		},
		"a refusal": {wiretest.Stream(completed(readCall, refusal)), wire.Reply{Text: "No.", Stop: wire.Filtered}, array(refusal)},
		"reasoning before a cut call": {
			wiretest.Stream(incomplete("max_output_tokens", commentary, thought, readCall)),
			wire.Reply{Text: "Looking.", Stop: wire.Truncated}, array(commentary),
		},
		"cut within a message for a new reason": {
			wiretest.Stream(added, textDelta, incomplete("novel")), wire.Reply{Text: "Looking.", Stop: wire.Truncated}, "",
		},
		"filtered": {wiretest.Stream(incomplete("content_filter")), wire.Reply{Stop: wire.Filtered}, ""},
		"arguments that are no JSON": {
			wiretest.Stream(completed(`{"type":"function_call","call_id":"c","name":"Read","arguments":"{"}`)),
			wire.Reply{Calls: []llms.ToolCall{wire.ToolCall("c", "Read", "{")}},
			`[{"arguments":"{}","call_id":"c","name":"Read","type":"function_call"}]`,
		},
		"arguments as an object": {
			wiretest.Stream(completed(`{"type":"function_call","call_id":"c","name":"Read","arguments":{"a":1}}`)),
			wire.Reply{Calls: []llms.ToolCall{wire.ToolCall("c", "Read", `{"a":1}`)}},
			`[{"arguments":"{\"a\":1}","call_id":"c","name":"Read","type":"function_call"}]`,
		},
	}.Check(t, newModel)
}

func TestFailures(t *testing.T) {
	failed := func(detail string) string {
		return wiretest.Stream(done(answer), `{"type":"response.failed","response":{"output":[],"error":`+detail+`}}`)
	}
	wiretest.Failures{
		"a server's fault":       {failed(`{"code":"server_error","message":"Oops."}`), fault.Unreachable, "Oops."},
		"an overflow":            {failed(`{"code":"context_length_exceeded","message":"Long."}`), fault.Overflow, "Long."},
		"a refused prompt":       {failed(`{"code":"invalid_prompt","message":"Bad."}`), fault.Rejected, "Bad."},
		"no reason":              {failed("null"), fault.Unreachable, "gave up on the reply: failed"},
		"an error event":         {wiretest.Stream(`{"type":"error","code":"insufficient_quota","message":"Pay."}`), fault.Quota, "Pay."},
		"a cancelled response":   {`{"status":"cancelled","output":[]}`, fault.Unreachable, "cancelled"},
		"another API's answer":   {`{"choices":[]}`, fault.Unreachable, "format"},
		"an item without a type": {wiretest.Stream(completed("1")), fault.Unreachable, "format"},
		"a gateway's early end":  {wiretest.Stream(done(answer), "[DONE]"), fault.Unreachable, "broke off"},
		"an unfinished item":     {wiretest.Stream(added, done(commentary), added, completed()), fault.Unreachable, "broke off"},
	}.Check(t, newModel)
}

func TestDeltasArePassedOn(t *testing.T) {
	var written, thinking string
	body := wiretest.Stream(`{"type":"response.reasoning_summary_text.delta","delta":"a"}`) +
		"event: response.reasoning_text.delta\n" + wiretest.Stream(`{"delta":"b"}`, textDelta,
		`{"type":"response.output_text.delta","output_index":2,"delta":"Done."}`, completed(commentary, answer))
	_, err := ask(t, body, wiretest.Show(&thinking, &written)...)
	if err != nil || written != "Looking.\n\nDone." || thinking != "ab" {
		t.Errorf("got the text %q, the thinking %q, and %v", written, thinking, err)
	}
}

func TestACutStreamGivesAnErrorOrTheWholeReply(t *testing.T) {
	wiretest.CheckCuts(t, ask, itemByItem())
}

func FuzzReader(f *testing.F) {
	wiretest.Fuzz(f, newModel,
		itemByItem(),
		wiretest.Stream(completed(thought, readCall, readCall, `{"type":"function_call","arguments":[1]}`)),
		wiretest.Stream(textDelta, incomplete("max_output_tokens", refusal, thought, readCall)),
		wiretest.Stream(`{"type":"response.failed","response":{"error":{"code":"server_error"}}}`),
		`{"status":"completed","output":`+array(thought, answer)+`,"usage":{"input_tokens":1}}`)
}
