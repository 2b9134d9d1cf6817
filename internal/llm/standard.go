package llm

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"time"

	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/stock"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// stockAdapter returns langchaingo's adapter for the provider's API, or nil if there is none that can serve it. No adapter
// can be built without a key, so a server that needs none is left to the built-in API, which then asks for no stream.
func (p *provider) stockAdapter(ctx context.Context, options wire.Options) (llms.Model, error) {
	if p.cloud != nil || (p.api != chatAPI && p.api != anthropicAPI) {
		return nil, nil
	}
	if key, err := p.key.get(ctx); key == "" {
		return nil, err
	}
	if p.api == anthropicAPI {
		return stock.Anthropic(p.endpoint, options, p.key.get), nil
	}
	return stock.Chat(p.endpoint, options, p.key.get), nil
}

// guardedModel is one of langchaingo's stock adapters or a model from Go code, made to answer as the built-in ones do:
// within a timeout, with a wire.Reply or a *fault.Error.
type guardedModel struct {
	llms.Model
	timeout time.Duration
}

// GenerateContent implements llms.Model.
func (g guardedModel) GenerateContent(
	ctx context.Context, messages []llms.MessageContent, options ...llms.CallOption,
) (_ *llms.ContentResponse, err error) {
	defer func() { // A panic in a Go program's model must not take the other workers down.
		if cause := recover(); cause != nil {
			err = fault.New(fault.Rejected, "the model panicked: %v", cause)
		}
	}()
	ctx, cancel := context.WithTimeout(ctx, g.timeout)
	defer cancel()
	response, err := g.Model.GenerateContent(ctx, messages, options...)
	failed, classified := errors.AsType[*fault.Error](err)
	switch {
	case err == nil:
		return standardReply(response, messages).Response(), nil
	case ctx.Err() != nil:
		failed = fault.New(fault.Unreachable, "no whole reply came within %s (the provider's timeout_seconds)", g.timeout)
		failed.BrokeOff = true
	case !classified:
		failed = fault.FromModel(err)
	}
	return nil, failed
}

// standardReply reads the response of any llms.Model. langchaingo's Anthropic adapter gives a choice for each block, and
// each repeats the usage, so the choices are joined and the usage is taken once.
func standardReply(response *llms.ContentResponse, history []llms.MessageContent) (reply wire.Reply) {
	if response == nil {
		return reply
	}
	ids := wire.CallIDs{History: history}
	var parts []llms.ContentPart
	var forCalls bool
	for _, choice := range response.Choices {
		if choice == nil {
			continue
		}
		reply.Text += choice.Content
		parts = append(parts, choice.Parts...)
		reply.Stop = max(reply.Stop, wire.StopOf(choice.StopReason))
		forCalls = forCalls || wire.IsForCalls(choice.StopReason)
		for _, call := range choice.ToolCalls {
			if function := call.FunctionCall; function != nil {
				reply.Calls = append(reply.Calls, wire.ToolCall(ids.Unique(call.ID), function.Name, function.Arguments))
			}
		}
		if reply.Tokens == (wire.Tokens{}) {
			reply.Tokens = standardTokens(choice.GenerationInfo)
		}
	}
	reply.CallsLost = forCalls && len(reply.Calls) == 0
	if reply.Stop != wire.Finished {
		reply.Calls = nil
	}
	reply.Native = storedThinking(parts)
	return reply
}

// standardTokens reads the usage under the names that langchaingo's adapters give it.
func standardTokens(info map[string]any) wire.Tokens {
	first := func(keys ...string) int64 {
		for _, key := range keys {
			switch value := reflect.ValueOf(info[key]); {
			case value.CanInt() && value.Int() > 0:
				return min(value.Int(), wire.MaxTokenCount)
			case value.CanFloat() && value.Float() >= 1:
				return int64(min(value.Float(), wire.MaxTokenCount))
			}
		}
		return 0
	}
	count := wire.Tokens{
		Input:      first("PromptTokens", "input_tokens"),
		Cached:     first("PromptCachedTokens", "CacheReadInputTokens", "CachedTokens"),
		CacheWrite: first("CacheCreationInputTokens"),
		Output:     first("CompletionTokens", "OutputTokens", "output_tokens"),
	}
	if count.Input > 0 { // Gemini and xAI count thinking in the total alone.
		count.Output = max(count.Output, first("TotalTokens")-count.Input)
	} else if plain := first("InputTokens"); plain > 0 { // Anthropic's InputTokens leaves the cache out.
		count.Input = plain + count.Cached + count.CacheWrite
	}
	return count
}

// thinkingBlock is the stored form of llms.ThinkingContent or, with Data, of llms.RedactedThinkingContent.
type thinkingBlock struct {
	Thinking  string  `json:"thinking,omitempty"`
	Signature string  `json:"signature,omitempty"`
	Data      *string `json:"data,omitempty"`
}

// storedThinking returns the thinking among a reply's parts as JSON, or nil if there is none.
func storedThinking(parts []llms.ContentPart) json.RawMessage {
	var blocks []thinkingBlock
	for _, part := range parts {
		switch part := part.(type) {
		case llms.ThinkingContent:
			blocks = append(blocks, thinkingBlock{Thinking: part.Thinking, Signature: part.Signature})
		case llms.RedactedThinkingContent:
			blocks = append(blocks, thinkingBlock{Data: &part.Data})
		}
	}
	if len(blocks) == 0 {
		return nil
	}
	stored, _ := text.JSON(blocks) // Strings cannot fail.
	return stored
}

// thinkingParts undoes storedThinking.
func thinkingParts(stored json.RawMessage) (parts []llms.ContentPart) {
	var blocks []thinkingBlock
	_ = json.Unmarshal(stored, &blocks) // What cannot be read is left out.
	for _, block := range blocks {
		if block.Data != nil {
			parts = append(parts, llms.RedactedThinkingContent{Data: *block.Data})
		} else {
			parts = append(parts, llms.ThinkingContent{Thinking: block.Thinking, Signature: block.Signature})
		}
	}
	return parts
}
