package scripted

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"strings"
)

// responses is OpenAI's Responses API. A tool in a namespace has the name "NAMESPACE.TOOL". A call whose arguments are no
// JSON is one of a custom tool, such as Codex's exec, which takes JavaScript.
type responses struct{}

type responsesTool struct {
	Tool
	Type  string
	Tools []responsesTool // of a namespace
}

type responsesItem struct {
	Type             string
	Role             Role
	Content, Output  content
	Namespace, Name  string
	Arguments, Input string
	CallID           string `json:"call_id"`
	Tools            []responsesTool
}

func (responses) decode(r *Request) error {
	var body struct {
		Model, Instructions string
		Stream              bool
		Tools               []responsesTool
		Input               []responsesItem
	}
	if err := json.Unmarshal(r.Body, &body); err != nil {
		return err
	}
	r.Model, r.Stream = body.Model, body.Stream
	r.System = body.Instructions
	r.Tools = flatten("", body.Tools)
	for _, item := range body.Input {
		r.Tools = append(r.Tools, flatten("", item.Tools)...)
		switch {
		case item.Role == "system" || item.Role == "developer":
			r.System += item.Content.text()
		case item.Role != "":
			r.Turns = append(r.Turns, Turn{Role: item.Role, Text: item.Content.text()})
		case strings.HasSuffix(item.Type, "_call_output"):
			r.Turns = append(r.Turns, Turn{Role: Result, Text: item.Output.text(), CallID: item.CallID})
		case strings.HasSuffix(item.Type, "_call"):
			if len(r.Turns) == 0 || r.Last().Role != Assistant {
				r.Turns = append(r.Turns, Turn{Role: Assistant})
			}
			reply := &r.Turns[len(r.Turns)-1]
			reply.Calls = append(reply.Calls, ToolCall{item.CallID, qualified(item.Namespace, item.Name), item.Arguments + item.Input})
		}
	}
	return nil
}

func flatten(namespace string, tools []responsesTool) (flat []Tool) {
	for _, tool := range tools {
		if tool.Type == "namespace" {
			flat = append(flat, flatten(tool.Name, tool.Tools)...)
			continue
		}
		tool.Name = qualified(namespace, cmp.Or(tool.Name, tool.Type))
		flat = append(flat, tool.Tool)
	}
	return flat
}

func qualified(namespace, name string) string { return strings.TrimPrefix(namespace+"."+name, ".") }

func (responses) whole(r *Request, reply Reply) object {
	items := []object{}
	if reply.Text != "" {
		items = append(items, responsesMessage(reply.Text))
	}
	for _, call := range reply.Calls {
		items = append(items, responsesCall(call))
	}
	return response(r, items)
}

func (responses) stream(ctx context.Context, s *stream, reply Reply) {
	event := func(name string, fields object) {
		fields["type"] = name
		s.send(name, fields)
	}
	items := []object{}
	open := func(item object) {
		event("response.output_item.added", object{"output_index": len(items), "item": item})
	}
	finish := func(item object) {
		event("response.output_item.done", object{"output_index": len(items), "item": item})
		items = append(items, item)
	}

	event("response.created", object{"response": object{"id": "resp_scripted"}})
	if reply.Text != "" {
		message := responsesMessage(reply.Text)
		open(object{"type": "message", "id": message["id"], "role": Assistant, "content": []object{}})
		s.pieces(ctx, reply.Text, func(piece string) {
			event("response.output_text.delta", object{"output_index": len(items), "item_id": message["id"], "delta": piece})
		})
		finish(message)
	}
	for _, call := range reply.Calls {
		open(responsesCall(call))
		finish(responsesCall(call))
	}
	s.interrupt(ctx)
	event("response.completed", object{"response": response(s.request, items)})
}

func (responses) errorEvent() string { return "error" }

func response(r *Request, items []object) object {
	return object{
		"id": "resp_scripted", "object": "response", "model": r.Model, "status": "completed", "output": items,
		"usage": object{"input_tokens": InputTokens, "output_tokens": OutputTokens, "total_tokens": InputTokens + OutputTokens},
	}
}

func responsesMessage(text string) object {
	return object{"type": "message", "id": "msg_" + rand.Text(), "role": Assistant, "content": content{{Type: "output_text", Text: text}}}
}

func responsesCall(call ToolCall) object {
	item := object{"type": "function_call", "call_id": call.ID, "name": call.Name, "arguments": call.Arguments}
	if !json.Valid([]byte(call.Arguments)) {
		item = object{"type": "custom_tool_call", "call_id": call.ID, "name": call.Name, "input": call.Arguments}
	}
	if namespace, name, found := strings.Cut(call.Name, "."); found {
		item["namespace"], item["name"] = namespace, name
	}
	return item
}
