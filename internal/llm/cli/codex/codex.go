// Package codex drives one kind of agent CLI.
package codex

import (
	"context"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/cli"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
)

// Driver implements cli.Driver.
type Driver struct{}

// Open implements cli.Driver.
func (Driver) Open(context.Context, *cli.Environment, cli.Setup) (cli.Conversation, error) {
	return nil, fault.New(fault.Rejected, "not built yet")
}

// CheckSignIn implements cli.Driver.
func (Driver) CheckSignIn(context.Context, *cli.Environment) error {
	return fault.New(fault.Rejected, "not built yet")
}

// Variables implements cli.Driver.
func (Driver) Variables() []string { return nil }
