// Package stock runs langchaingo's own adapters, for gateways that cannot stream.
package stock

import (
	"context"

	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
)

// Key returns the provider's key, or "" if it needs none.
type Key func(context.Context) (string, error)

// Chat returns langchaingo's openai adapter for an endpoint.
func Chat(endpoint *wire.Endpoint, options wire.Options, key Key) llms.Model { return nil }

// Anthropic returns langchaingo's anthropic adapter for an endpoint.
func Anthropic(endpoint *wire.Endpoint, options wire.Options, key Key) llms.Model { return nil }
