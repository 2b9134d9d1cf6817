package acp

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/cli"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

const maxToolName = 80

// client is our side of the protocol: it passes on what the agent reports during a turn, and answers what it asks.
type client struct {
	tools  cli.ToolServer
	events cli.Events

	mu   sync.Mutex
	turn *turn // nil between turns
}

// turn is what has happened since a prompt.
type turn struct {
	message   sdk.MessageId
	toolNames map[sdk.ToolCallId]string
	usedTools bool
	// refused says that the model has neither written nor called anything since it was refused a tool.
	refused bool
	// failure is the last piece of text if that reads like an error of the CLI. It is held back until more follows.
	failure string
}

func (c *client) beginTurn() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.turn = &turn{toolNames: map[sdk.ToolCallId]string{}}
}

func (c *client) endTurn() turn {
	c.mu.Lock()
	defer c.mu.Unlock()
	ended := *c.turn
	c.turn = nil
	return ended
}

// update takes the JSON of a session's update. Outside a turn that is a replay or a greeting, and is dropped.
func (c *client) update(raw string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var update sdk.SessionUpdate
	if c.turn == nil || json.Unmarshal([]byte(raw), &update) != nil {
		return
	}
	switch {
	case update.AgentMessageChunk != nil && update.AgentMessageChunk.Content.Text != nil:
		c.gotText(update.AgentMessageChunk.MessageId, update.AgentMessageChunk.Content.Text.Text)
	case update.AgentThoughtChunk != nil && update.AgentThoughtChunk.Content.Text != nil:
		c.events.Thinking(update.AgentThoughtChunk.Content.Text.Text)
	case update.ToolCall != nil:
		if name := update.ToolCall.Name; name != nil {
			c.turn.toolNames[update.ToolCall.ToolCallId] = *name
		}
		c.turn.usedTools = true
		c.turn.failure = ""
		c.events.NewMessage()
	case update.ToolCallUpdate != nil, update.Plan != nil, update.CompactionUpdate != nil, update.CompactionSummaryChunk != nil:
		c.events.Alive()
	}
}

func (c *client) gotText(message *sdk.MessageId, piece string) {
	if piece == "" {
		return
	}
	if c.turn.failure != "" {
		c.events.Text(c.turn.failure)
		c.turn.failure = ""
	}
	if message != nil && *message != c.turn.message {
		c.turn.message = *message
		c.events.NewMessage()
	}
	if strings.HasPrefix(piece, "Error: ") {
		c.turn.failure = piece
		return
	}
	c.turn.refused = false
	c.events.Text(piece)
}

// answer takes the agent's requests. Only those for a permission are known.
func (c *client) answer(_ context.Context, method string, params json.RawMessage) (any, *sdk.RequestError) {
	if method != sdk.ClientMethodSessionRequestPermission {
		return nil, sdk.NewMethodNotFound(method)
	}
	var request sdk.RequestPermissionRequest
	if err := json.Unmarshal(params, &request); err != nil {
		return nil, sdk.NewInvalidParams(err.Error())
	}
	wanted := sdk.PermissionOptionKindRejectOnce
	if c.permits(request.ToolCall) {
		wanted = sdk.PermissionOptionKindAllowOnce
	}
	// The options that hold always are never chosen, since the agent would store them in the user's settings.
	outcome := sdk.NewRequestPermissionOutcomeCancelled()
	if at := slices.IndexFunc(request.Options, func(option sdk.PermissionOption) bool { return option.Kind == wanted }); at >= 0 {
		outcome = sdk.NewRequestPermissionOutcomeSelected(request.Options[at].OptionId)
	}
	return sdk.RequestPermissionResponse{Outcome: outcome}, nil
}

// permits reports whether a call is for a tool of ours, and records the refusal of any other. Only the name counts, since
// the model may have written the title and the input.
func (c *client) permits(call sdk.ToolCallUpdate) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.turn == nil {
		return false
	}
	name, _ := call.Name.Value()
	name = cmp.Or(name, c.turn.toolNames[call.ToolCallId])
	if c.isOurs(name) {
		return true
	}
	title, _ := call.Title.Value()
	c.turn.refused = true
	c.events.Refused(text.Line(cmp.Or(name, title, "without a name"), maxToolName))
	return false
}

// isOurs reports whether a name is that of our server and one of its tools, in any of the ways that agents join the two.
// A tool's name alone is not enough, since agents have their own Read and Bash.
func (c *client) isOurs(name string) bool {
	for _, joint := range []string{"__", "_", "-", ".", "/"} {
		tool, found := strings.CutPrefix(strings.TrimPrefix(name, "mcp"+joint), c.tools.Name+joint)
		if found && slices.Contains(c.tools.Tools, tool) {
			return true
		}
	}
	return false
}
