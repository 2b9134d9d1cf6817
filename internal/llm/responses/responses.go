// Package responses speaks OpenAI's Responses API, and asks the provider to store nothing. request.go writes a request,
// reader.go follows the events of its answer, and output.go turns the finished response into a reply.
//
// The native form of a reply is the array of its output items.
package responses

import (
	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
)

// New returns a model for one conversation. It is not safe for concurrent use.
func New(endpoint *wire.Endpoint, options wire.Options) llms.Model {
	head := func(call *wire.Call) any { return newRequest(call, options) }
	items := func(_ *wire.Call, exchange wire.Exchange) ([]any, error) {
		return inputItems(exchange, namespaceFor(options)), nil
	}
	encoder := &wire.Encoder{Head: head, Field: "input", Exchange: items}
	return wire.NewModel(endpoint, encoder, func(call *wire.Call) (wire.Request, wire.Reader, error) {
		return wire.Request{Path: "responses"}, &reader{call: call}, nil
	})
}
