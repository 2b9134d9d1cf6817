package llm

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tmc/langchaingo/llms"
	"github.com/tmc/langchaingo/llms/anthropic"
)

// Anthropic requires max_tokens. A reply that is not streamed must not take much longer than ten minutes.
const (
	defaultMaxTokens  = 8192
	highestMaxTokens  = 20000
	minThinkingTokens = 1024
)

// writeAnthropic has langchaingo's adapter write a Messages request.
func writeAnthropic(ctx context.Context, call apiCall) (apiRequest, error) {
	s := newSplicer()
	adapter, err := anthropic.New(anthropic.WithHTTPClient(s), anthropic.WithToken("unused"), anthropic.WithModel(call.Model))
	if err != nil {
		return apiRequest{}, err
	}
	marks := call.cachePoints()
	messages := make([]llms.MessageContent, 0, len(call.messages))
	for i, message := range call.messages {
		parts := anthropicParts(s, message, slices.Contains(marks, i))
		if last := len(messages) - 1; last >= 0 && message.Role == llms.ChatMessageTypeTool && messages[last].Role == message.Role {
			messages[last].Parts = append(messages[last].Parts, parts...) // the results of one step belong together
		} else {
			messages = append(messages, llms.MessageContent{Role: message.Role, Parts: parts})
		}
	}
	maxTokens := cmp.Or(call.MaxTokens, min(call.maxOutput, highestMaxTokens), defaultMaxTokens)
	options := adapterOptions(s, call, maxTokens)
	if call.effort != "" && call.effort != "none" && maxTokens > minThinkingTokens {
		options = append(options, llms.WithThinking(anthropicThinking(call.effort)))
	}
	_, err = adapter.GenerateContent(ctx, messages, options...)
	body, err := s.body(call, err)
	s.header.Del("X-Api-Key")
	return apiRequest{path: "messages", header: s.header, body: body}, err
}

// anthropicThinking gives both a mode and an effort, of which the adapter sends the one that the model takes.
func anthropicThinking(effort string) *llms.ThinkingConfig {
	switch effort {
	case "minimal", "low":
		return &llms.ThinkingConfig{Mode: llms.ThinkingModeLow, Effort: llms.ThinkingEffortLow}
	case "medium":
		return &llms.ThinkingConfig{Mode: llms.ThinkingModeMedium, Effort: llms.ThinkingEffortMedium}
	}
	return &llms.ThinkingConfig{Mode: llms.ThinkingModeHigh, Effort: llms.ThinkingEffort(effort)}
}

func anthropicParts(s *splicer, message llms.MessageContent, marked bool) []llms.ContentPart {
	if stored := rawReplyIn(message); stored.replay && stored.raw.IsArray() {
		blocks := stored.raw.Raw[1 : len(stored.raw.Raw)-1]
		return []llms.ContentPart{llms.TextPart(s.placeholder(blocks, replacesObject))}
	}
	var parts []llms.ContentPart
	for _, part := range message.Parts {
		switch part := part.(type) {
		case llms.TextContent:
			parts = append(parts, llms.TextPart(s.text(part.Text)))
		case llms.BinaryContent:
			parts = append(parts, part)
		case llms.ToolCall: // the adapter would pass the arguments through a map, and lose order and large integers
			block := `{"type":"tool_use","id":` + jsonString(part.ID) + `,"name":` + jsonString(part.FunctionCall.Name) +
				`,"input":` + part.FunctionCall.Arguments + `}`
			parts = append(parts, llms.TextPart(s.placeholder(block, replacesObject)))
		case llms.ToolCallResponse:
			return []llms.ContentPart{anthropicResult(s, part, hasFailed(message), marked)}
		}
	}
	if last := len(parts) - 1; marked && last >= 0 && message.Role != llms.ChatMessageTypeAI {
		parts[last] = llms.WithCacheControl(parts[last], anthropic.EphemeralCache())
	}
	return parts
}

func anthropicResult(s *splicer, result llms.ToolCallResponse, failed, marked bool) llms.ToolCallResponse {
	var members string
	if failed {
		members += `,"is_error":true`
	}
	if marked {
		members += "," + cacheMark
	}
	if members == "" {
		result.Content = s.text(result.Content)
	} else {
		result.Content = s.placeholder(jsonString(result.Content)+members, replacesString)
	}
	return result
}

func readAnthropic(body gjson.Result) (parsedReply, error) {
	content, usage := body.Get("content"), body.Get("usage")
	reply := parsedReply{reason: body.Get("stop_reason").Str, tokens: tokenCounts{
		cached:     usage.Get("cache_read_input_tokens").Int(),
		cacheWrite: usage.Get("cache_creation_input_tokens").Int(),
		output:     usage.Get("output_tokens").Int(),
	}}
	if !content.IsArray() && reply.reason == "" {
		return parsedReply{}, wrongFormat(body)
	}
	reply.tokens.input = usage.Get("input_tokens").Int() + reply.tokens.cached + reply.tokens.cacheWrite

	var blocks []string
	needsRaw := false // the text and calls alone would not rebuild the blocks
	for _, block := range content.Array() {
		switch block.Get("type").Str {
		case "text":
			text := block.Get("text").Str
			reply.text += text
			if strings.TrimSpace(text) == "" {
				continue // Anthropic rejects a blank text block that is sent back
			}
			needsRaw = needsRaw || len(blocks) > 0
		case "tool_use":
			if stopOf(reply.reason) != Finished {
				continue
			}
			input := block.Get("input")
			reply.addCall(block.Get("id").Str, block.Get("name").Str, cmp.Or(input.Str, input.Raw), strconv.Itoa(len(blocks))+".id")
			if !input.IsObject() {
				block.Raw = patch(block.Raw, "input", objectOrEmpty(input.Str))
			}
		default:
			needsRaw = true
		}
		blocks = append(blocks, block.Raw)
	}
	if needsRaw {
		reply.raw = jsonArray(trimTrailingThinking(blocks, "thinking", "redacted_thinking"))
	}
	return reply, nil
}
