package llm

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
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
	cooldown     cooldown

	mu       sync.Mutex
	accepted map[sampling]sampling // by the wanted settings, those to send, if a refusal has shown that they differ
}

func newModel(p *provider, name string, listed catalogue.Model, info ModelInfo) *model {
	m := &model{
		Model: info.override(listed), configuredPrice: info.hasPrice(), provider: p, id: p.name + "/" + name, name: name,
		servedName: ttl.New[string](), loadedWindow: ttl.New[int](), accepted: map[sampling]sampling{},
	}
	if p.plan {
		m.Price = nil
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
	var reply Reply
	var err error
	switch m.provider.identify(ctx) {
	case ollamaServer:
		reply, err = m.askOllama(ctx, request)
	case llamaServer:
		reply, err = m.askLlama(ctx, request)
	default:
		reply, err = m.ask(ctx, request)
	}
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
	wanted := samplingOf(request)
	sent := requestForm{quirks: request.Session.quirksFor(m), sampling: m.samplingFor(wanted)}
	for changed := false; ; changed = true {
		reply, err := m.generate(ctx, name, request, sent)
		if refusal, ok := errors.AsType[*fault.Error](err); ok && refusal.Kind == fault.Rejected {
			if refusal.Written == 0 && sent.amend(refusal) {
				continue
			}
			return Reply{}, err // The changes did not help, so they are not remembered.
		}
		if changed {
			m.learn(sent.quirks.OfModel())
			m.rememberSampling(wanted, sent.sampling)
		}
		reply.Notes = append(reply.Notes, sent.sampling.notes(m.id, wanted)...)
		if m.provider.plan && request.MaxOutputTokens > 0 {
			reply.Notes = append(reply.Notes, m.id+" does not take max_output_tokens, so it is left out.")
		}
		if reply.DroppedThinking = sent.quirks.Has(fault.NoThinking); reply.DroppedThinking {
			reply.Notes = append(reply.Notes, m.id+" refused the thinking of its earlier replies, so that is left out.")
		}
		return reply, err
	}
}

// requestForm is the way in which a request is written for a model.
type requestForm struct {
	quirks         fault.Quirks
	sampling       sampling
	refusedEfforts []string
}

// amend makes the change that a refusal calls for, and reports false if there is none left to make.
func (f *requestForm) amend(refusal *fault.Error) bool {
	switch {
	case refusal.Quirk&^f.quirks != 0:
		f.quirks |= refusal.Quirk
	case refusal.Setting == fault.Temperature && f.sampling.hasTemperature:
		f.sampling.hasTemperature = false
	case refusal.Setting == fault.Effort && f.sampling.effort != "":
		f.refusedEfforts = append(f.refusedEfforts, f.sampling.effort)
		f.sampling.effort = nearestEffort(f.sampling.effort, effortsToTry(refusal.Message, f.refusedEfforts))
	default:
		return false
	}
	return true
}

// generate makes one call of the conversation's llms.Model.
func (m *model) generate(ctx context.Context, name string, request Request, sent requestForm) (Reply, error) {
	link, err := request.Session.linkTo(ctx, m, name, sent.quirks)
	if err != nil {
		return Reply{}, err
	}
	response, err := link.client.GenerateContent(ctx, link.conversation.convert(request), link.options(request, sent.sampling)...)
	if err != nil {
		return Reply{}, err
	}
	answered, _ := wire.ReplyIn(response) // Every client answers with one.
	reply := m.reply(request, answered, link.client.api)
	// Text that only leads up to a lost call is no answer, so it is asked for again like an empty reply. If that ends the same way,
	// the server may well name this stop reason for any reply.
	if answered.CallsLost && !link.lostCalls && !request.Last {
		reply.Text, reply.Raw = "", nil
	}
	link.lostCalls = answered.CallsLost
	restoreNames(reply.Calls, request.Tools, sent.quirks)
	if reply.Usage.CostUSD == nil {
		m.omitsCost.Store(true)
	}
	return reply, nil
}

// options returns all of a call but its messages.
func (l *link) options(request Request, sampling sampling) []llms.CallOption {
	options := sampling.options()
	if l.name != "" {
		options = append(options, llms.WithModel(l.name))
	}
	if len(request.Tools) > 0 {
		options = append(options, llms.WithTools(l.tools.convert(request.Tools, l.client.api, l.quirks)))
	}
	if request.MaxOutputTokens > 0 {
		options = append(options, llms.WithMaxTokens(request.MaxOutputTokens))
	}
	if l.client.api != standardAPI { // In a stream, the stock adapters lose tool calls or join them wrongly.
		options = append(options, streamingTo(request.Observer)...)
	}
	return options
}

// reply converts what a model answered in the format spoken.
func (m *model) reply(request Request, answered wire.Reply, spoken api) Reply {
	reply := Reply{Model: m.id, Text: think.Answer(answered.Text), Stop: answered.Stop, Usage: m.usageOf(request, answered)}
	reply.Notes = answered.Notes
	for _, call := range answered.Calls {
		reply.Calls = append(reply.Calls, Call{ID: call.ID, Name: call.FunctionCall.Name, Arguments: call.FunctionCall.Arguments})
	}
	if answered.Native != nil && (strings.TrimSpace(reply.Text) != "" || len(reply.Calls) > 0) {
		reply.Raw = json.RawMessage(`{"` + string(spoken) + `":` + string(answered.Native) + `}`)
	}
	return reply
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
