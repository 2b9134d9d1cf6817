package llm

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/catalogue"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/think"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/ttl"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

const maxErrorBytes = 1500

// model is one PROVIDER/NAME, with what has been learned about it. All of a process's workers share it.
type model struct {
	catalogue.Model      // with what the configuration overrides
	configuredPrice bool // Price is the configuration's, so it beats a cost that the provider reports
	provider        *provider
	id, name        string

	learned      atomic.Uint32 // its quirks, both listed and learned from errors
	density      atomic.Int64  // Ollama's tokens for a thousand bytes, or 0 before it has counted any
	omitsCost    atomic.Bool   // one of its replies had no cost
	servedName   *ttl.Cache[string]
	loadedWindow *ttl.Cache[int]

	mu       sync.Mutex
	accepted map[sampling]sampling // by the wanted settings, those to send, if a refusal has shown that they differ
	hold     Delay                 // the Retry-After that ends last
}

func newModel(p *provider, name string, listed catalogue.Model, info ModelInfo) *model {
	m := &model{
		Model: info.override(listed), configuredPrice: info.hasPrice(), provider: p, id: p.name + "/" + name, name: name,
		servedName: ttl.New[string](), loadedWindow: ttl.New[int](), accepted: map[sampling]sampling{},
	}
	m.learn(p.quirks)
	if m.NoImages {
		m.learn(fault.NoImages)
	}
	if m.NoReasoning {
		m.learn(fault.NoEncryption)
	}
	return m
}

func (m *model) quirks() fault.Quirks { return fault.Quirks(m.learned.Load()) }

func (m *model) learn(quirks fault.Quirks) { m.learned.Or(uint32(quirks)) }

// attempt asks the model once. The message of its error is redacted, short and plain.
func (m *model) attempt(ctx context.Context, request Request) (Reply, *fault.Error) {
	ask := m.ask
	switch m.provider.identify(ctx) {
	case ollamaServer:
		ask = m.askOllama
	case llamaServer:
		ask = m.askLlama
	}
	reply, err := ask(ctx, request)
	if err == nil {
		return reply, nil
	}
	failed := wire.AsFault(err)
	if failed.MalformedCall { // the model's mistake: like any empty reply, it is paid for and asked for again
		return Reply{Model: m.id, Usage: m.usageOfBroken(request, failed)}, nil
	}
	failed.Model = m.id
	failed.Message = text.Plain(text.Line(m.provider.options.Secrets.Redact(failed.Message), maxErrorBytes))
	return Reply{}, failed
}

// ask sends a request, and sends it again whenever a refusal shows a change that would get it accepted.
func (m *model) ask(ctx context.Context, request Request) (Reply, error) {
	name, err := m.wireName(ctx)
	if err != nil {
		return Reply{}, err
	}
	quirks := request.Session.quirksFor(m)
	wanted := samplingOf(request)
	sent := m.samplingFor(wanted)
	var refusedEfforts []string
	for {
		reply, err := m.generate(ctx, name, request, quirks, sent)
		if err == nil {
			reply.Notes = sent.notes(m.id, wanted)
			if reply.DroppedThinking = quirks.Has(fault.NoThinking); reply.DroppedThinking {
				reply.Notes = append(reply.Notes, m.id+" refused the thinking of its earlier replies, so that is left out.")
			}
			return reply, nil
		}
		refusal := wire.AsFault(err)
		if refusal.Kind != fault.Rejected || refusal.Written > 0 {
			return Reply{}, err
		}
		switch next := sent.after(refusal, refusedEfforts); {
		case refusal.Quirk&^quirks != 0:
			quirks |= refusal.Quirk
			m.learn(refusal.Quirk.OfModel())
		case next != sent:
			if next.effort != sent.effort {
				refusedEfforts = append(refusedEfforts, sent.effort)
			}
			sent = next
			m.rememberSampling(wanted, sent)
		default:
			return Reply{}, err
		}
	}
}

// generate makes one call of the conversation's llms.Model.
func (m *model) generate(ctx context.Context, name string, request Request, quirks fault.Quirks, sent sampling) (Reply, error) {
	session := request.Session
	if err := session.prepare(ctx, m, name, quirks); err != nil {
		return Reply{}, err
	}
	spoken := session.client.api
	options := sent.options()
	if name != "" {
		options = append(options, llms.WithModel(name))
	}
	if len(request.Tools) > 0 {
		options = append(options, llms.WithTools(session.tools.convert(request.Tools, spoken, quirks)))
	}
	if request.MaxOutputTokens > 0 {
		options = append(options, llms.WithMaxTokens(request.MaxOutputTokens))
	}
	if spoken != standardAPI { // In a stream, the stock adapters lose tool calls or join them wrongly.
		options = append(options, streamingTo(request.Observer)...)
	}
	response, err := session.client.GenerateContent(ctx, session.conversation.convert(request), options...)
	if err != nil {
		return Reply{}, err
	}
	answered, _ := wire.ReplyIn(response) // Every client answers with one.
	reply := m.reply(request, answered, spoken)
	if reply.Usage.CostUSD == nil {
		m.omitsCost.Store(true)
	}
	return reply, nil
}

// streamingTo returns the options that pass a reply's pieces on as they arrive.
func streamingTo(observer Observer) []llms.CallOption {
	var splitter think.Splitter
	return []llms.CallOption{
		llms.WithStreamingFunc(func(_ context.Context, piece []byte) error {
			thinking, answer := splitter.Add(string(piece))
			if thinking != "" {
				observer.Thinking(thinking)
			}
			if answer != "" {
				observer.Text(answer)
			}
			return nil
		}),
		llms.WithStreamingReasoningFunc(func(_ context.Context, piece, _ []byte) error {
			observer.Thinking(string(piece))
			return nil
		}),
	}
}
