package scripted

import (
	"context"
	"encoding/json"
)

// chat is OpenAI's Chat Completions.
type chat struct{}

type chatCall struct {
	Index    int          `json:"index"`
	ID       string       `json:"id,omitempty"`
	Type     string       `json:"type,omitempty"`
	Function chatFunction `json:"function"`
}

type chatFunction struct {
	Name      string `json:"name,omitempty"`
	Arguments string `json:"arguments"`
}

func (chat) decode(r *Request) error {
	var body struct {
		Model    string
		Stream   bool
		Tools    []struct{ Function Tool }
		Messages []struct {
			Role    Role
			Content content
			Calls   []chatCall `json:"tool_calls"`
			CallID  string     `json:"tool_call_id"`
		}
	}
	if err := json.Unmarshal(r.Body, &body); err != nil {
		return err
	}
	r.Model, r.Stream = body.Model, body.Stream
	for _, tool := range body.Tools {
		r.Tools = append(r.Tools, tool.Function)
	}
	for _, message := range body.Messages {
		if message.Role == "system" || message.Role == "developer" {
			r.System += message.Content.text()
			continue
		}
		turn := Turn{Role: message.Role, Text: message.Content.text(), CallID: message.CallID}
		for _, call := range message.Calls {
			turn.Calls = append(turn.Calls, ToolCall{call.ID, call.Function.Name, call.Function.Arguments})
		}
		r.Turns = append(r.Turns, turn)
	}
	return nil
}

func (chat) whole(r *Request, reply Reply) object {
	message := object{"role": Assistant, "content": reply.Text}
	if len(reply.Calls) > 0 {
		calls := make([]chatCall, len(reply.Calls))
		for i, call := range reply.Calls {
			calls[i] = chatCall{Index: i, ID: call.ID, Type: "function", Function: chatFunction{call.Name, call.Arguments}}
		}
		message["tool_calls"] = calls
	}
	return object{
		"id": "chatcmpl-scripted", "object": "chat.completion", "model": r.Model, "usage": chatUsage(),
		"choices": []object{{"index": 0, "message": message, "finish_reason": chatEnding(reply)}},
	}
}

type chatChunk struct {
	ID      string       `json:"id"`
	Object  string       `json:"object"`
	Model   string       `json:"model"`
	Choices []chatChoice `json:"choices"`
	Usage   object       `json:"usage"`
}

type chatChoice struct {
	Index  int       `json:"index"`
	Delta  chatDelta `json:"delta"`
	Finish string    `json:"finish_reason,omitempty"`
}

type chatDelta struct {
	Role      Role       `json:"role,omitempty"`
	Reasoning string     `json:"reasoning_content,omitempty"`
	Content   string     `json:"content,omitempty"`
	Calls     []chatCall `json:"tool_calls,omitempty"`
}

func (chat) stream(ctx context.Context, s *stream, reply Reply) {
	chunk := func(usage object, choices []chatChoice) {
		s.send("", chatChunk{"chatcmpl-scripted", "chat.completion.chunk", s.request.Model, choices, usage})
	}
	delta := func(d chatDelta) { chunk(nil, []chatChoice{{Delta: d}}) }

	delta(chatDelta{Role: Assistant, Reasoning: reply.Thinking})
	s.pieces(ctx, reply.Text, func(piece string) { delta(chatDelta{Content: piece}) })
	for i, call := range reply.Calls {
		delta(chatDelta{Calls: []chatCall{{Index: i, ID: call.ID, Type: "function", Function: chatFunction{Name: call.Name}}}})
		s.pieces(ctx, call.Arguments, func(piece string) {
			delta(chatDelta{Calls: []chatCall{{Index: i, Function: chatFunction{Arguments: piece}}}})
		})
	}
	s.interrupt(ctx)
	chunk(nil, []chatChoice{{Finish: chatEnding(reply)}})
	chunk(chatUsage(), []chatChoice{})
	s.write("", []byte("[DONE]"))
}

func (chat) errorEvent() string { return "" }

func chatUsage() object {
	return object{"prompt_tokens": InputTokens, "completion_tokens": OutputTokens, "total_tokens": InputTokens + OutputTokens}
}

func chatEnding(reply Reply) string {
	return reply.ending("stop", "tool_calls", "length", "content_filter")
}

// ending picks an API's word for how the reply ends.
func (r Reply) ending(final, calls, cut, filtered string) string {
	switch {
	case r.Filtered:
		return filtered
	case r.Cut:
		return cut
	case len(r.Calls) > 0:
		return calls
	}
	return final
}
