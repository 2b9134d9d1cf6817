package chat

import (
	"encoding/json"

	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
)

// request is all of a request but its messages.
type request struct {
	Model               string         `json:"model"`
	Stream              bool           `json:"stream,omitempty"`
	StreamOptions       streamOptions  `json:"stream_options,omitzero"`
	MaxTokens           int            `json:"max_tokens,omitempty"`
	MaxCompletionTokens int            `json:"max_completion_tokens,omitempty"`
	Temperature         *float64       `json:"temperature,omitempty"`
	ReasoningEffort     string         `json:"reasoning_effort,omitempty"`
	Reasoning           reasoningLevel `json:"reasoning,omitzero"` // OpenRouter's form of ReasoningEffort
	Store               *bool          `json:"store,omitempty"`
	PromptCacheKey      string         `json:"prompt_cache_key,omitempty"`
	Tools               []llms.Tool    `json:"tools,omitempty"`
}

type streamOptions struct {
	IncludeUsage bool `json:"include_usage"`
}

type reasoningLevel struct {
	Effort string `json:"effort"`
}

type message struct {
	Role             string     `json:"role"`
	Content          any        `json:"content"` // a string, or a []part
	ReasoningContent *string    `json:"reasoning_content,omitempty"`
	ToolCalls        []toolCall `json:"tool_calls,omitempty"`
	ToolCallID       string     `json:"tool_call_id,omitempty"`
}

type part struct {
	Type         string            `json:"type"`
	Text         *string           `json:"text,omitempty"`
	ImageURL     imageURL          `json:"image_url,omitzero"`
	CacheControl wire.CacheControl `json:"cache_control,omitzero"`
}

type imageURL struct {
	URL string `json:"url"`
}

type toolCall struct {
	ID       string            `json:"id"`
	Type     string            `json:"type"`
	Function llms.FunctionCall `json:"function"`
}

func (m *model) head(call *wire.Call) any {
	quirks := m.options.Quirks
	head := request{Model: call.Model, Stream: !quirks.Has(fault.NoStream), Temperature: call.OptionalTemperature(), Tools: call.Tools}
	// Mistral counts unasked, and refuses a field that it does not know.
	head.StreamOptions.IncludeUsage = head.Stream && !quirks.Has(fault.NoStreamUsage) && m.options.Vendor != "mistral"
	if quirks.Has(fault.NewTokenLimit) {
		head.MaxCompletionTokens = call.MaxTokens
	} else {
		head.MaxTokens = call.MaxTokens
	}
	if m.options.Vendor == "openrouter" {
		head.Reasoning.Effort = call.Effort
	} else {
		head.ReasoningEffort = call.Effort
	}
	if m.options.Vendor == "openai" { // Others store nothing unasked, and some refuse the field.
		head.Store = new(false)
	}
	if m.options.Vendor == "mistral" { // It caches nothing without a key.
		head.PromptCacheKey = call.CacheKey()
	}
	return head
}

func (m *model) system(call *wire.Call) []any {
	return []any{message{Role: "system", Content: m.content(m.encoder.CacheMarks, llms.TextPart(call.System))}}
}

func (m *model) exchange(_ *wire.Call, exchange wire.Exchange) ([]any, error) {
	if exchange.User != nil {
		return []any{message{Role: "user", Content: m.content(exchange.CacheMark, exchange.User...)}}, nil
	}
	assistant, err := m.assistant(exchange)
	if err != nil {
		return nil, err
	}
	messages := []any{assistant}
	for i, result := range exchange.Results {
		marked := exchange.CacheMark && i == len(exchange.Results)-1
		content := m.content(marked, llms.TextPart(result.Content))
		messages = append(messages, message{Role: "tool", ToolCallID: result.ToolCallID, Content: content})
	}
	return messages, nil
}

func (m *model) assistant(exchange wire.Exchange) (any, error) {
	needsReasoning := m.options.Quirks.Has(fault.NeedsReasoning)
	if exchange.Replay() && needsReasoning {
		stored := members{"reasoning_content": json.RawMessage(`""`)} // The message's own replaces it.
		err := json.Unmarshal(exchange.Native.JSON, &stored)
		return stored, err
	}
	if exchange.Replay() {
		return exchange.Native.JSON, nil
	}
	assistant := message{Role: "assistant", Content: exchange.Text}
	if needsReasoning {
		assistant.ReasoningContent = new("")
	}
	for _, call := range exchange.Calls {
		assistant.ToolCalls = append(assistant.ToolCalls, toolCall{ID: call.ID, Type: "function", Function: *call.FunctionCall})
	}
	return assistant, nil
}

// content returns a message's content. One text is a string, which is all that some servers take. In a conversation with
// cache marks it is always a list, so that a message keeps its form when the mark moves on.
func (m *model) content(marked bool, parts ...llms.ContentPart) any {
	if len(parts) == 1 && !m.encoder.CacheMarks {
		if only, ok := parts[0].(llms.TextContent); ok {
			return only.Text
		}
	}
	var list []part
	lastText := -1
	for _, given := range parts {
		switch given := given.(type) {
		case llms.TextContent:
			lastText = len(list)
			list = append(list, part{Type: "text", Text: &given.Text})
		case llms.BinaryContent:
			list = append(list, part{Type: "image_url", ImageURL: imageURL{URL: given.String()}})
		}
	}
	if marked && lastText >= 0 { // OpenRouter takes a mark only on a text.
		list[lastText].CacheControl.Type = "ephemeral"
	}
	return list
}
