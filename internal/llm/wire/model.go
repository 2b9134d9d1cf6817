package wire

import (
	"context"

	"github.com/tmc/langchaingo/llms"
)

// NewModel returns a model for one conversation, which is not safe for concurrent use. For each call, begin returns the
// request, to which the encoder adds the body, and the reader of the answer.
func NewModel(endpoint *Endpoint, encoder *Encoder, begin func(*Call) (Request, Reader, error)) ModelFunc {
	return func(ctx context.Context, messages []llms.MessageContent, options []llms.CallOption) (*llms.ContentResponse, error) {
		call := NewCall(messages, options)
		request, reader, err := begin(call)
		if err != nil {
			return nil, err
		}
		if request.Body, err = encoder.Encode(call); err != nil {
			return nil, AsFault(err)
		}
		return call.Send(ctx, endpoint, request, reader)
	}
}

// ModelFunc makes a function an llms.Model.
type ModelFunc func(context.Context, []llms.MessageContent, []llms.CallOption) (*llms.ContentResponse, error)

// GenerateContent implements llms.Model.
func (f ModelFunc) GenerateContent(
	ctx context.Context, messages []llms.MessageContent, options ...llms.CallOption,
) (*llms.ContentResponse, error) {
	return f(ctx, messages, options)
}

// Call implements llms.Model.
func (f ModelFunc) Call(ctx context.Context, prompt string, options ...llms.CallOption) (string, error) {
	return llms.GenerateFromSinglePrompt(ctx, f, prompt, options...)
}
