package anthropic

import (
	"encoding/json"
	"strings"

	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
)

// emptyText stands in where the API refuses a blank text that cannot be left out.
const emptyText = "[empty]"

// head is all of a request but its messages.
type head struct {
	Model        string          `json:"model,omitempty"`
	Version      string          `json:"anthropic_version,omitempty"`
	MaxTokens    int             `json:"max_tokens"`
	Stream       bool            `json:"stream,omitempty"`
	Temperature  *float64        `json:"temperature,omitempty"`
	Thinking     *thinkingConfig `json:"thinking,omitempty"`
	OutputConfig *outputConfig   `json:"output_config,omitempty"`
	Tools        []tool          `json:"tools,omitempty"`
	System       []content       `json:"system,omitempty"`
}

type tool struct {
	Name         string            `json:"name"`
	Description  string            `json:"description,omitempty"`
	InputSchema  any               `json:"input_schema"`
	CacheControl wire.CacheControl `json:"cache_control,omitzero"`
}

type message struct {
	Role    string `json:"role"`
	Content any    `json:"content"` // []content, or the stored blocks of a reply
}

// content is a content block of a request.
type content struct {
	Type   string       `json:"type"`
	Text   string       `json:"text,omitempty"`
	Source *imageSource `json:"source,omitempty"`

	ID    string          `json:"id,omitempty"`
	Name  *string         `json:"name,omitempty"`
	Input json.RawMessage `json:"input,omitempty"`

	ToolUseID string `json:"tool_use_id,omitempty"`
	Result    string `json:"content,omitempty"`
	IsError   bool   `json:"is_error,omitempty"`

	CacheControl wire.CacheControl `json:"cache_control,omitzero"`
}

type imageSource struct {
	Type      string `json:"type"`
	MediaType string `json:"media_type"`
	Data      []byte `json:"data"`
}

func (m *model) head(call *wire.Call) any {
	h := head{
		Model:       call.Model,
		MaxTokens:   m.maxTokens(call.Settings),
		Stream:      !m.options.Quirks.Has(fault.NoStream),
		Temperature: call.OptionalTemperature(),
	}
	h.Thinking, h.OutputConfig = m.thinking(call.Settings)
	if m.cloud != nil {
		h.Model = ""
		h.Version = m.cloud.Version
		h.Stream = !m.cloud.StreamInPath
	}
	for _, offered := range call.Tools {
		function := offered.Function
		h.Tools = append(h.Tools, tool{Name: function.Name, Description: function.Description, InputSchema: function.Parameters})
	}
	// The tools and the system prompt are cached first, and the workers of one template share them.
	if !isBlank(call.System) {
		h.System = []content{{Type: "text", Text: call.System, CacheControl: wire.CacheControl{Type: "ephemeral"}}}
	} else if len(h.Tools) > 0 {
		h.Tools[len(h.Tools)-1].CacheControl.Type = "ephemeral"
	}
	return h
}

// messagesOf returns the messages of an exchange. Only a user's message gets a cache mark, so thinking never does.
func messagesOf(_ *wire.Call, exchange wire.Exchange) ([]any, error) {
	var messages []any
	var stored []json.RawMessage
	if exchange.Replay() && json.Unmarshal(exchange.Native.JSON, &stored) == nil && len(stored) > 0 {
		messages = append(messages, message{Role: "assistant", Content: stored})
	} else if blocks := assistantContent(exchange); len(blocks) > 0 {
		messages = append(messages, message{Role: "assistant", Content: blocks})
	}
	if blocks := userContent(exchange); len(blocks) > 0 {
		if exchange.CacheMark {
			blocks[len(blocks)-1].CacheControl.Type = "ephemeral"
		}
		messages = append(messages, message{Role: "user", Content: blocks})
	}
	return messages, nil
}

func assistantContent(exchange wire.Exchange) (blocks []content) {
	if exchange.User == nil && !isBlank(exchange.Text) {
		blocks = append(blocks, content{Type: "text", Text: exchange.Text})
	}
	for _, call := range exchange.Calls {
		input := json.RawMessage(call.FunctionCall.Arguments)
		blocks = append(blocks, content{Type: "tool_use", ID: call.ID, Name: &call.FunctionCall.Name, Input: input})
	}
	return blocks
}

func userContent(exchange wire.Exchange) (blocks []content) {
	for _, result := range exchange.Results {
		block := content{Type: "tool_result", ToolUseID: result.ToolCallID, Result: result.Content, IsError: result.Failed}
		if result.Failed && isBlank(result.Content) { // The API refuses an error without content.
			block.Result = emptyText
		}
		blocks = append(blocks, block)
	}
	for _, part := range exchange.User {
		switch part := part.(type) {
		case llms.TextContent:
			if isBlank(part.Text) { // Without the message, the request could end with the assistant's.
				part.Text = emptyText
			}
			blocks = append(blocks, content{Type: "text", Text: part.Text})
		case llms.BinaryContent:
			source := &imageSource{Type: "base64", MediaType: part.MIMEType, Data: part.Data}
			blocks = append(blocks, content{Type: "image", Source: source})
		}
	}
	return blocks
}

// isBlank reports whether the API refuses a text block with this text.
func isBlank(text string) bool { return strings.TrimSpace(text) == "" }
