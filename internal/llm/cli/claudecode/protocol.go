package claudecode

import (
	"encoding/json"
	"errors"

	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
)

// prompt is a line of Claude Code's input.
type prompt struct {
	Type string `json:"type"`
	// Verbatim keeps the text from being taken for a /command, and an @path in it from being read.
	Verbatim bool    `json:"client_composed"`
	Message  message `json:"message"`
}

func promptOf(parts []llms.ContentPart) prompt {
	var content []block
	for _, part := range parts {
		switch part := part.(type) {
		case llms.TextContent:
			if part.Text != "" {
				content = append(content, block{Type: "text", Text: part.Text})
			}
		case llms.BinaryContent:
			content = append(content, block{Type: "image", Source: image{Type: "base64", MediaType: part.MIMEType, Data: part.Data}})
		}
	}
	return prompt{Type: "user", Verbatim: true, Message: message{Role: "user", Content: content}}
}

// line is a line of Claude Code's output. Its type and subtype say which of the fields it has.
type line struct {
	Type    string `json:"type"`
	Subtype string `json:"subtype"`

	// system
	Session   string   `json:"session_id"`
	Version   string   `json:"claude_code_version"`
	Tools     []string `json:"tools"`
	KeySource string   `json:"apiKeySource"`
	ToolName  string   `json:"tool_name"`

	// assistant, user and stream_event
	Message   message     `json:"message"`
	Error     string      `json:"error"`
	Synthetic bool        `json:"isSynthetic"`
	Event     streamEvent `json:"event"`

	// rate_limit_event
	Limit rateLimit `json:"rate_limit_info"`

	// result
	IsError        bool     `json:"is_error"`
	Result         string   `json:"result"`
	Errors         []string `json:"errors"`
	Status         int      `json:"api_error_status"`
	StopReason     string   `json:"stop_reason"`
	TerminalReason string   `json:"terminal_reason"`
}

// parseLine reports false for anything but an object with a type. Kinds of line that are not read here have fields of
// the same names and other shapes, which are left empty.
func parseLine(data []byte) (parsed line, ok bool) {
	err := json.Unmarshal(data, &parsed)
	_, otherShape := errors.AsType[*json.UnmarshalTypeError](err)
	return parsed, parsed.Type != "" && (err == nil || otherShape)
}

// syntheticModel is the model of a message that Claude Code wrote itself.
const syntheticModel = "<synthetic>"

type message struct {
	ID      string  `json:"id,omitempty"`
	Role    string  `json:"role"`
	Model   string  `json:"model,omitempty"`
	Content []block `json:"content"`
	Usage   usage   `json:"usage,omitzero"`
}

// block is a part of a message, or a delta of one.
type block struct {
	Type       string `json:"type"`
	Text       string `json:"text,omitempty"`
	Thinking   string `json:"thinking,omitempty"`
	Name       string `json:"name,omitempty"`
	Source     image  `json:"source,omitzero"`
	StopReason string `json:"stop_reason,omitempty"`
}

type image struct {
	Type      string `json:"type"`
	MediaType string `json:"media_type"`
	Data      []byte `json:"data"`
}

// streamEvent is an event of the Messages API.
type streamEvent struct {
	Type    string  `json:"type"`
	Message message `json:"message"`
	Delta   block   `json:"delta"`
	Usage   usage   `json:"usage"`
}

// usage is a message's count so far. A later one may leave out what has not changed.
type usage struct {
	Input      int64 `json:"input_tokens"`
	CacheRead  int64 `json:"cache_read_input_tokens"`
	CacheWrite int64 `json:"cache_creation_input_tokens"`
	Output     int64 `json:"output_tokens"`
}

// advance takes in a later count of the same message, and returns what that adds.
func (u *usage) advance(later usage) wire.Tokens {
	raise := func(count *int64, to int64) int64 {
		added := max(to-*count, 0)
		*count += added
		return added
	}
	added := wire.Tokens{
		Cached:     raise(&u.CacheRead, later.CacheRead),
		CacheWrite: raise(&u.CacheWrite, later.CacheWrite),
		Output:     raise(&u.Output, later.Output),
	}
	added.Input = raise(&u.Input, later.Input) + added.Cached + added.CacheWrite
	return added
}

type rateLimit struct {
	Status    string `json:"status"`
	ResetsAt  int64  `json:"resetsAt"` // in Unix seconds
	ErrorCode string `json:"errorCode"`
}
