package chat

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/think"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
)

// endings is how a conversation's streams have ended so far.
type endings struct{ withReason, withoutReason bool }

// reader builds a reply from chunks.
type reader struct {
	call    *wire.Call
	endings *endings

	text    strings.Builder
	refusal strings.Builder
	calls   calls
	native  native
	usage   usage

	began  bool   // some of the message has arrived
	reason string // its finish_reason
	done   bool   // [DONE] has arrived
}

// Read implements wire.Reader. The finish_reason is not the end, since the usage may follow it.
func (r *reader) Read(ctx context.Context, event wire.Event) (last bool, err error) {
	if event.IsDone() {
		r.done = true
		return true, nil
	}
	next, ok := readChunk(event.Data)
	if !ok || (event.Whole && next.message == nil) {
		return false, wire.WrongFormat(event)
	}
	if next.groqError != "" {
		return false, wire.GaveUp(next.groqError)
	}
	r.usage.update(next.groqUsage)
	r.usage.update(next.usage)
	if !next.hasChoice {
		return false, nil
	}
	if wire.IsFailure(next.finishReason) {
		return false, wire.GaveUp(next.finishReason)
	}
	if wire.StopOf(r.reason) == wire.Finished { // A later "stop" must not hide that the reply was cut.
		r.reason = cmp.Or(next.finishReason, r.reason)
	}
	delta := next.delta
	// A gateway that only pretends to stream puts the whole message in one event.
	whole := event.Whole || (delta == nil && !r.began)
	if whole {
		delta = next.message
	}
	if whole && delta != nil {
		r.reason = cmp.Or(r.reason, "stop")
	}
	r.began = r.began || delta != nil
	added, err := r.add(delta, whole)
	if err != nil {
		return false, wire.WrongFormat(event)
	}
	if err := r.call.GotThinking(ctx, added.thinking); err != nil {
		return false, err
	}
	return event.Whole, r.call.GotText(ctx, added.text)
}

// writing is what a delta adds for a person to read.
type writing struct{ thinking, text string }

// add takes a delta, or a whole message.
func (r *reader) add(delta members, whole bool) (writing, error) {
	added, err := r.native.addContent(delta["content"])
	if err != nil {
		return writing{}, err
	}
	r.text.WriteString(added.text)
	refusal := delta.text("refusal")
	r.refusal.WriteString(refusal)
	added.text += refusal
	added.thinking += r.native.addExtras(delta)
	if list := delta["tool_calls"]; isArray(list) {
		for _, element := range gjson.ParseBytes(list).ForEach {
			piece, ok := readFragment(element)
			if !ok {
				return writing{}, errors.New("a tool call is no object")
			}
			r.call.GotArguments(piece.arguments)
			r.calls.add(piece, whole)
		}
	}
	return added, nil
}

// checkEnd fails unless the reply is whole. A finish_reason proves that, but [DONE] alone does not: some servers send no
// finish_reason, and gateways also add [DONE] to a stream that has broken off. It is believed after complete calls, and
// after text if an earlier stream has ended so too and none has had a finish_reason.
func (r *reader) checkEnd() error {
	switch {
	case r.reason != "":
		r.endings.withReason = true
		return nil
	case !r.done || !r.began || r.calls.broken():
		return wire.Incomplete()
	}
	isUsual := r.endings.withoutReason && !r.endings.withReason
	r.endings.withoutReason = true
	if len(r.calls) > 0 || isUsual {
		return nil
	}
	return fault.New(fault.Unreachable, "the reply broke off: its stream has no finish_reason. If that lasts, set stream: false")
}

// Reply implements wire.Reader.
func (r *reader) Reply() (wire.Reply, error) {
	r.calls = slices.DeleteFunc(r.calls, (*partialCall).isBlank)
	if err := r.checkEnd(); err != nil {
		return wire.Reply{}, err
	}
	reply := wire.Reply{
		Text: cmp.Or(r.text.String(), r.refusal.String()), Stop: wire.StopOf(r.reason),
		Tokens: r.usage.tokens(), CostUSD: r.usage.cost(),
	}
	if r.refusal.Len() > 0 {
		reply.Stop = wire.Filtered
	}
	if reply.Stop != wire.Finished {
		r.calls = nil
	}
	for _, call := range r.calls {
		call.id = r.call.IDs.Unique(call.id)
		reply.Calls = append(reply.Calls, wire.ToolCall(call.id, call.name, call.arguments.String()))
	}
	reply.CallsLost = len(reply.Calls) == 0 && wire.IsForCalls(r.reason)
	if r.native.isEmpty() && !r.calls.haveExtras() && think.Answer(reply.Text) == reply.Text {
		return reply, nil
	}
	var err error
	reply.Native, err = r.native.message(reply.Text, r.calls)
	return reply, err
}

// members is a JSON object whose members are not all known.
type members map[string]json.RawMessage

// text returns a member if it is a string, and else "".
func (m members) text(name string) string { return stringIn(m[name]) }

func stringIn(value json.RawMessage) (decoded string) {
	if len(value) == 0 || value[0] != '"' {
		return ""
	}
	if !slices.Contains(value, '\\') {
		return string(value[1 : len(value)-1])
	}
	_ = json.Unmarshal(value, &decoded) // It is part of a document that has been decoded.
	return decoded
}

func isArray(value json.RawMessage) bool { return len(value) > 0 && value[0] == '[' }

func isNull(value json.RawMessage) bool { return len(value) == 0 || string(value) == "null" }
