package llm

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

const maxErrorBytes = 1500

// model is one PROVIDER/NAME, with what has been learned about it.
type model struct {
	metadata
	provider *provider
	id, name string

	learned      atomic.Uint32 // its quirks, both listed and learned from errors
	density      atomic.Int64  // Ollama's tokens for a thousand bytes, or 0 before it has counted any
	omitsCost    atomic.Bool   // one of its replies had no cost
	servedName   *ttlCache[string]
	loadedWindow *ttlCache[int]
}

func newModel(p *provider, name string, listed metadata) *model {
	m := &model{
		metadata: listed, provider: p, id: p.name + "/" + name, name: name,
		servedName: newTTLCache[string](), loadedWindow: newTTLCache[int](),
	}
	m.learned.Store(uint32(listed.quirks | p.quirks))
	return m
}

// complete makes one attempt. Its error is that of ctx, or an *Error whose message is redacted, short and plain.
func (m *model) complete(ctx context.Context, request Request) (Reply, error) {
	reply, err := m.askWithinLimits(ctx, request)
	if err == nil {
		return reply, nil
	}
	if ctx.Err() != nil {
		return Reply{}, ctx.Err()
	}
	failed, ok := errors.AsType[*Error](err)
	if !ok {
		failed = newError(Rejected, "%v", err)
	}
	if failed.malformedCall { // the model's mistake: like any empty reply, it is paid for and asked for again
		return m.reply(request, &llms.ContentResponse{}), nil
	}
	failed.Model = m.id
	failed.Message = text.Plain(text.Line(m.provider.options.Secrets.Redact(failed.Message), maxErrorBytes))
	return Reply{}, failed
}

// askWithinLimits waits for one of the provider's slots, and then asks the model within the provider's timeout.
func (m *model) askWithinLimits(ctx context.Context, request Request) (reply Reply, err error) {
	kind := m.provider.identify(ctx)
	if m.provider.settings.MaxConcurrent > 0 || kind == ollamaServer { // Ollama has one slot unless that is set
		if err := m.provider.slots.Acquire(ctx, 1); err != nil {
			return Reply{}, err
		}
		defer m.provider.slots.Release(1)
	}

	ctx, cancel := context.WithTimeout(ctx, m.provider.timeout)
	defer cancel()
	switch kind {
	case ollamaServer:
		reply, err = m.askOllama(ctx, request)
	case llamaServer:
		reply, err = m.askLlama(ctx, request)
	default:
		reply, err = m.ask(ctx, request)
	}
	if err != nil && ctx.Err() != nil {
		return Reply{}, newError(Unreachable, "no whole reply within %s (the provider's timeout_seconds)", m.provider.timeout)
	}
	return reply, err
}

// ask sends a request, and sends it again whenever an error shows a quirk that was not yet applied.
func (m *model) ask(ctx context.Context, request Request) (Reply, error) {
	name, err := m.wireName(ctx)
	if err != nil {
		return Reply{}, err
	}
	for active := quirks(m.learned.Load()); ; {
		response, err := m.generate(ctx, name, request, active)
		if err == nil {
			reply := m.reply(request, response)
			if reply.Usage.CostUSD == nil {
				m.omitsCost.Store(true)
			}
			return reply, nil
		}
		failed, ok := errors.AsType[*Error](err)
		if !ok || failed.Kind != Rejected || failed.quirk&^active == 0 {
			return Reply{}, err
		}
		active |= failed.quirk
		m.learned.Or(uint32(failed.quirk.permanent()))
	}
}

// generate calls the provider's API, or its model from Go code.
func (m *model) generate(ctx context.Context, name string, request Request, active quirks) (_ *llms.ContentResponse, err error) {
	messages := m.conversation(request, active)
	options := callOptions(name, request, active)
	if m.provider.custom == nil {
		return apiModel{provider: m.provider, quirks: active, maxOutput: m.maxOutput}.GenerateContent(ctx, messages, options...)
	}
	defer func() { // a panic in a Go program's model must not take the other workers down
		if cause := recover(); cause != nil {
			err = newError(Rejected, "the model panicked: %v", cause)
		}
	}()
	response, err := m.provider.custom.GenerateContent(ctx, messages, options...)
	if err != nil {
		return nil, customModelError(err)
	}
	return response, nil
}
