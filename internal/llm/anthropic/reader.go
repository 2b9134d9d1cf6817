package anthropic

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
)

type streamEvent struct {
	Type         string          `json:"type"`
	Message      *response       `json:"message"`
	Index        int             `json:"index"`
	ContentBlock json.RawMessage `json:"content_block"`
	Delta        delta           `json:"delta"`
	Usage        usage           `json:"usage"`
}

// response is an answer that is not streamed, or the start of one that is.
type response struct {
	Content    []json.RawMessage `json:"content"`
	StopReason string            `json:"stop_reason"`
	Usage      usage             `json:"usage"`
}

type delta struct {
	Text        string          `json:"text"`
	Citation    json.RawMessage `json:"citation"`
	Thinking    string          `json:"thinking"`
	Signature   string          `json:"signature"`
	PartialJSON string          `json:"partial_json"`
	StopReason  string          `json:"stop_reason"`
}

type usage struct {
	Input      float64 `json:"input_tokens"` // without the two below
	CacheRead  float64 `json:"cache_read_input_tokens"`
	CacheWrite float64 `json:"cache_creation_input_tokens"`
	Output     float64 `json:"output_tokens"`
}

// update takes the counts of a later event. They are totals, and it may leave any of them out.
func (u *usage) update(later usage) {
	u.Input = cmp.Or(later.Input, u.Input)
	u.CacheRead = cmp.Or(later.CacheRead, u.CacheRead)
	u.CacheWrite = cmp.Or(later.CacheWrite, u.CacheWrite)
	u.Output = cmp.Or(later.Output, u.Output)
}

func (u *usage) tokens() wire.Tokens {
	tokens := wire.Tokens{Cached: wire.Count(u.CacheRead), CacheWrite: wire.Count(u.CacheWrite), Output: wire.Count(u.Output)}
	tokens.Input = wire.Count(u.Input) + tokens.Cached + tokens.CacheWrite
	return tokens
}

// reader is the wire.Reader of one answer.
type reader struct {
	call       *wire.Call
	blocks     []*block
	usage      usage
	stopReason string
	whole      bool // the provider has said that nothing of the reply is missing
}

// Read implements wire.Reader. Anthropic may add kinds of event, so unknown ones are passed over.
func (r *reader) Read(ctx context.Context, event wire.Event) (last bool, err error) {
	if event.Whole {
		return true, r.readDocument(ctx, event)
	}
	if event.IsDone() {
		return true, nil
	}
	var e streamEvent
	if err := event.Decode(&e); err != nil {
		return false, err
	}
	switch kind := cmp.Or(e.Type, event.Name); kind {
	case "message_start":
		if len(r.blocks) > 0 { // A gateway has begun again, and two replies must not be joined.
			return false, wire.Incomplete()
		}
		return false, r.startMessage(ctx, *cmp.Or(e.Message, &response{}))
	case "content_block_start":
		return false, r.startBlock(ctx, e.Index, e.ContentBlock)
	case "content_block_delta", "content_block_stop":
		b := r.blockAt(e.Index)
		if b == nil {
			return false, wire.WrongFormat(event)
		}
		b.stopped = kind == "content_block_stop"
		return false, r.extend(ctx, b, e.Delta)
	case "message_delta":
		r.usage.update(e.Usage)
		r.stopReason = cmp.Or(e.Delta.StopReason, r.stopReason)
		r.whole = r.stopReason != ""
	case "message_stop":
		// Some gateways give no stop reason, but some also end so when their upstream has broken off inside a block.
		r.whole = r.whole || (len(r.blocks) > 0 && !slices.ContainsFunc(r.blocks, func(b *block) bool { return !b.stopped }))
		return true, nil
	}
	return false, nil
}

func (r *reader) readDocument(ctx context.Context, event wire.Event) error {
	var document response
	if err := event.Decode(&document); err != nil {
		return err
	}
	if document.Content == nil && document.StopReason == "" {
		return wire.WrongFormat(event)
	}
	r.stopReason = document.StopReason
	err := r.startMessage(ctx, document)
	r.whole = true
	return err
}

func (r *reader) startMessage(ctx context.Context, start response) error {
	r.usage.update(start.Usage)
	for index, raw := range start.Content {
		if err := r.startBlock(ctx, index, raw); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) startBlock(ctx context.Context, index int, raw json.RawMessage) error {
	b := &block{index: index, raw: raw}
	if json.Unmarshal(raw, &b.start) != nil || b.start.Type == "" {
		return wire.WrongFormat(wire.Event{Data: string(raw)})
	}
	r.blocks = append(r.blocks, b)
	r.whole = false
	return r.show(ctx, b, b.start.Text, b.start.Thinking)
}

// blockAt returns the block with an index, or nil. The deltas of several blocks may be interleaved.
func (r *reader) blockAt(index int) *block {
	for _, b := range slices.Backward(r.blocks) {
		if b.index == index {
			return b
		}
	}
	return nil
}

func (r *reader) extend(ctx context.Context, b *block, d delta) error {
	b.text = append(b.text, d.Text...)
	b.thinking = append(b.thinking, d.Thinking...)
	b.signature = append(b.signature, d.Signature...)
	b.input = append(b.input, d.PartialJSON...)
	if len(d.Citation) > 0 && string(d.Citation) != "null" {
		b.citations = append(b.citations, d.Citation)
	}
	r.call.GotArguments(d.PartialJSON)
	return r.show(ctx, b, d.Text, d.Thinking)
}

// show passes a new piece of a block on to the caller.
func (r *reader) show(ctx context.Context, b *block, answer, thinking string) error {
	if b.start.Type == "text" {
		return r.call.GotText(ctx, answer)
	}
	return r.call.GotThinking(ctx, thinking)
}

// Reply implements wire.Reader. Its Native is the array of the blocks that may be sent back.
func (r *reader) Reply() (wire.Reply, error) {
	if !r.whole {
		return wire.Reply{}, wire.Incomplete()
	}
	if wire.IsFailure(r.stopReason) {
		return wire.Reply{}, wire.GaveUp(r.stopReason)
	}
	reply := wire.Reply{Stop: wire.StopOf(r.stopReason), Tokens: r.usage.tokens()}
	var answer []byte
	var kept []*block
	needsNative := false
	for _, b := range r.blocks {
		switch b.start.Type {
		case "text":
			piece := b.start.Text + string(b.text)
			answer = append(answer, piece...)
			if isBlank(piece) {
				continue
			}
			needsNative = needsNative || len(kept) > 0 || len(b.start.Citations)+len(b.citations) > 0
		case "tool_use":
			if reply.Stop != wire.Finished {
				continue
			}
			b.callID = r.call.IDs.Unique(b.start.ID)
			reply.Calls = append(reply.Calls, wire.ToolCall(b.callID, b.start.Name, b.arguments()))
		default:
			needsNative = true
		}
		kept = append(kept, b)
	}
	reply.Text = string(answer)
	reply.CallsLost = len(reply.Calls) == 0 && wire.IsForCalls(r.stopReason)
	if !needsNative {
		return reply, nil
	}
	var err error
	reply.Native, err = nativeOf(kept)
	return reply, err
}
