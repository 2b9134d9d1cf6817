package llm

import (
	"fmt"
	"strings"
)

// These write a fakeReply as each API streams it. Every text and every call's arguments come in two pieces.

func halves(text string) []string {
	runes := []rune(text)
	return []string{string(runes[:len(runes)/2]), string(runes[len(runes)/2:])}
}

// events builds a stream of server-sent events.
type events struct{ strings.Builder }

func (e *events) data(format string, args ...any) {
	fmt.Fprintf(e, "data: %s\n\n", strings.NewReplacer("\n", "", "\t", "").Replace(fmt.Sprintf(format, args...)))
}

// named adds an event whose name is also its type. members is the rest of its JSON.
func (e *events) named(name, members string, args ...any) {
	fmt.Fprintf(e, "event: %s\n", name)
	e.data(`{"type":%q%s}`, name, fmt.Sprintf(members, args...))
}

func streamChat(s fakeReply) string {
	var e events
	delta := func(members string, args ...any) {
		e.data(`{"choices":[{"index":0,"delta":{%s},"finish_reason":null}],"usage":null}`, fmt.Sprintf(members, args...))
	}
	e.WriteString(": keep-alive\n\n")
	delta(`"role":"assistant","content":""`)
	if s.thinking != "" {
		for _, piece := range halves(s.thinking) {
			delta(`"reasoning_content":%s`, quote(piece))
		}
	}
	for _, piece := range halves(s.text) {
		delta(`"content":%s`, quote(piece))
	}
	for i, call := range s.calls {
		delta(`"tool_calls":[{"index":%d,"id":%s,"type":"function","function":{"name":%s,"arguments":""}}]`, i, quote(call.ID), quote(call.Name))
		for _, piece := range halves(call.Arguments) {
			delta(`"tool_calls":[{"index":%d,"function":{"arguments":%s}}]`, i, quote(piece))
		}
	}
	e.data(`{"choices":[{"index":0,"delta":{},"finish_reason":%q}]}`, []string{"stop", "length", "content_filter"}[s.stop])
	e.data(`{"choices":[],"usage":{"prompt_tokens":100,"completion_tokens":30,"total_tokens":130,"prompt_tokens_details":{"cached_tokens":60}}}`)
	e.data("[DONE]")
	return e.String()
}

func streamResponses(s fakeReply) string {
	var e events
	e.named("response.created", `,"response":{"status":"in_progress","error":null,"output":[]}`)
	for i, item := range responsesItems(s) {
		if strings.HasPrefix(item, `{"id":"msg_1"`) {
			for _, piece := range halves(s.text) {
				e.named("response.output_text.delta", `,"output_index":%d,"delta":%s`, i, quote(piece))
			}
		}
		e.named("response.output_item.done", `,"output_index":%d,"item":%s`, i, item)
	}
	last := "response.completed"
	if s.stop != Finished {
		last = "response.incomplete"
	}
	e.named(last, `,"response":%s`, renderResponses(s))
	return e.String()
}

func streamAnthropic(s fakeReply) string {
	var e events
	var index int
	block := func(start, delta string, pieces ...string) {
		e.named("content_block_start", `,"index":%d,"content_block":%s`, index, start)
		for _, piece := range pieces {
			e.named("content_block_delta", `,"index":%d,"delta":{%s:%s}`, index, delta, quote(piece))
		}
		e.named("content_block_stop", `,"index":%d`, index)
		index++
	}
	e.named("message_start", `,"message":{"type":"message","role":"assistant","content":[],"stop_reason":null,
		"usage":{"input_tokens":40,"cache_read_input_tokens":60,"cache_creation_input_tokens":0,"output_tokens":1}}`)
	e.named("ping", "")
	if s.thinking != "" {
		block(`{"type":"thinking","thinking":"","signature":""}`, `"type":"signature_delta","signature"`, s.thinking)
	}
	if s.text != "" {
		block(`{"type":"text","text":""}`, `"type":"text_delta","text"`, halves(s.text)...)
	}
	for _, call := range s.calls {
		start := fmt.Sprintf(`{"type":"tool_use","id":%s,"name":%s,"input":{}}`, quote(call.ID), quote(call.Name))
		block(start, `"type":"input_json_delta","partial_json"`, halves(call.Arguments)...)
	}
	e.named("message_delta", `,"delta":{"stop_reason":%q},"usage":{"output_tokens":30}`, []string{"end_turn", "max_tokens", "refusal"}[s.stop])
	e.named("message_stop", "")
	return e.String()
}

func streamGemini(s fakeReply) string {
	var e events
	if s.text != "" {
		pieces := halves(s.text)
		signature := ""
		if s.thinking != "" {
			signature = `,"thoughtSignature":` + quote(s.thinking)
		}
		e.data(`{"candidates":[{"content":{"role":"model","parts":[{"text":%s%s}]}}],"usageMetadata":{"promptTokenCount":100}}`, quote(pieces[0]), signature)
		s.text = pieces[1]
		s.thinking = ""
	}
	e.data("%s", renderGemini(s))
	return strings.ReplaceAll(e.String(), "\n", "\r\n")
}
