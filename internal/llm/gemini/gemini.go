// Package gemini speaks Google's generateContent API, as the Gemini API and Vertex AI serve it. request.go writes a
// request, and thinking.go its settings for thinking. reader.go follows the chunks of the answer, and parts.go makes a
// reply of their parts.
//
// The native form of a reply is the array of its parts.
package gemini

import (
	"context"
	"net/url"
	"strings"

	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
)

type model struct {
	endpoint *wire.Endpoint
	streams  bool
	encoder  wire.Encoder
}

// New returns a model for one conversation. It is not safe for concurrent use.
func New(endpoint *wire.Endpoint, options wire.Options) llms.Model {
	return &model{
		endpoint: endpoint,
		streams:  !options.Quirks.Has(fault.NoStream),
		encoder:  wire.Encoder{Head: newRequest, Field: "contents", Exchange: contents},
	}
}

// GenerateContent implements llms.Model.
func (m *model) GenerateContent(
	ctx context.Context, messages []llms.MessageContent, options ...llms.CallOption,
) (*llms.ContentResponse, error) {
	call := wire.NewCall(messages, options)
	body, err := m.encoder.Encode(call)
	if err != nil {
		return nil, wire.AsFault(err)
	}
	resource := "models/" + url.PathEscape(strings.TrimPrefix(call.Model, "models/"))
	request := wire.Request{Path: resource + ":generateContent", Body: body}
	if m.streams {
		request.Path = resource + ":streamGenerateContent"
		request.Query = url.Values{"alt": {"sse"}}
	}
	return call.Send(ctx, m.endpoint, request, &reader{call: call})
}

// Call implements llms.Model.
func (m *model) Call(ctx context.Context, prompt string, options ...llms.CallOption) (string, error) {
	return llms.GenerateFromSinglePrompt(ctx, m, prompt, options...)
}
