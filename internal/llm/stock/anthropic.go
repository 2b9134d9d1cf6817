package stock

import (
	"context"
	"errors"
	"slices"

	"github.com/tidwall/gjson"
	"github.com/tmc/langchaingo/llms"
	"github.com/tmc/langchaingo/llms/anthropic"

	builtin "github.com/mcpsubagents/mcp-subagents/internal/llm/anthropic"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
)

// minThinkingTokens is the least budget for thinking. max_tokens must be above it.
const minThinkingTokens = 1024

// Anthropic returns langchaingo's anthropic adapter for an endpoint.
func Anthropic(endpoint *wire.Endpoint, options wire.Options, key Key) llms.Model {
	return api{build: newAnthropic, replyPath: "content.#", restore: restoreAnthropic}.at(endpoint, options, key)
}

func newAnthropic(key string, through *client) (llms.Model, error) {
	return anthropic.New(anthropic.WithToken(key), anthropic.WithBaseURL(through.baseURL()), anthropic.WithHTTPClient(through))
}

func fitAnthropic(adapter *anthropic.LLM, options wire.Options) wire.ModelFunc {
	return func(ctx context.Context, messages []llms.MessageContent, settings []llms.CallOption) (*llms.ContentResponse, error) {
		call := wire.NewCall(messages, settings)
		limit := builtin.MaxTokens(call, options) // The adapter's own default, 2,048, cuts off the writing of a modest file.
		settings = slices.Concat([]llms.CallOption{llms.WithTemperature(defaultTemperature)}, settings,
			[]llms.CallOption{llms.WithMaxTokens(limit), llms.WithThinking(thinking(call.Effort, limit))})
		response, err := adapter.GenerateContent(ctx, anthropicMessages(messages), settings...)
		if errors.Is(err, anthropic.ErrEmptyResponse) { // A model may well end its turn with nothing to add.
			return &llms.ContentResponse{}, nil
		}
		return response, err
	}
}

// thinking gives both a mode and an effort, of which the adapter sends the one that the model takes.
func thinking(effort string, maxTokens int) *llms.ThinkingConfig {
	config := &llms.ThinkingConfig{Mode: llms.ThinkingModeHigh, Effort: llms.ThinkingEffort(effort)}
	switch effort {
	case "", "none":
		return &llms.ThinkingConfig{Mode: llms.ThinkingModeNone}
	case "minimal", "low":
		config.Mode = llms.ThinkingModeLow
		config.Effort = llms.ThinkingEffortLow
	case "medium":
		config.Mode = llms.ThinkingModeMedium
	}
	if maxTokens <= minThinkingTokens {
		config.Mode = llms.ThinkingModeNone
	}
	return config
}

// anthropicMessages returns a copy of messages in which the results of one step are one message, as the API asks. The
// system prompt gets a mark for the cache, which covers the tools too. The adapter cannot mark a result.
func anthropicMessages(messages []llms.MessageContent) []llms.MessageContent {
	joined := make([]llms.MessageContent, 0, len(messages))
	for _, message := range messages {
		last := len(joined) - 1
		if message.Role == llms.ChatMessageTypeTool && last >= 0 && joined[last].Role == message.Role {
			joined[last].Parts = slices.Concat(joined[last].Parts, message.Parts)
			continue
		}
		if message.Role == llms.ChatMessageTypeSystem && len(message.Parts) == 1 {
			message.Parts = []llms.ContentPart{llms.WithCacheControl(message.Parts[0], anthropic.EphemeralCache())}
		}
		joined = append(joined, message)
	}
	return joined
}

// restoreAnthropic gives an empty reply its stop reason and usage, and each call its arguments as the model wrote them:
// the adapter reads numbers as floats, which changes a long id.
func restoreAnthropic(response *llms.ContentResponse, answer gjson.Result) {
	blocks := answer.Get("content").Array()
	for i, choice := range response.Choices { // There is one for each block.
		if len(choice.ToolCalls) == 1 && i < len(blocks) {
			choice.ToolCalls[0].FunctionCall.Arguments = blocks[i].Get("input").Raw
		}
	}
	if len(response.Choices) == 0 {
		usage := answer.Get("usage")
		response.Choices = []*llms.ContentChoice{{StopReason: answer.Get("stop_reason").Str, GenerationInfo: map[string]any{
			"InputTokens":              usage.Get("input_tokens").Int(),
			"OutputTokens":             usage.Get("output_tokens").Int(),
			"CacheCreationInputTokens": usage.Get("cache_creation_input_tokens").Int(),
			"CacheReadInputTokens":     usage.Get("cache_read_input_tokens").Int(),
		}}}
	}
}
