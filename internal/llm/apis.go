package llm

import (
	"context"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/anthropic"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/chat"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/cli"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/gemini"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/responses"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/stock"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
)

// api names a wire format. It is stored, as the key of a Reply's Raw.
type api string

const (
	chatAPI      api = "chat"
	responsesAPI api = "responses"
	anthropicAPI api = "anthropic"
	geminiAPI    api = "gemini"
	// cliAPI is that of every agent CLI. acpAPI is the name under which a user adds one.
	cliAPI api = "cli"
	acpAPI api = "acp"
	// standardAPI is that of langchaingo's stock adapters and of models from Go code. They get its standard parts only.
	standardAPI api = "go"
)

// newClient returns the llms.Model through which one conversation reaches the model.
func (m *model) newClient(ctx context.Context, session *Session, name string, quirks fault.Quirks) (client, error) {
	p := m.provider
	options := wire.Options{Vendor: p.vendor, Quirks: quirks, MaxOutput: m.MaxOutput}
	if p.custom != nil {
		return client{guardedModel{stock.Fit(p.custom, options), p.endpoint.Timeout}, standardAPI}, nil
	}
	if p.program != nil {
		model := &cli.Model{
			Program: *p.program, Launcher: p.options.Launcher, Seat: &session.seat, Owner: session.Owner, Sandbox: session.Sandbox,
		}
		return client{model, cliAPI}, nil
	}
	if p.settings.Stream != nil && !*p.settings.Stream {
		options.Quirks |= fault.NoStream
		if adapter, err := p.stockAdapter(ctx, options); adapter != nil || err != nil {
			return client{guardedModel{adapter, p.endpoint.Timeout}, standardAPI}, err
		}
	}
	switch {
	case p.cloud != nil:
		model, spoken, err := p.cloud.Model(ctx, name, options)
		return client{model, api(spoken)}, err
	case p.api == responsesAPI:
		return client{responses.New(p.endpoint, options), p.api}, nil
	case p.api == geminiAPI:
		return client{gemini.New(p.endpoint, options), p.api}, nil
	case p.api == anthropicAPI:
		return client{anthropic.New(p.endpoint, options), p.api}, nil
	}
	return client{chat.New(p.endpoint, options), p.api}, nil
}
