package llm

import (
	"context"

	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
)

// Session is what one conversation's calls leave for the next: its messages, converted and encoded. Nothing but speed
// depends on it. The zero value is ready for use. It serves one call at a time.
type Session struct {
	model  *model
	name   string // the model's on the wire
	quirks fault.Quirks

	client       client
	conversation conversation
	tools        toolCache
}

// client is an llms.Model for one conversation.
type client struct {
	llms.Model
	api api // the key of its replies' Raw
}

// prepare readies the session for a call of a model. It starts afresh unless the last call was made in the same way.
func (s *Session) prepare(ctx context.Context, m *model, name string, quirks fault.Quirks) error {
	if s.model == m && s.name == name && s.quirks == quirks {
		return nil
	}
	client, err := m.newClient(ctx, name, quirks)
	if err != nil {
		return err
	}
	*s = Session{
		model: m, name: name, quirks: quirks, client: client,
		conversation: conversation{model: m.id, api: client.api, quirks: quirks},
	}
	return nil
}

// quirksFor returns the workarounds that this conversation's next call of a model needs. Refused thinking is not among
// them, since the caller marks those messages, and the thinking of later ones is valid again.
func (s *Session) quirksFor(m *model) fault.Quirks {
	if s.model != m {
		return m.quirks()
	}
	return m.quirks() | s.quirks&^fault.NoThinking
}
