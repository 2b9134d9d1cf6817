package claudecode

import (
	"context"
	"slices"
	"strings"

	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/cli"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// conversation is a Claude Code that is running.
type conversation struct {
	process     *cli.Process
	environment *cli.Environment
	tools       cli.ToolServer
	events      cli.Events

	current modelMessage
	limit   rateLimit // It is kept, since Claude Code reports it only when it changes.
}

// modelMessage is what is known of the model's latest message.
type modelMessage struct {
	id       string
	streamed bool // its text comes in deltas, which its whole blocks repeat
	usage    usage
	stop     string
	// kept is the text of its whole blocks, and of the messages that it continues. A block that broke off is dropped.
	kept string
	// continued says that the message was cut off, and that Claude Code has asked the model for the rest.
	continued bool
	// replaced says that Claude Code has followed it with a message of its own, and problem is that one's kind of error.
	replaced bool
	problem  string
}

// Prompt implements cli.Conversation. The process ends with Open's context, and that ends the turn.
func (c *conversation) Prompt(_ context.Context, parts []llms.ContentPart) (wire.Stop, error) {
	input, err := text.JSON(promptOf(parts))
	if err != nil {
		return 0, err
	}
	// It may write before it reads. If it never reads, the end of its output tells why.
	go func() { _, _ = c.process.Stdin.Write(append(input, '\n')) }()

	c.current = modelMessage{}
	for {
		printed, err := c.process.ReadLine()
		if err != nil {
			return 0, c.environment.Program.ExplainExit(err, minVersion, updateRemedy)
		}
		next, ok := parseLine([]byte(printed))
		if !ok {
			return 0, c.environment.Program.Unexpected(protocol, printed)
		}
		if next.Type == "result" {
			return c.finish(next)
		}
		if err := c.take(next); err != nil {
			return 0, err
		}
	}
}

func (c *conversation) take(next line) error {
	switch next.Type {
	case "system":
		return c.takeSystem(next)
	case "stream_event":
		c.takeEvent(next.Event)
	case "assistant":
		c.takeBlocks(next)
	case "user":
		cutOff := c.current.stop == "max_tokens" || c.current.stop == ""
		c.current.continued = next.Synthetic && cutOff
	case "rate_limit_event":
		c.limit = next.Limit
	}
	return nil
}

func (c *conversation) takeSystem(next line) error {
	switch next.Subtype {
	case "init":
		if err := checkVersion(c.environment.Program, next.Version); err != nil {
			return err
		}
		if len(c.tools.Tools) > 0 && !slices.ContainsFunc(next.Tools, c.isOurs) { // It would answer without them.
			return fault.New(fault.Rejected, "%s did not connect to the worker's tools at %s. Check that no proxy, firewall or "+
				"managed setting keeps it from MCP servers on this machine", c.environment.Program.Command, c.tools.URL)
		}
		c.events.Session(next.Session)
		if isAPIKey(next.KeySource) {
			return c.environment.AllowAPIKey(c.events)
		}
	case "permission_denied":
		if c.isOurs(next.ToolName) {
			return fault.New(fault.Rejected, "%s refused its model the worker's tool %s. Ask whoever manages its settings to "+
				"allow that, or name another model", c.environment.Program.Command, next.ToolName)
		}
	case "thinking_tokens":
		c.events.Alive()
	}
	return nil
}

func (c *conversation) takeEvent(event streamEvent) {
	switch event.Type {
	case "message_start":
		c.begin(event.Message.ID, true)
		c.count(event.Message.Usage)
	case "content_block_delta":
		c.write(event.Delta)
	case "message_delta":
		c.current.stop = event.Delta.StopReason
		c.count(event.Usage)
	default:
		c.events.Alive()
	}
}

// takeBlocks takes the whole blocks of a message. They are all there is of it if Claude Code has given up on streaming.
func (c *conversation) takeBlocks(next line) {
	if next.Error != "" || next.Message.Model == syntheticModel {
		c.current.replaced = true
		c.current.problem = next.Error
		return
	}
	if next.Message.ID != c.current.id {
		c.begin(next.Message.ID, false)
	}
	c.count(next.Message.Usage)
	for _, part := range next.Message.Content {
		c.current.kept += part.Text
		if part.Type == "tool_use" {
			c.events.Calling()
		}
		switch {
		case part.Type == "tool_use" && !c.isOurs(part.Name):
			c.events.Refused(part.Name)
		case !c.current.streamed:
			c.write(part)
		}
	}
}

func (c *conversation) begin(id string, streamed bool) {
	previous := c.current
	c.current = modelMessage{id: id, streamed: streamed}
	c.events.NewMessage()
	if previous.continued && previous.kept != "" {
		c.current.kept = previous.kept
		c.events.Text(previous.kept)
	}
}

func (c *conversation) write(part block) {
	switch {
	case part.Text != "":
		c.events.Text(part.Text)
	case part.Thinking != "":
		c.events.Thinking(part.Thinking)
	default:
		c.events.Alive()
	}
}

func (c *conversation) count(later usage) {
	if added := c.current.usage.advance(later); added != (wire.Tokens{}) {
		c.events.Used(added)
	}
}

// isOurs reports whether a name is that of one of the worker's tools.
func (c *conversation) isOurs(name string) bool {
	tool, found := strings.CutPrefix(name, "mcp__"+c.tools.Name+"__")
	return found && slices.Contains(c.tools.Tools, tool)
}

// finish reads the line that ends a turn. Its subtype is "success" for most errors too.
func (c *conversation) finish(result line) (wire.Stop, error) {
	switch {
	case result.StopReason == "refusal":
		return wire.Filtered, nil
	case c.current.problem == "max_output_tokens":
		return wire.Truncated, nil
	case result.IsError || result.Subtype != "success" || c.current.replaced || c.current.id == "":
		return 0, failure(c.environment.Program, result, c.current.problem, c.limit)
	}
	return wire.StopOf(result.StopReason), nil
}
