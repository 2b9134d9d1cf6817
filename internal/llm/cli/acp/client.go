package acp

import (
	"encoding/json"
	"strings"
	"sync"

	sdk "github.com/coder/acp-go-sdk"
	"github.com/tidwall/gjson"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/cli"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// remarkPrefix is how CLIs begin their own remarks, which they send as if they were the model's text.
var remarkPrefix = text.Regexp(`^\s*(Error|API Error|Warning|Info): `)

// client is our side of the protocol: it passes on what the agent reports during a turn, and answers what it asks.
type client struct {
	tools  cli.ToolServer
	events cli.Events

	mu   sync.Mutex
	turn *turn // nil between turns
}

// turn is what has happened since a prompt.
type turn struct {
	ours      map[string]bool // by the id of a call, whether it is for a tool of ours
	usedTools bool
	// refused says that the model has written nothing since it was refused a tool.
	refused bool
	// failure is an error that the model has written nothing after.
	failure *failure

	message sdk.MessageId
	// said is the start of the message's text, without leading space.
	said string
	// held is the last piece of text if that reads like a remark of the CLI. It counts as the model's once more text follows.
	held string
	// remark is what the CLI has last announced as a remark of its own.
	remark string
}

func (c *client) beginTurn() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.turn = &turn{ours: map[string]bool{}}
}

// endTurn settles whose words a turn ends with. If the agent has counted no tokens, its model is taken not to have answered.
func (c *client) endTurn(counted bool) turn {
	c.mu.Lock()
	defer c.mu.Unlock()
	t := c.turn
	switch {
	case !counted && len(t.said) < maxQuote && providerError().MatchString(t.said): // It has come in pieces.
		t.failure = &failure{message: t.said + t.held}
	case t.held == "":
	case t.refused: // It may tell of the refusal, and the model is asked again.
	case counted:
		c.release()
	case t.said == "" || strings.Contains(remarkPrefix().FindString(t.held), "Error"):
		t.failure = &failure{message: t.held}
	}
	c.turn = nil
	return *t
}

// notified takes a notification. Outside a turn that is a replay or a greeting, and is dropped.
func (c *client) notified(method string, params gjson.Result) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.turn == nil:
	case method == sdk.ClientMethodSessionUpdate:
		c.gotUpdate(params.Get("update"))
	case method == copilotEvent:
		c.gotCopilotEvent(params)
	}
}

func (c *client) gotUpdate(raw gjson.Result) {
	var update sdk.SessionUpdate
	if json.Unmarshal([]byte(raw.Raw), &update) != nil {
		return
	}
	switch {
	case update.AgentMessageChunk != nil && update.AgentMessageChunk.Content.Text != nil:
		c.gotText(update.AgentMessageChunk.MessageId, update.AgentMessageChunk.Content.Text.Text)
	case update.AgentThoughtChunk != nil && update.AgentThoughtChunk.Content.Text != nil:
		c.events.Thinking(update.AgentThoughtChunk.Content.Text.Text)
	case update.ToolCall != nil:
		c.turn.ours[string(update.ToolCall.ToolCallId)] = c.isOurs(raw)
		c.turn.usedTools = true
		c.newMessage()
		c.events.Calling()
	case update.Notice != nil && update.Notice.Severity == sdk.NoticeSeverityError:
		c.turn.failure = &failure{message: update.Notice.Title + " " + raw.Get("description").Str}
	case update.ToolCallUpdate != nil, update.Plan != nil, update.CompactionUpdate != nil, update.CompactionSummaryChunk != nil:
		c.events.Alive()
	}
}

func (c *client) gotText(message *sdk.MessageId, piece string) {
	t := c.turn
	prefix := remarkPrefix().FindString(piece)
	if piece == "" || (prefix != "" && t.remark != "" && strings.HasPrefix(piece[len(prefix):], t.remark)) {
		return
	}
	if message != nil && *message != t.message {
		t.message = *message
		c.newMessage()
	}
	c.release()
	t.held = piece
	if prefix == "" {
		c.release()
	}
}

// release passes on the text that is held as the model's.
func (c *client) release() {
	t := c.turn
	if t.held == "" {
		return
	}
	c.events.Text(t.held)
	if len(t.said) < maxQuote {
		t.said = strings.TrimLeft(t.said+t.held, " \t\r\n")
	}
	if strings.TrimSpace(t.held) != "" {
		t.refused = false
		t.failure = nil
	}
	t.held = ""
}

func (c *client) newMessage() {
	c.turn.held = ""
	c.turn.said = ""
	c.events.NewMessage()
}
