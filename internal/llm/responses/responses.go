// Package responses speaks OpenAI's Responses API, and asks the provider to store nothing. request.go writes a request,
// reader.go follows the events of its answer, and output.go turns the finished response into a reply.
//
// The native form of a reply is the array of its output items.
package responses

import (
	"context"

	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
)

type model struct {
	endpoint *wire.Endpoint
	encoder  wire.Encoder
}

// New returns a model for one conversation. It is not safe for concurrent use.
func New(endpoint *wire.Endpoint, options wire.Options) llms.Model {
	head := func(call *wire.Call) any { return newRequest(call, options) }
	items := func(_ *wire.Call, exchange wire.Exchange) ([]any, error) {
		return inputItems(exchange, namespaceFor(options)), nil
	}
	return &model{endpoint: endpoint, encoder: wire.Encoder{Head: head, Field: "input", Exchange: items}}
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
	return call.Send(ctx, m.endpoint, wire.Request{Path: "responses", Body: body}, &reader{call: call})
}

// Call implements llms.Model.
func (m *model) Call(ctx context.Context, prompt string, options ...llms.CallOption) (string, error) {
	return llms.GenerateFromSinglePrompt(ctx, m, prompt, options...)
}
