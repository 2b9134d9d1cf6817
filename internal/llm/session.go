package llm

import (
	"context"

	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/cli"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
)

// Session is what one conversation's calls leave for the next: its messages, converted and encoded, and its agent CLI if it
// runs on one. Nothing but speed depends on it. The zero value is ready for use, and must be closed. It serves one call
// at a time, but any goroutine may close it.
type Session struct {
	// Owner tells the conversation from its forks. It is the agent's id.
	Owner string
	// Sandbox says what an agent CLI must not see. With nil it has none.
	Sandbox *cli.Sandbox

	seat cli.Seat
	link link
}

// link is a conversation's way to one model.
type link struct {
	model  *model
	name   string // the model's on the wire
	quirks fault.Quirks

	client       client
	conversation conversation
	tools        toolCache
	lostCalls    bool // the last reply had wire.Reply.CallsLost
}

// client is an llms.Model for one conversation.
type client struct {
	llms.Model
	api api // the key of its replies' Raw
}

// HasCLI reports whether the session has an agent CLI, which is worth keeping through a wait.
func (s *Session) HasCLI() bool { return s.seat.Taken() }

// Rest says that the worker has begun to wait, and frees the messages. Its CLI is ended if the wait lasts, or if another worker
// needs the place.
func (s *Session) Rest() {
	s.link = link{}
	s.seat.Rest()
}

// StartOver has the next reply come from a new session of the CLI's, as that to a Request with Summary must.
func (s *Session) StartOver() { s.seat.StartOver() }

// Close ends the session's CLI. The session can be used again.
func (s *Session) Close() { s.seat.Close() }

// linkTo returns the link for a call of a model. It is a new one unless the last call was made in the same way.
func (s *Session) linkTo(ctx context.Context, m *model, name string, quirks fault.Quirks) (*link, error) {
	if s.link.model == m && s.link.name == name && s.link.quirks == quirks {
		return &s.link, nil
	}
	client, err := m.newClient(ctx, s, name, quirks)
	if err != nil {
		return nil, err
	}
	s.link = link{
		model: m, name: name, quirks: quirks, client: client,
		conversation: conversation{model: m.id, api: client.api, quirks: quirks},
	}
	return &s.link, nil
}

// quirksFor returns the workarounds that this conversation's next call of a model needs. Refused thinking is not among
// them, since the caller marks those messages, and the thinking of later ones is valid again.
func (s *Session) quirksFor(m *model) fault.Quirks {
	if s.link.model != m {
		return m.quirks()
	}
	return m.quirks() | s.link.quirks&^fault.NoThinking
}
