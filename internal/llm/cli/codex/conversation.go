package codex

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/cli"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
)

// ownTool stands for a tool of Codex's that was called in vain. Codex reports no such call, and this is the likely one.
const ownTool = "apply_patch"

// conversation is a thread. It implements cli.Conversation.
type conversation struct {
	server *connection
	thread string
	setup  cli.Setup

	total  string       // the thread's last count of tokens, which Codex repeats after an error
	limits gjson.Result // the plan's windows, as last reported
	turn   turn
}

// turn is what is known of the turn in progress.
type turn struct {
	id    string
	ended gjson.Result
	// streamed is how many bytes of the unfinished message have been passed on.
	streamed int
	// mayGoOn says that the model call in progress uses a tool of the worker, or compacts the thread.
	mayGoOn bool
	// shouldEnd says that the last model call did neither. If the turn goes on, it had called a tool of Codex's.
	shouldEnd bool
}

// Prompt implements cli.Conversation.
func (c *conversation) Prompt(_ context.Context, parts []llms.ContentPart) (wire.Stop, error) {
	var input []object
	for _, part := range parts {
		switch part := part.(type) {
		case llms.TextContent:
			input = append(input, object{"type": "text", "text": part.Text})
		case llms.BinaryContent:
			input = append(input, object{"type": "image", "url": part.String()})
		}
	}
	// The empty environments are sent again, since thread/resume ignores those of threadRequest.
	request := object{"threadId": c.thread, "input": input, "environments": []string{}}
	if c.setup.Effort != "" {
		request["effort"] = c.setup.Effort
	}
	c.turn = turn{}
	_, err := c.server.call("turn/start", request)
	for err == nil && !c.turn.ended.Exists() {
		_, err = c.server.receive()
	}
	if err != nil {
		return 0, err
	}
	return outcome(c.turn.ended, c.limits, time.Now())
}

// observe passes on what the server says about the turn.
func (c *conversation) observe(method string, params gjson.Result) error {
	if thread := params.Get("threadId"); thread.Exists() && thread.Str != c.thread {
		return nil
	}
	events := c.setup.Events
	switch method {
	case "turn/started":
		c.turn.id = params.Get("turn.id").Str
	case "turn/completed":
		c.turn.ended = params.Get("turn")
	case "item/started":
		return c.itemStarted(params.Get("item"))
	case "item/completed":
		c.itemCompleted(params.Get("item"))
	case "item/agentMessage/delta":
		piece := params.Get("delta").Str
		c.turn.streamed += len(piece)
		events.Text(piece)
	case "item/reasoning/summaryTextDelta", "item/reasoning/textDelta":
		events.Thinking(params.Get("delta").Str)
	case "thread/tokenUsage/updated":
		c.counted(params)
	case "account/rateLimits/updated":
		c.limits = params.Get("rateLimits")
	case "error":
		if params.Get("willRetry").Bool() && c.turn.streamed > 0 {
			events.NewMessage()
			c.turn.streamed = 0
		}
	}
	return nil
}

func (c *conversation) itemStarted(item gjson.Result) error {
	events := c.setup.Events
	kind := item.Get("type").Str
	switch kind {
	case "userMessage":
		return nil
	case "commandExecution", "webSearch", "imageView", "imageGeneration", "collabAgentToolCall":
		return fault.New(fault.Rejected, "%s used a tool of its own (%s), although those were switched off. "+
			"See whether its managed settings enforce that tool, or name another model", c.server.program.Command, kind)
	case "contextCompaction":
		c.turn.shouldEnd = false
		c.turn.mayGoOn = true
	case "mcpToolCall":
		ours := strings.HasPrefix(item.Get("server").Str, c.setup.Tools.Name) && slices.Contains(c.setup.Tools.Tools, item.Get("tool").Str)
		if ours {
			c.turn.mayGoOn = true
			events.Calling()
		}
	case "agentMessage":
		events.NewMessage()
		c.turn.streamed = 0
	}
	c.wentOn()
	events.Alive()
	return nil
}

func (c *conversation) itemCompleted(item gjson.Result) {
	switch item.Get("type").Str {
	case "agentMessage":
		if whole := item.Get("text").Str; len(whole) > c.turn.streamed {
			c.setup.Events.Text(whole[c.turn.streamed:])
		}
		c.turn.streamed = 0
	case "mcpToolCall": // The text before it may have arrived after the call did.
		c.setup.Events.NewMessage()
	}
}

// counted takes a count of tokens. A new one marks the end of a model call, and comes after the results of its tools.
func (c *conversation) counted(params gjson.Result) {
	total := params.Get("tokenUsage.total").Raw
	repeated := total == c.total || params.Get("turnId").Str != c.turn.id // A resumed thread begins with its old count.
	c.total = total
	if repeated {
		return
	}
	last := params.Get("tokenUsage.last")
	c.setup.Events.Used(wire.Tokens{
		Input: last.Get("inputTokens").Int(), Cached: last.Get("cachedInputTokens").Int(),
		CacheWrite: last.Get("cacheWriteInputTokens").Int(), Output: last.Get("outputTokens").Int(),
	})
	c.wentOn()
	c.turn.shouldEnd = !c.turn.mayGoOn
	c.turn.mayGoOn = false
}

// wentOn reports the refusal that must have come before, if the turn should have ended.
func (c *conversation) wentOn() {
	if c.turn.shouldEnd {
		c.setup.Events.Refused(ownTool)
		c.turn.shouldEnd = false
	}
}
