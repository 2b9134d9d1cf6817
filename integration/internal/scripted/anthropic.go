package scripted

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// anthropic is Anthropic's Messages.
type anthropic struct{}

func (anthropic) decode(r *Request) error {
	var body struct {
		Model     string
		Stream    bool
		MaxTokens int `json:"max_tokens"`
		System    content
		Tools     []struct {
			Name, Description string
			Schema            json.RawMessage `json:"input_schema"`
		}
		Messages []struct {
			Role    Role
			Content content
		}
	}
	if err := json.Unmarshal(r.Body, &body); err != nil {
		return err
	}
	switch {
	case r.Header.Get("Anthropic-Version") == "":
		return errors.New("the anthropic-version header is required")
	case body.MaxTokens < 1:
		return errors.New("max_tokens is required")
	}
	r.Model, r.Stream = body.Model, body.Stream
	r.System = body.System.text()
	for _, tool := range body.Tools {
		r.Tools = append(r.Tools, Tool{tool.Name, tool.Description, tool.Schema})
	}
	for i, message := range body.Messages {
		turns, err := anthropicTurns(message.Role, message.Content)
		if err != nil {
			return fmt.Errorf("message %d: %w", i, err)
		}
		r.Turns = append(r.Turns, turns...)
	}
	return nil
}

// anthropicTurns reads an assistant message as one turn, and a user message as a turn for each block.
func anthropicTurns(role Role, blocks content) ([]Turn, error) {
	if role == Result {
		return nil, fmt.Errorf("unknown role %q", role)
	}
	var turns []Turn
	var calls []ToolCall
	for _, b := range blocks {
		switch {
		case b.Type == "text" && strings.TrimSpace(b.Text) == "":
			return nil, errors.New("a text block is blank")
		case b.Type == "tool_use" && !strings.HasPrefix(string(b.Input), "{"):
			return nil, errors.New("a tool_use block's input is no object")
		case b.Type == "tool_use":
			calls = append(calls, ToolCall{b.ID, b.Name, string(b.Input)})
		case b.Type == "tool_result":
			turns = append(turns, Turn{Role: Result, Text: b.Content.text(), CallID: b.ToolUseID})
		default:
			turns = append(turns, Turn{Role: role, Text: content{b}.text()})
		}
	}
	if role == Assistant || len(blocks) == 0 {
		return []Turn{{Role: role, Text: blocks.text(), Calls: calls}}, nil
	}
	return turns, nil
}

func (anthropic) whole(r *Request, reply Reply) object {
	blocks := content{}
	if reply.Text != "" {
		blocks = append(blocks, block{Type: "text", Text: reply.Text})
	}
	for _, call := range reply.Calls {
		blocks = append(blocks, block{Type: "tool_use", ID: call.ID, Name: call.Name, Input: json.RawMessage(call.Arguments)})
	}
	return anthropicMessage(r, blocks, anthropicEnding(reply), OutputTokens)
}

func anthropicMessage(r *Request, blocks content, stopReason any, outputTokens int) object {
	return object{
		"id": "msg_" + rand.Text(), "type": "message", "role": Assistant, "model": r.Model, "content": blocks, "stop_reason": stopReason,
		"usage": object{"input_tokens": InputTokens, "output_tokens": outputTokens},
	}
}

func (anthropic) stream(ctx context.Context, s *stream, reply Reply) {
	event := func(name string, fields object) {
		fields["type"] = name
		s.send(name, fields)
	}
	index := 0
	open := func(start object) { event("content_block_start", object{"index": index, "content_block": start}) }
	delta := func(kind, field, piece string) {
		event("content_block_delta", object{"index": index, "delta": object{"type": kind, field: piece}})
	}
	stop := func() {
		event("content_block_stop", object{"index": index})
		index++
	}

	event("message_start", object{"message": anthropicMessage(s.request, content{}, nil, 1)})
	event("ping", object{})
	if reply.Thinking != "" {
		open(object{"type": "thinking", "thinking": "", "signature": ""})
		delta("thinking_delta", "thinking", reply.Thinking)
		delta("signature_delta", "signature", "scripted")
		stop()
	}
	if reply.Text != "" {
		open(object{"type": "text", "text": ""})
		s.pieces(ctx, reply.Text, func(piece string) { delta("text_delta", "text", piece) })
		stop()
	}
	for _, call := range reply.Calls {
		open(object{"type": "tool_use", "id": call.ID, "name": call.Name, "input": object{}})
		s.pieces(ctx, call.Arguments, func(piece string) { delta("input_json_delta", "partial_json", piece) })
		stop()
	}
	s.interrupt(ctx)
	event("message_delta", object{"delta": object{"stop_reason": anthropicEnding(reply)}, "usage": object{"output_tokens": OutputTokens}})
	event("message_stop", object{})
}

func (anthropic) errorEvent() string { return "error" }

func anthropicEnding(reply Reply) string {
	return reply.ending("end_turn", "tool_use", "max_tokens", "refusal")
}
