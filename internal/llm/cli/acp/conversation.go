package acp

import (
	"cmp"
	"context"
	"encoding/base64"

	sdk "github.com/coder/acp-go-sdk"
	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/cli"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
)

// usageScope is what the usage in a prompt's result covers.
type usageScope int

const (
	wholeTurn usageScope = iota
	lastModelCall
	wholeProcess
)

// conversation implements cli.Conversation.
type conversation struct {
	agent   *connection
	session sdk.SessionId
	events  cli.Events
	// preamble is a system prompt that has yet to be sent, to an agent that has no place for one.
	preamble string
	scope    usageScope
	reported wire.Tokens // the usage of the last prompt's result
}

// Prompt implements cli.Conversation.
func (c *conversation) Prompt(ctx context.Context, parts []llms.ContentPart) (wire.Stop, error) {
	blocks := c.blocks(parts)
	for {
		result, ended, err := c.runTurn(ctx, blocks)
		if err != nil {
			return 0, err
		}
		// A refusal may end the turn, and so may the agent's own limit on steps. The worker's limits bound this loop.
		cutShort := ended.refused || (ended.usedTools && result.StopReason == sdk.StopReasonMaxTurnRequests)
		if !cutShort {
			return c.stopOf(result.StopReason)
		}
		c.events.NewMessage()
		blocks = []sdk.ContentBlock{sdk.TextBlock("Go on with the task. Use only the tools of the MCP server \"" +
			c.agent.client.tools.Name + "\": any other tool is refused.")}
	}
}

// runTurn sends one prompt, and returns at the end of the agent's turn.
func (c *conversation) runTurn(ctx context.Context, blocks []sdk.ContentBlock) (sdk.PromptResponse, turn, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if watch := c.agent.launch.watch; watch != nil {
		go func() { cancel(watch(ctx)) }()
	}
	c.agent.client.beginTurn()
	request := sdk.PromptRequest{SessionId: c.session, Prompt: blocks}
	result, err := call[sdk.PromptResponse](ctx, c.agent, sdk.AgentMethodSessionPrompt, request)
	ended := c.agent.client.endTurn(result.Usage != nil)
	if err != nil {
		return result, ended, err
	}
	c.count(result.Usage, ended)
	if ended.failure != nil {
		return result, ended, c.agent.classify(*ended.failure)
	}
	return result, ended, nil
}

func (c *conversation) stopOf(reason sdk.StopReason) (wire.Stop, error) {
	switch reason {
	case sdk.StopReasonEndTurn:
		return wire.Finished, nil
	case sdk.StopReasonMaxTokens:
		return wire.Truncated, nil
	case sdk.StopReasonRefusal:
		return wire.Filtered, nil
	}
	return 0, fault.New(fault.Unreachable, "%s ended its turn without an answer (stop reason %q)", c.agent.program.Command, reason)
}

// blocks returns a prompt's content.
func (c *conversation) blocks(parts []llms.ContentPart) (blocks []sdk.ContentBlock) {
	if c.preamble != "" {
		blocks = append(blocks, sdk.TextBlock("<instructions>\n"+c.preamble+"\n</instructions>\n\n"))
		c.preamble = ""
	}
	for _, part := range parts {
		switch part := part.(type) {
		case llms.TextContent:
			blocks = append(blocks, sdk.TextBlock(part.Text))
		case llms.BinaryContent:
			if c.agent.capabilities.PromptCapabilities.Image {
				blocks = append(blocks, sdk.ImageBlock(base64.StdEncoding.EncodeToString(part.Data), part.MIMEType))
			} else {
				blocks = append(blocks, sdk.TextBlock("\n[An image was left out, since this agent takes none.]"))
			}
		}
	}
	return blocks
}

// count reports a turn's tokens. The count of only the last of several model calls is further off than an estimate.
func (c *conversation) count(usage *sdk.Usage, ended turn) {
	if usage == nil || (c.scope == lastModelCall && ended.usedTools) {
		return
	}
	tokens := tokensOf(usage)
	var before wire.Tokens
	if c.scope == wholeProcess {
		before, c.reported = c.reported, tokens
	}
	c.events.Used(wire.Tokens{
		Input: tokens.Input - before.Input, Cached: tokens.Cached - before.Cached,
		CacheWrite: tokens.CacheWrite - before.CacheWrite, Output: tokens.Output - before.Output,
	})
}

// tokensOf reads a usage. Only its total shows whether an agent counts the cache and the thinking apart, or as a part.
func tokensOf(usage *sdk.Usage) wire.Tokens {
	optional := func(count *int64) int64 { return *cmp.Or(count, new(int64)) }
	tokens := wire.Tokens{
		Input: usage.InputTokens, Output: usage.OutputTokens,
		Cached: optional(usage.CachedReadTokens), CacheWrite: optional(usage.CachedWriteTokens),
	}
	if cache := tokens.Cached + tokens.CacheWrite; tokens.Input+cache+tokens.Output <= usage.TotalTokens {
		tokens.Input += cache
	}
	if thought := optional(usage.ThoughtTokens); tokens.Input+tokens.Output+thought <= usage.TotalTokens {
		tokens.Output += thought
	}
	return tokens
}
