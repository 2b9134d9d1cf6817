// Package cli makes an agent CLI, such as Claude Code or Codex, one more llms.Model, so that a worker can run on the plan
// that the user has signed in to there.
//
// With its own tools off, a CLI is a model with a memory. A call (model.go) sends it what is new (prompt.go). The worker's
// tools are served to it over MCP (toolserver.go). When it calls one, that is the reply's tool call, and the MCP request
// stays open until the next call brings the result. The end of its turn is the final text.
//
// A Driver from a package below this one speaks to one kind of CLI, which a Launcher (launcher.go) starts as a Process
// (process.go) from a Program (program.go). variables.go says what it inherits, sandbox.go what it sees, and folders.go where
// it runs. run.go follows a CLI that is running, through mailbox.go. history.go tells whether it can go on from its own
// session, meter.go counts its tokens, and pool.go bounds how many run.
package cli

import (
	"context"
	"errors"

	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
)

// Driver speaks to one kind of CLI. Its errors are *fault.Error, with the remedy in the message.
type Driver interface {
	// Open readies the CLI for a conversation, with its own tools off. What it starts ends with the Environment.
	Open(ctx context.Context, environment *Environment, setup Setup) (Conversation, error)
	// CheckSignIn returns an error unless the CLI is new enough and signed in. It calls no model.
	CheckSignIn(ctx context.Context, environment *Environment) error
	// Variables names those that carry the CLI's own sign-in, which it gets although they look like credentials.
	Variables() []string
}

// ErrAPIKey is what CheckSignIn returns for a CLI that works, but not on a plan.
var ErrAPIKey = errors.New("it is signed in with an API key, which is billed by use, and not with a plan")

// Setup is what a conversation begins with.
type Setup struct {
	// Model is "" for the CLI's own default.
	Model  string
	System string
	Effort string
	Tools  ToolServer
	// Resume is the CLI's session to go on with, or "". If that fails, Open is called again without it.
	Resume string
	Events Events
}

// ToolServer is the MCP server, on streamable HTTP, that has the worker's tools.
type ToolServer struct {
	Name string
	URL  string
	// Token is the bearer token. It must not appear on a command line.
	Token string
	Tools []string
}

// Conversation is a CLI's session.
type Conversation interface {
	// Prompt sends a user's message of llms.TextContent and llms.BinaryContent parts, and returns at the end of the CLI's turn.
	// Anything but a real answer of the model is an error.
	Prompt(ctx context.Context, parts []llms.ContentPart) (wire.Stop, error)
}

// Events takes what a CLI reports. Each is a sign of life. The methods never block, and any goroutine may call them.
type Events interface {
	// Session gives the id by which the session can be resumed.
	Session(id string)
	// Text adds a piece to the model's message, and Thinking to its thinking.
	Text(piece string)
	Thinking(piece string)
	// NewMessage says that the text so far is not the final answer.
	NewMessage()
	// Calling announces a tool call. It comes after the text that precedes the call, which the call itself may outrun.
	Calling()
	// Used adds tokens that the CLI has counted, and that were not reported before.
	Used(tokens wire.Tokens)
	// Refused says that the CLI was refused a tool of its own.
	Refused(tool string)
	// Note tells the person of something, once.
	Note(note string)
	// Alive says that the model is at work, when there is nothing else to report.
	Alive()
}
