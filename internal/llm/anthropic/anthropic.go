// Package anthropic speaks Anthropic's Messages API: to Anthropic, to the clouds that serve Claude, and to gateways.
//
// request.go writes a request, and settings.go knows which settings each model takes. reader.go builds the reply from
// the events of a stream, and block.go holds one content block of that reply.
package anthropic

import (
	"net/http"

	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
)

// Cloud says how a cloud's form of the API differs from Anthropic's own. There the model is named in the path, and the
// API's version in the body.
type Cloud struct {
	// Version is the body's anthropic_version.
	Version string
	// Path returns the escaped path of a streamed call of a model.
	Path func(model string) string
	// StreamInPath says that the body must have no member "stream".
	StreamInPath bool
}

type model struct {
	options wire.Options
	cloud   *Cloud // nil for the API's own form
}

// New returns a model for one conversation. It is not safe for concurrent use.
func New(endpoint *wire.Endpoint, options wire.Options) llms.Model {
	return NewOnCloud(endpoint, options, nil)
}

// NewOnCloud is New for Claude on a cloud.
func NewOnCloud(endpoint *wire.Endpoint, options wire.Options, cloud *Cloud) llms.Model {
	m := &model{options: options, cloud: cloud}
	encoder := &wire.Encoder{Head: m.head, Field: "messages", Exchange: messagesOf, CacheMarks: true}
	return wire.NewModel(endpoint, encoder, func(call *wire.Call) (wire.Request, wire.Reader, error) {
		request := wire.Request{Path: "messages", Header: http.Header{"Anthropic-Version": {"2023-06-01"}}}
		if m.cloud != nil {
			request = wire.Request{Path: m.cloud.Path(call.Model)}
		}
		return request, &reader{call: call}, m.check(call.Settings)
	})
}
