package stock

import (
	"context"
	"slices"

	"github.com/tidwall/gjson"
	"github.com/tmc/langchaingo/llms"
	"github.com/tmc/langchaingo/llms/openai"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
)

// Chat returns langchaingo's openai adapter for an endpoint.
func Chat(endpoint *wire.Endpoint, options wire.Options, key Key) llms.Model {
	return api{build: newOpenAI, replyPath: "choices.0.message", restore: restoreOpenAI}.at(endpoint, options, key)
}

func newOpenAI(key string, through *client) (llms.Model, error) {
	return openai.New(openai.WithToken(key), openai.WithBaseURL(through.baseURL()), openai.WithHTTPClient(through),
		openai.WithModel(""), openai.WithOrganization(""))
}

func fitOpenAI(adapter *openai.LLM, options wire.Options) wire.ModelFunc {
	defaults := []llms.CallOption{llms.WithTemperature(defaultTemperature)}
	if !options.Quirks.Has(fault.NewTokenLimit) { // Many servers ignore max_completion_tokens in silence.
		defaults = append(defaults, openai.WithLegacyMaxTokensField())
	}
	return func(ctx context.Context, messages []llms.MessageContent, settings []llms.CallOption) (*llms.ContentResponse, error) {
		return adapter.GenerateContent(ctx, withImagesAsURLs(messages), slices.Concat(defaults, settings)...)
	}
}

// withImagesAsURLs returns a copy of messages in which each image is a data URL. The adapter would send an
// llms.BinaryContent in a form that the API does not have.
func withImagesAsURLs(messages []llms.MessageContent) []llms.MessageContent {
	messages = slices.Clone(messages)
	for i := range messages {
		parts := slices.Clone(messages[i].Parts)
		for j, part := range parts {
			if image, ok := part.(llms.BinaryContent); ok {
				parts[j] = llms.ImageURLPart(image.String())
			}
		}
		messages[i].Parts = parts
	}
	return messages
}

// restoreOpenAI keeps a refusal from passing for a whole answer.
func restoreOpenAI(response *llms.ContentResponse, answer gjson.Result) {
	choice := response.Choices[0]
	if refusal := answer.Get("choices.0.message.refusal").Str; refusal != "" {
		choice.Content += refusal
		choice.StopReason = "refusal"
	}
}
