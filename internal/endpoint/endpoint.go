// Package endpoint serves MCP over stdio, streamable HTTP and SSE. It knows no tool: a Backend lists and runs them.
//
// Each user has an mcp-go server of their own (service.go). A message is checked against the limits (message.go) and
// given to its client (client.go). Each request becomes an exchange (exchange.go), which offers mcp-go the backend's
// tools (tools.go), and confirms or undoes the answer. On the way it may ask the client for its roots
// (roots.go), or a person for an approval (elicit.go, roundtrip.go). progress.go tells it how a long call goes.
//
// Streamable HTTP (streamable.go) is mcp-go's server behind a response writer of ours (response.go). stdio.go and
// sse.go share connection.go, which says why they are not mcp-go's. handler.go holds the HTTP routes.
package endpoint

import (
	"context"
	"encoding/json"
	"log/slog"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

// Backend lists and runs the tools of each user. Its methods are called concurrently.
type Backend interface {
	// Tools returns the user's tools in the order to show them. It is called on every tools/list.
	Tools(ctx context.Context, user string) ([]tool.Tool, error)
	// Call runs a tool, known or not, and may block for minutes. An error becomes a tool error with its text.
	Call(ctx context.Context, request Request) (Answer, error)
	// Decide records a person's answer to an approval: allow, always or deny.
	Decide(ctx context.Context, user, approvalID, decision string) error
	// WatchTools calls changed whenever a user's tools have changed, until ctx is done.
	WatchTools(ctx context.Context, changed func(user string))
}

// Request is one tool call.
type Request struct {
	User, Tool string
	Arguments  json.RawMessage // byte for byte what the client sent
	// OnWait is set if the client asked for progress. A call that waits gives it a function that says how the work is going.
	OnWait func(activity func(context.Context) string) `json:"-"`
}

// Answer is the outcome of a call that succeeded.
type Answer struct {
	Structured json.RawMessage
	Text       string
	// Exactly one of Confirm and Undo is called, if they are set: Confirm once the answer has been written to a call that
	// was not cancelled, and otherwise Undo. The client does not wait for Confirm.
	Confirm, Undo func()
	// Approvals are those that ended this call's wait early.
	Approvals []Approval
	// Resume is set with Approvals. It returns the call that goes on waiting for so long. With 0, that call only reports.
	Resume func(wait time.Duration) Request
	// WaitLeft is how much longer the call would have waited.
	WaitLeft time.Duration
}

// Approval is a worker's request that a person can answer. Reason is all that the person reads below the summary:
// why it asks, an edit's preview, and how far "always" reaches.
type Approval struct{ ID, Agent, Tool, Summary, Reason string }

// Options is what the server says about itself, and where it logs.
type Options struct {
	Name, Version, Instructions string
	Log                         *slog.Logger // nil logs nothing
}
