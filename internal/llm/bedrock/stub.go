package bedrock

import (
	"github.com/mcpsubagents/mcp-subagents/internal/llm/cloud"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
)

// New is NewProvider for a caller without a cloud.Setup.
func New(endpoint wire.Endpoint, getenv func(string) string, secrets *secret.Set) cloud.Provider {
	return NewProvider(cloud.Setup{Endpoint: endpoint, Getenv: getenv, Secrets: secrets})
}
