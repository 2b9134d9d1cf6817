// Package anthropic speaks Anthropic's Messages API: to Anthropic, to the clouds that serve Claude, and to gateways.
//
// request.go writes a request, and settings.go knows which settings each model takes. reader.go builds the reply from
// the events of a stream, and block.go holds one content block of that reply.
package anthropic

import (
	"context"
	"net/http"

	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
)

const apiVersion = "2023-06-01"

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
	endpoint *wire.Endpoint
	options  wire.Options
	cloud    *Cloud // nil for the API's own form
	encoder  wire.Encoder
}

// New returns a model for one conversation.
func New(endpoint *wire.Endpoint, options wire.Options) llms.Model {
	return newModel(endpoint, options, nil)
}

// NewOnCloud is New for Claude on a cloud.
func NewOnCloud(endpoint *wire.Endpoint, options wire.Options, cloud Cloud) llms.Model {
	return newModel(endpoint, options, &cloud)
}

func newModel(endpoint *wire.Endpoint, options wire.Options, cloud *Cloud) *model {
	m := &model{endpoint: endpoint, options: options, cloud: cloud}
	m.encoder = wire.Encoder{Head: m.head, Field: "messages", Exchange: messagesOf, CacheMarks: true}
	return m
}

// Call implements llms.Model.
func (m *model) Call(ctx context.Context, prompt string, options ...llms.CallOption) (string, error) {
	return llms.GenerateFromSinglePrompt(ctx, m, prompt, options...)
}

// GenerateContent implements llms.Model.
func (m *model) GenerateContent(
	ctx context.Context, messages []llms.MessageContent, options ...llms.CallOption,
) (*llms.ContentResponse, error) {
	call := wire.NewCall(messages, options)
	if err := m.check(call.Settings); err != nil {
		return nil, err
	}
	body, err := m.encoder.Encode(call)
	if err != nil {
		return nil, wire.AsFault(err)
	}
	request := wire.Request{Path: "messages", Header: http.Header{"Anthropic-Version": {apiVersion}}, Body: body}
	if m.cloud != nil {
		request = wire.Request{Path: m.cloud.Path(call.Model), Body: body}
	}
	return call.Send(ctx, m.endpoint, request, &reader{call: call})
}
