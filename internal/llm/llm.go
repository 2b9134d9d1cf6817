// Package llm calls language models. Every provider sits behind langchaingo's llms.Model, and a Registry adds what a
// long-running worker needs around it: replies that can be sent back unchanged, typed errors, retries, fallbacks,
// context windows and prices.
//
// A call goes from Registry.Complete (retry.go) to one model (model.go), which adjusts the settings (sampling.go),
// converts the messages (conversation.go) and reads the result. The llms.Model in between (apis.go) comes from
// a package below this one, or from a Go program. spend.go counts what a call used. plans.go has the providers that
// run on an agent CLI, and login.go has what the first run needs to know of plans.
package llm

import (
	"encoding/json"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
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
	// Summary says that Messages are only the first part of the Session's conversation, and a request to summarise them.
	Summary bool
	// Last says that the caller will not ask again after an empty reply, so a doubtful text is better than none.
	Last bool
	// NoRetry turns retries off: each model is asked one time, to see whether an outage is over.
	NoRetry bool
	// Session is that of the conversation's earlier calls, whose work it saves. It may be nil. It keeps Messages, to compare
	// them with the next call's, so they may be appended to afterwards, but never changed in place.
	Session *Session
	// Observer is told how the call goes. It may be nil.
	Observer Observer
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
	ID        string
	Name      string
	Arguments string
}

// Image is a picture that a tool returned.
type Image struct {
	MediaType string
	Data      []byte
}

// Stop says why a reply ended.
type Stop = wire.Stop

// The reasons.
const (
	Finished  = wire.Finished
	Truncated = wire.Truncated
	Filtered  = wire.Filtered
)

// Reply is a model's answer.
type Reply struct {
	// Model is the PROVIDER/NAME that answered, which may be a fallback.
	Model string
	Text  string
	Calls []Call
	// Raw is the provider's own form of the reply, keyed by the API's name, to send back. It is nil if Text and Calls suffice.
	Raw   json.RawMessage
	Stop  Stop
	Usage Usage
	// DroppedThinking says that the provider refused the thinking of earlier replies. They must have HistoryChanged from now on.
	DroppedThinking bool
	// Notes tell a person of what was changed in the request, such as a temperature that the model does not take.
	Notes []string
}

// Usage is the provider's own count for one call. A count that is missing or zero is estimated.
type Usage struct {
	// InputTokens includes CachedTokens, and OutputTokens includes thinking.
	InputTokens  int64
	CachedTokens int64
	OutputTokens int64
	// CostUSD is nil if the price is unknown.
	CostUSD *float64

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
