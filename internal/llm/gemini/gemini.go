// Package gemini speaks Google's generateContent API, as the Gemini API and Vertex AI serve it. request.go writes a
// request, and thinking.go its settings for thinking. reader.go follows the chunks of the answer, and parts.go makes a
// reply of their parts.
//
// The native form of a reply is the array of its parts.
package gemini

import (
	"net/url"
	"strings"

	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
)

// New returns a model for one conversation. It is not safe for concurrent use.
func New(endpoint *wire.Endpoint, options wire.Options) llms.Model {
	encoder := &wire.Encoder{Head: newRequest, Field: "contents", Exchange: contents}
	return wire.NewModel(endpoint, encoder, func(call *wire.Call) (wire.Request, wire.Reader, error) {
		resource := "models/" + url.PathEscape(strings.TrimPrefix(call.Model, "models/"))
		request := wire.Request{Path: resource + ":streamGenerateContent", Query: url.Values{"alt": {"sse"}}}
		if options.Quirks.Has(fault.NoStream) {
			request = wire.Request{Path: resource + ":generateContent"}
		}
		return request, &reader{call: call}, nil
	})
}
