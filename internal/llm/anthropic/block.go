package anthropic

import (
	"encoding/json"

	"github.com/tidwall/gjson"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// block is a content block of a reply: what the provider sent at its start, and what deltas have added.
type block struct {
	index   int
	stopped bool
	raw     json.RawMessage // the start, with the members that this package does not know
	start   blockStart
	callID  string // the id that a call has in the conversation

	// These hold only what the deltas have added.
	text, thinking, signature, input []byte
	citations                        []json.RawMessage
}

type blockStart struct {
	Type      string            `json:"type"`
	Text      string            `json:"text"`
	Citations []json.RawMessage `json:"citations"`
	Thinking  string            `json:"thinking"`
	Signature string            `json:"signature"`
	ID        string            `json:"id"`
	Name      string            `json:"name"`
	Input     json.RawMessage   `json:"input"`
}

func (b *block) isThinking() bool {
	return b.start.Type == "thinking" || b.start.Type == "redacted_thinking"
}

// arguments returns the input of a call as the model wrote it. Some gateways give it as a string.
func (b *block) arguments() string {
	arguments := string(b.input)
	if isBlank(arguments) && json.Unmarshal(b.start.Input, &arguments) != nil {
		arguments = string(b.start.Input)
	}
	if isBlank(arguments) {
		return "{}"
	}
	return arguments
}

// native returns the whole block, as it is to be sent back.
func (b *block) native() (json.RawMessage, error) {
	changed := map[string]any{}
	if len(b.text) > 0 {
		changed["text"] = b.start.Text + string(b.text)
	}
	if len(b.citations) > 0 {
		changed["citations"] = append(b.start.Citations, b.citations...)
	}
	if len(b.thinking) > 0 {
		changed["thinking"] = b.start.Thinking + string(b.thinking)
	}
	if len(b.signature) > 0 {
		changed["signature"] = b.start.Signature + string(b.signature)
	}
	if b.callID != "" && b.callID != b.start.ID {
		changed["id"] = b.callID
	}
	if b.start.Type == "tool_use" || len(b.input) > 0 {
		if input := wire.ObjectOrEmpty(b.arguments()); input != string(b.start.Input) {
			changed["input"] = json.RawMessage(input)
		}
	}
	if len(changed) == 0 {
		return b.raw, nil
	}
	for name, value := range gjson.ParseBytes(b.raw).ForEach {
		if changed[name.Str] == nil {
			changed[name.Str] = json.RawMessage(value.Raw)
		}
	}
	return text.JSON(changed)
}

// nativeOf returns blocks as a JSON array, or nil if none is left. The API refuses a message that ends with thinking, as
// a truncated one may, so that is dropped.
func nativeOf(blocks []*block) (json.RawMessage, error) {
	for len(blocks) > 0 && blocks[len(blocks)-1].isThinking() {
		blocks = blocks[:len(blocks)-1]
	}
	if len(blocks) == 0 {
		return nil, nil
	}
	array := make([]json.RawMessage, len(blocks))
	for i, b := range blocks {
		var err error
		if array[i], err = b.native(); err != nil {
			return nil, err
		}
	}
	return text.JSON(array)
}
