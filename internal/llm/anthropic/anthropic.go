// Package anthropic speaks one provider's API.
package anthropic

import (
	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
)

// New returns a model for one conversation.
func New(endpoint *wire.Endpoint, options wire.Options) llms.Model { return nil }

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

// NewOnCloud is New for Claude on a cloud.
func NewOnCloud(endpoint *wire.Endpoint, options wire.Options, cloud Cloud) llms.Model { return nil }
