// Package stock runs langchaingo's own openai and anthropic adapters, unmodified. They serve gateways that cannot stream,
// and Go programs that bring one.
//
// Fit gives an adapter its messages and options in the form that it needs (openai.go, anthropic.go). Chat and Anthropic
// also build the adapter, with an HTTP client that leads to a provider's endpoint (client.go).
package stock

import (
	"context"

	"github.com/tmc/langchaingo/llms"
	"github.com/tmc/langchaingo/llms/anthropic"
	"github.com/tmc/langchaingo/llms/openai"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
)

// defaultTemperature is the default of both APIs, and the only temperature that most reasoning models take. The adapters
// always send one, and would send 0 for none.
const defaultTemperature = 1

// Key returns the provider's key. The adapters cannot be built without one.
type Key func(context.Context) (string, error)

// Fit returns a model that makes up for the wrong defaults of a stock adapter. Any other model is returned as it is.
func Fit(model llms.Model, options wire.Options) llms.Model {
	switch adapter := model.(type) {
	case *openai.LLM:
		return fitOpenAI(adapter, options)
	case *anthropic.LLM:
		return fitAnthropic(adapter, options)
	}
	return model
}
