package wire

import (
	"context"
	"hash/crc32"
	"math"
	"strconv"

	"github.com/tmc/langchaingo/llms"
)

// Call is one call of llms.Model.GenerateContent.
type Call struct {
	Settings
	// Tools all have a Function.
	Tools []llms.Tool
	// IDs makes the ids of the reply's tool calls unique in the conversation.
	IDs CallIDs

	messages []llms.MessageContent // without the system prompt
	options  llms.CallOptions
	written  int // the bytes of the reply that have arrived
}

// Settings is what a request holds besides its tools and messages. What is at its zero value must not be sent.
type Settings struct {
	Model          string
	System         string
	MaxTokens      int
	Effort         string // none, minimal, low, medium, high, xhigh or max
	Temperature    float64
	HasTemperature bool
}

// NewCall reads the arguments of GenerateContent. Only the first message may be a system prompt.
func NewCall(messages []llms.MessageContent, options []llms.CallOption) *Call {
	call := &Call{messages: messages, IDs: CallIDs{History: messages}}
	call.options.Temperature = math.NaN() // or an unset temperature would look like 0
	for _, option := range options {
		option(&call.options)
	}
	call.Tools = call.options.Tools
	call.Model = call.options.Model
	call.MaxTokens = call.options.MaxTokens
	if !math.IsNaN(call.options.Temperature) {
		call.Temperature = call.options.Temperature
		call.HasTemperature = true
	}
	if thinking := llms.GetThinkingConfig(&call.options); thinking != nil {
		call.Effort = string(thinking.Effort)
	}
	if len(messages) > 0 && messages[0].Role == llms.ChatMessageTypeSystem {
		call.System = readExchange(messages[:1]).Text
		call.messages = messages[1:]
	}
	return call
}

// OptionalTemperature returns the temperature, or nil if none is set.
func (s Settings) OptionalTemperature() *float64 {
	if !s.HasTemperature {
		return nil
	}
	return &s.Temperature
}

// CacheKey returns a key that leads a worker's requests, and those of its forks, to the same prompt cache.
func (s Settings) CacheKey() string {
	return strconv.FormatUint(uint64(crc32.ChecksumIEEE([]byte(s.System))), 16)
}

// GotText passes a piece of the reply's text to the caller's streaming function, and returns that function's error.
func (c *Call) GotText(ctx context.Context, piece string) error {
	c.written += len(piece)
	if piece == "" || c.options.StreamingFunc == nil {
		return nil
	}
	return c.options.StreamingFunc(ctx, []byte(piece))
}

// GotThinking is GotText for a piece of the model's thinking.
func (c *Call) GotThinking(ctx context.Context, piece string) error {
	c.written += len(piece)
	if piece == "" || c.options.StreamingReasoningFunc == nil {
		return nil
	}
	return c.options.StreamingReasoningFunc(ctx, []byte(piece), nil)
}

// GotArguments counts a piece of a tool call's arguments, which is paid for even if the reply breaks off.
func (c *Call) GotArguments(piece string) { c.written += len(piece) }

// Written returns how many bytes of the reply have arrived.
func (c *Call) Written() int { return c.written }

// Exchanges returns the whole conversation, without the system prompt.
func (c *Call) Exchanges() (exchanges []Exchange) {
	for start := 0; start < len(c.messages); {
		end := exchangeEnd(c.messages, start)
		exchanges = append(exchanges, readExchange(c.messages[start:end]))
		start = end
	}
	return exchanges
}
