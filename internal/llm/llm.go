// Package llm calls language models. Every provider sits behind langchaingo's llms.Model, and a Registry adds what a
// long-running worker needs around it: replies that can be sent back unchanged, typed errors, retries, fallbacks,
// context windows and prices.
//
// A call goes from Registry.Complete (retry.go) to one model (model.go), which converts the messages (conversation.go)
// and reads the result (reply.go). Between them, apiModel (api.go) has chat.go, responses.go, anthropic.go or gemini.go
// write the request, sends it (http.go), and classifies a failure (classify.go). spend.go counts what a call used, and
// says which models a limit in dollars cannot hold for.
package llm

import (
	"encoding/json"

	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

// Request is one model call. A setting left at its zero value is not sent.
type Request struct {
	System          string
	Tools           []tool.Definition
	Messages        []Message
	Temperature     *float64
	ReasoningEffort string
	MaxOutputTokens int
	// NoRetry turns retries off: each model is asked one time, to see whether an outage is over.
	NoRetry bool
}

// Role says who wrote a message.
type Role int

// The roles. A user message may follow another, or a tool result.
const (
	User Role = iota
	Assistant
	ToolResult
)

// Message is one entry of a conversation.
type Message struct {
	Role Role
	Text string

	// Calls, Model and Raw are those of an Assistant message's Reply.
	Calls []Call
	Model string
	Raw   json.RawMessage
	// HistoryChanged says that something before this Assistant message has changed since it was written. Its thinking
	// is then left out, because the provider would reject it.
	HistoryChanged bool

	// CallID, ToolName, Failed and Images belong to a ToolResult.
	CallID   string
	ToolName string
	Failed   bool
	Images   []Image
}

// Call is a model's call of a tool. Its ID is never empty, and is unique in its conversation. Arguments are exactly
// what the model wrote, so they need not be JSON.
type Call struct {
	ID        string `json:"id,omitempty"`
	Name      string `json:"name,omitempty"`
	Arguments string `json:"arguments,omitempty"`
}

// Image is a picture that a tool returned.
type Image struct {
	MediaType string `json:"media_type,omitempty"`
	Data      []byte `json:"data,omitempty"`
}

// Stop says why a reply ended.
type Stop int

// The values are stored, so they never change.
const (
	// Finished is a whole reply. It may be empty.
	Finished Stop = iota
	// Truncated is a reply that the output limit ended. It has no calls.
	Truncated
	// Filtered is a reply that the provider withheld or the model refused. It has no calls.
	Filtered
)

// Reply is a model's answer.
type Reply struct {
	// Model is the PROVIDER/NAME that answered, which may be a fallback.
	Model string `json:"model,omitempty"`
	Text  string `json:"text,omitempty"`
	Calls []Call `json:"calls,omitempty"`
	// Raw is the provider's own form of the reply, keyed by the API's name, to send back. It is nil if Text and Calls suffice.
	Raw   json.RawMessage `json:"raw,omitempty"`
	Stop  Stop            `json:"stop,omitempty"`
	Usage Usage           `json:"usage,omitzero"`
}

// Usage is the provider's own count for one call. A count that is missing or zero is estimated.
type Usage struct {
	// InputTokens includes CachedTokens, and OutputTokens includes thinking.
	InputTokens  int64 `json:"input_tokens,omitempty"`
	CachedTokens int64 `json:"cached_tokens,omitempty"`
	OutputTokens int64 `json:"output_tokens,omitempty"`
	// CostUSD is nil if the price is unknown.
	CostUSD *float64 `json:"cost_usd,omitempty"`

	inputEstimated bool
}

const bytesPerToken, tokensPerImage = 4, 1500

// Estimate returns roughly how many tokens a request takes, without reading its text.
func Estimate(request Request) int {
	size, images := measure(request)
	return size/bytesPerToken + images*tokensPerImage
}

// measure returns the bytes of text in a request, and the number of its images.
func measure(request Request) (size, images int) {
	const framing = 16 // the bytes of JSON around each item
	size = len(request.System)
	for _, tool := range request.Tools {
		size += framing + len(tool.Name) + len(tool.Description) + len(tool.Schema)
	}
	for i := range request.Messages {
		message := &request.Messages[i]
		size += framing + len(message.Text)
		for _, call := range message.Calls {
			size += framing + len(call.Name) + len(call.Arguments)
		}
		images += len(message.Images)
	}
	return size, images
}
