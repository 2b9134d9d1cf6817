// Package gemini speaks one provider's API.
package gemini

import (
	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
)

// New returns a model for one conversation.
func New(endpoint *wire.Endpoint, options wire.Options) llms.Model { return nil }
