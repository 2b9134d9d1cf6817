// Package chat speaks OpenAI's Chat Completions API, in the dialects of the many servers that offer it.
//
// request.go writes a request. reader.go reads the answer, with calls.go for its tool calls, native.go and blocks.go for what
// must be sent back with it, and usage.go for its counts and cost.
package chat

import (
	"net/http"
	"strings"

	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
)

type model struct {
	options wire.Options
	encoder wire.Encoder
	endings endings
}

// New returns a model for one conversation. It is not safe for concurrent use.
func New(endpoint *wire.Endpoint, options wire.Options) llms.Model {
	m := &model{options: options}
	m.encoder = wire.Encoder{Head: m.head, Field: "messages", System: m.system, Exchange: m.exchange}
	return wire.NewModel(endpoint, &m.encoder, m.begin)
}

func (m *model) begin(call *wire.Call) (wire.Request, wire.Reader, error) {
	// Claude behind OpenRouter caches only where it is told to.
	m.encoder.CacheMarks = m.options.Vendor == "openrouter" && strings.Contains(call.Model, "claude")
	request := wire.Request{Path: "chat/completions"}
	if m.options.Vendor == "xai" { // Each of its servers has a cache of its own.
		request.Header = http.Header{"X-Grok-Conv-Id": {call.CacheKey()}}
	}
	return request, &reader{call: call, endings: &m.endings}, nil
}
