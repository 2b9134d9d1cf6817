package llm

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tmc/langchaingo/llms"
)

// portableIDLength is the one length of call id that every provider accepts.
const portableIDLength = 9

// reply converts the response of any llms.Model. langchaingo's Anthropic adapter gives a choice for each block, and each
// repeats the usage, so the choices are joined and the usage is taken once.
func (m *model) reply(request Request, response *llms.ContentResponse) Reply {
	reply := Reply{Model: m.id}
	var parsed parsedReply
	for _, choice := range cmp.Or(response, &llms.ContentResponse{}).Choices {
		if choice == nil {
			continue
		}
		reply.Text += choice.Content
		reply.Stop = max(reply.Stop, stopOf(choice.StopReason))
		for _, call := range choice.ToolCalls {
			if function := call.FunctionCall; function != nil {
				reply.Calls = append(reply.Calls, Call{ID: call.ID, Name: function.Name, Arguments: function.Arguments})
			}
		}
		if own, ok := choice.GenerationInfo[parsedReplyKey].(parsedReply); ok {
			parsed = own
		} else {
			parsed.tokens = cmp.Or(parsed.tokens, customTokens(choice.GenerationInfo))
		}
	}
	if m.provider.custom != nil {
		parsed.raw = storedThinking(response.AssistantMessage().Parts)
	}
	reply.Usage = m.estimatedUsage(request, reply, parsed)
	if reply.Stop != Finished {
		reply.Calls = nil
	}
	if raw := makeIDsUnique(request.Messages, reply.Calls, parsed); raw != "" && (reply.Text != "" || len(reply.Calls) > 0) {
		reply.Raw = json.RawMessage(`{"` + string(m.provider.api) + `":` + raw + `}`)
	}
	return reply
}

// stopOf reads a stop reason in the words of any provider.
func stopOf(reason string) Stop {
	switch reason = strings.ReplaceAll(strings.ToLower(reason), "_", ""); {
	case containsAny(reason, "length", "maxtokens", "maxoutputtokens", "contextwindow", "pauseturn"):
		return Truncated
	case containsAny(reason, "filter", "refusal", "safety", "recitation", "blocklist", "prohibited", "spii", "guardrail", "sensitive"):
		return Filtered
	}
	return Finished
}

// tokenCounts is the usage of one call. input includes cached and cacheWrite.
type tokenCounts struct{ input, cached, cacheWrite, output int64 }

// maxTokenCount is low enough that no sum of counts overflows.
const maxTokenCount = 1 << 40

// clamped returns counts that are within range and agree with each other, whatever a provider reported.
func (t tokenCounts) clamped() tokenCounts {
	clamp := func(count int64) int64 { return min(max(count, 0), maxTokenCount) }
	input := cmp.Or(clamp(t.input), clamp(t.cached)+clamp(t.cacheWrite))
	return tokenCounts{input: input, cached: min(clamp(t.cached), input), cacheWrite: clamp(t.cacheWrite), output: clamp(t.output)}
}

// customTokens reads the usage of a model from Go code, under the names that langchaingo's adapters give it.
func customTokens(info map[string]any) tokenCounts {
	first := func(keys ...string) int64 {
		for _, key := range keys {
			switch value := reflect.ValueOf(info[key]); {
			case value.CanInt() && value.Int() > 0:
				return min(value.Int(), maxTokenCount)
			case value.CanFloat() && value.Float() >= 1:
				return int64(min(value.Float(), maxTokenCount))
			}
		}
		return 0
	}
	count := tokenCounts{
		input:      first("PromptTokens", "input_tokens"),
		cached:     first("PromptCachedTokens", "CacheReadInputTokens", "CachedTokens"),
		cacheWrite: first("CacheCreationInputTokens"),
		output:     first("CompletionTokens", "OutputTokens", "output_tokens"),
	}
	if plain := first("InputTokens"); count.input == 0 && plain > 0 { // Anthropic's InputTokens leaves the cache out
		count.input = plain + count.cached + count.cacheWrite
	}
	return count
}

// makeIDsUnique gives a new id to each call whose own is empty or taken, and returns the raw reply with those ids.
func makeIDsUnique(history []Message, calls []Call, parsed parsedReply) string {
	for i := range calls {
		same := func(call Call) bool { return call.ID == calls[i].ID }
		if calls[i].ID != "" && !slices.ContainsFunc(calls[:i], same) &&
			!slices.ContainsFunc(history, func(message Message) bool { return slices.ContainsFunc(message.Calls, same) }) {
			continue
		}
		calls[i].ID = rand.Text()[:portableIDLength]
		if parsed.raw != "" && i < len(parsed.idPaths) && parsed.idPaths[i] != "" {
			parsed.raw = patch(parsed.raw, parsed.idPaths[i], jsonString(calls[i].ID))
		}
	}
	return parsed.raw
}

// storedThinking returns the thinking that a model from Go code needs back, as JSON, or "".
func storedThinking(parts []llms.ContentPart) string {
	var blocks []string
	for _, part := range parts {
		switch part := part.(type) {
		case llms.ThinkingContent:
			blocks = append(blocks, `{"thinking":`+jsonString(part.Thinking)+`,"signature":`+jsonString(part.Signature)+`}`)
		case llms.RedactedThinkingContent:
			blocks = append(blocks, `{"data":`+jsonString(part.Data)+`}`)
		}
	}
	if len(blocks) == 0 {
		return ""
	}
	return jsonArray(blocks)
}

// thinkingParts undoes storedThinking.
func thinkingParts(stored gjson.Result) []llms.ContentPart {
	var parts []llms.ContentPart
	for block := range stored.Values() {
		if data := block.Get("data"); data.Exists() {
			parts = append(parts, llms.RedactedThinkingContent{Data: data.Str})
		} else {
			parts = append(parts, llms.ThinkingContent{Thinking: block.Get("thinking").Str, Signature: block.Get("signature").Str})
		}
	}
	return parts
}
