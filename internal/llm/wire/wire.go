// Package wire holds what the packages for the providers' APIs share. Each of those is an llms.Model for one
// conversation (model.go), and makes a call in three steps:
//
//  1. NewCall (call.go) reads langchaingo's messages and options.
//  2. An Encoder (encoder.go) turns the call into a Body (body.go), and encodes only what the last call did not have.
//  3. Call.Send (stream.go) sends that to an Endpoint (endpoint.go), and gives the events of the answer to the API's
//     Reader, which builds a Reply (reply.go).
package wire

import (
	"encoding/json"
	"strings"

	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
)

// Options is what an API's package knows of the model that it calls.
type Options struct {
	// Vendor is the built-in provider that serves the model, such as "openrouter", whatever name the user gave it. It is
	// "" for a gateway or a local server.
	Vendor string
	Quirks fault.Quirks
	// MaxOutput is the most tokens that the model can write, or 0 if that is not known.
	MaxOutput int
}

// Native is a part of an assistant message that holds the reply as its API wrote it. The embedded type makes it an
// llms.ContentPart.
type Native struct {
	llms.TextContent
	// JSON is the Reply.Native of that reply.
	JSON json.RawMessage
	// Stale says that the provider would refuse the thinking in JSON, so the message must be sent without it.
	Stale bool
}

// Failed is a part that follows the llms.ToolCallResponse of a tool that failed.
type Failed struct{ llms.TextContent }

// CacheControl is the mark that asks Claude to cache everything up to it. A request may have four, and ours have three.
type CacheControl struct {
	Type string `json:"type"`
}

// ObjectOrEmpty returns a call's arguments if they are a JSON object, and else {}. Providers reject anything else in
// the history, some of them with a 500 on every later request.
func ObjectOrEmpty(arguments string) string {
	if strings.HasPrefix(strings.TrimSpace(arguments), "{") && json.Valid([]byte(arguments)) {
		return arguments
	}
	return "{}"
}
