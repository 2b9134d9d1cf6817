// Package bedrock reaches models on a cloud.
package bedrock

import (
	"context"

	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
)

// Cloud is the provider. It is safe for concurrent use.
type Cloud struct{}

// New returns a Cloud, and reads no file. endpoint has no Credentials, and a Base only if the user has set one.
func New(endpoint wire.Endpoint, getenv func(string) string, secrets *secret.Set) *Cloud {
	return &Cloud{}
}

// SetupProblem returns what a person must do before the cloud can be used, or "". It is quick, and uses no network.
func (c *Cloud) SetupProblem() string { return "set it up" }

// Model returns the named model for one conversation, and the name of the API that it speaks.
func (c *Cloud) Model(ctx context.Context, name string, options wire.Options) (model llms.Model, api string, err error) {
	return nil, "", nil
}
