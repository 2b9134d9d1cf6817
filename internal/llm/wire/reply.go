package wire

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tmc/langchaingo/llms"
)

// Stop says why a reply ended.
type Stop int

// The reasons, from the best to the worst.
const (
	// Finished is a whole reply. It may be empty.
	Finished Stop = iota
	// Truncated is a reply that the output limit ended. It has no calls.
	Truncated
	// Filtered is a reply that the provider withheld or the model refused. It has no calls.
	Filtered
)

// StopOf reads a stop reason in the words of any provider.
func StopOf(reason string) Stop {
	switch {
	case says(reason, "length", "maxtokens", "maxoutputtokens", "contextwindow", "pauseturn", "continuation"):
		return Truncated
	case says(reason, "filter", "refusal", "safety", "recitation", "blocklist", "prohibited", "spii", "guardrail", "sensitive",
		"escalation", "puplimited", "language", "armor"):
		return Filtered
	}
	return Finished
}

// IsFailure reports whether a stop reason says that the provider gave up.
func IsFailure(reason string) bool {
	return says(reason, "error", "abort", "cancel", "timeout", "insufficient", "malformed")
}

// IsForCalls reports whether a stop reason says that the model has called tools.
func IsForCalls(reason string) bool { return says(reason, "toolcall", "tooluse", "functioncall") }

// says reports whether a stop reason has one of the words, whatever its case and its underscores.
func says(reason string, words ...string) bool {
	reason = strings.ReplaceAll(strings.ToLower(reason), "_", "")
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(reason, word) })
}

// Reply is a provider's whole reply.
type Reply struct {
	Text string
	// Calls have ids from Call.IDs, and their arguments exactly as the model wrote them. Only a Finished reply has any.
	Calls  []llms.ToolCall
	Stop   Stop
	Tokens Tokens
	// CallsLost says that the reply has no calls, although its stop reason IsForCalls.
	CallsLost bool
	// TokensFinal says that a count of zero is meant, and needs no estimate.
	TokensFinal bool
	// Native is the reply in the API's own form, ready to be sent back. It is nil if Text and Calls suffice. It is stored,
	// so every form that an API's package has ever written must stay readable.
	Native json.RawMessage
	// CostUSD is the cost as the provider reports it, or nil.
	CostUSD *float64
	// Notes tell a person of something about the call.
	Notes []string
}

// replyKey is where a Reply travels in GenerationInfo, because langchaingo has no fields for Tokens, Native and CostUSD.
const replyKey = "mcp-subagents"

// Response returns the reply in langchaingo's form.
func (r Reply) Response() *llms.ContentResponse {
	reasons := [...]string{Finished: "stop", Truncated: "length", Filtered: "content_filter"}
	return &llms.ContentResponse{Choices: []*llms.ContentChoice{{
		Content: r.Text, ToolCalls: r.Calls, StopReason: reasons[r.Stop], GenerationInfo: map[string]any{replyKey: r},
	}}}
}

// ReplyIn undoes Reply.Response. It reports false for the response of any other llms.Model.
func ReplyIn(response *llms.ContentResponse) (Reply, bool) {
	if response == nil || len(response.Choices) != 1 || response.Choices[0] == nil {
		return Reply{}, false
	}
	reply, ok := response.Choices[0].GenerationInfo[replyKey].(Reply)
	return reply, ok
}

// ToolCall returns a call of a function in langchaingo's form.
func ToolCall(id, name, arguments string) llms.ToolCall {
	return llms.ToolCall{ID: id, Type: "function", FunctionCall: &llms.FunctionCall{Name: name, Arguments: arguments}}
}

// Tokens is the usage of one call. Input includes Cached and CacheWrite, and Output includes thinking.
type Tokens struct{ Input, Cached, CacheWrite, Output int64 }

// MaxTokenCount is low enough that no sum of counts overflows.
const MaxTokenCount = 1 << 40

// Count returns a reported count of tokens, within range. It takes a float, since some servers write a decimal point.
func Count(reported float64) int64 { return int64(min(max(reported, 0), MaxTokenCount)) }

// Clamped returns counts that are within range and agree with each other, whatever a provider reported.
func (t Tokens) Clamped() Tokens {
	clamp := func(count int64) int64 { return min(max(count, 0), MaxTokenCount) }
	input := cmp.Or(clamp(t.Input), clamp(t.Cached)+clamp(t.CacheWrite))
	return Tokens{Input: input, Cached: min(clamp(t.Cached), input), CacheWrite: clamp(t.CacheWrite), Output: clamp(t.Output)}
}

// PortableIDLength is the one length of call id that every provider accepts.
const PortableIDLength = 9

// CallIDs keeps the ids of one reply's tool calls unique. Some servers give none, or the same in every reply.
type CallIDs struct {
	History []llms.MessageContent
	given   []string
}

// Unique returns id, or a new one if that is empty, in History, or was returned before.
func (ids *CallIDs) Unique(id string) string {
	hasID := func(part llms.ContentPart) bool {
		call, ok := part.(llms.ToolCall)
		return ok && call.ID == id
	}
	inMessage := func(message llms.MessageContent) bool { return slices.ContainsFunc(message.Parts, hasID) }
	if id == "" || slices.Contains(ids.given, id) || slices.ContainsFunc(ids.History, inMessage) {
		id = rand.Text()[:PortableIDLength]
	}
	ids.given = append(ids.given, id)
	return id
}
