// Package chat speaks OpenAI's Chat Completions API, in the dialects of the many servers that offer it.
//
// request.go writes a request. reader.go reads the answer, with calls.go for its tool calls, native.go and blocks.go for what
// must be sent back with it, and usage.go for its counts and cost.
package chat

import (
	"context"

	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
)

type model struct {
	endpoint *wire.Endpoint
	options  wire.Options
	encoder  wire.Encoder
}

// New returns a model for one conversation. It is not safe for concurrent use.
func New(endpoint *wire.Endpoint, options wire.Options) llms.Model {
	m := &model{endpoint: endpoint, options: options}
	m.encoder = wire.Encoder{Head: m.head, Field: "messages", System: m.system, Exchange: m.exchange}
	return m
}

// GenerateContent implements llms.Model.
func (m *model) GenerateContent(
	ctx context.Context, messages []llms.MessageContent, options ...llms.CallOption,
) (*llms.ContentResponse, error) {
	call := wire.NewCall(messages, options)
	m.encoder.CacheMarks = m.needsCacheMarks(call)
	body, err := m.encoder.Encode(call)
	if err != nil {
		return nil, wire.AsFault(err)
	}
	return call.Send(ctx, m.endpoint, wire.Request{Path: "chat/completions", Body: body}, &reader{call: call})
}

// Call implements llms.Model.
func (m *model) Call(ctx context.Context, prompt string, options ...llms.CallOption) (string, error) {
	return llms.GenerateFromSinglePrompt(ctx, m, prompt, options...)
}
