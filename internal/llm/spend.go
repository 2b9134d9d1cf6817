package llm

import (
	"cmp"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
)

// usageOf prices a call, and estimates the counts that its provider left out or gave as zero, so that the limits on
// spending hold on every provider.
func (m *model) usageOf(request Request, reply wire.Reply) Usage {
	count := reply.Tokens.Clamped()
	if reply.TokensFinal {
		return m.priced(count, reply.CostUSD)
	}
	uncounted := reply.Tokens.Input <= 0
	if uncounted {
		count.Input = max(count.Input, int64(Estimate(request)))
	}
	written := len(reply.Text)
	for _, call := range reply.Calls {
		written += len(call.FunctionCall.Name) + len(call.FunctionCall.Arguments)
	}
	written = max(written, len(reply.Native)) // The native form also holds the thinking.
	count.Output = cmp.Or(count.Output, tokensIn(written))

	cost := reply.CostUSD
	if uncounted && cost != nil && *cost == 0 { // It is as empty as the counts, and does not mean "free".
		cost = nil
	}
	usage := m.priced(count, cost)
	usage.inputEstimated = uncounted
	return usage
}

// usageOfBroken estimates what a call cost that gave no reply. Nothing of it is taken to have been cached.
func (m *model) usageOfBroken(request Request, failed *fault.Error) Usage {
	return m.usageOf(request, wire.Reply{Tokens: wire.Tokens{Output: tokensIn(failed.Written)}})
}

func tokensIn(size int) int64 { return int64(size+bytesPerToken-1) / bytesPerToken }

// priced returns counts with their cost. reported is the cost that the provider gave, if any.
func (m *model) priced(count wire.Tokens, reported *float64) Usage {
	usage := Usage{InputTokens: count.Input, CachedTokens: count.Cached, OutputTokens: count.Output, CostUSD: reported}
	if p := m.Price; p != nil && (reported == nil || m.configuredPrice) {
		usage.CostUSD = new(p.Cost(count, time.Now()))
	}
	return usage
}

// escapesDollarLimits reports whether calls of the model would cost money that no limit in dollars sees.
// Ollama and plans charge nothing for a call. OpenRouter gives the cost with each reply, and is believed to until one comes without.
func (m *model) escapesDollarLimits() bool {
	reportsCost := m.provider.name == openRouter && !m.omitsCost.Load()
	return m.Price == nil && m.provider.name != ollama && !m.provider.plan && !reportsCost
}

// Unpriced reports whether limits in dollars cannot hold for a model, because its price is unknown.
func (r *Registry) Unpriced(name string) bool {
	m, err := r.model(name)
	return err == nil && m.escapesDollarLimits()
}

// CheckPrice returns a *fault.Error if a model may not be called, because Config.DollarLimit could not hold for it.
func (r *Registry) CheckPrice(name string) error {
	if r.dollarLimit == "" || !r.Unpriced(name) {
		return nil
	}
	id, _ := r.Resolve(name) // Unpriced has resolved it.
	return fault.New(fault.Unpriced, "the price of %s is unknown, so %s could not hold. Give both its input and its output price "+
		"(0 if it is free) in the user's config.yaml, as in models: {%q: {input_usd_per_mtok: 3, output_usd_per_mtok: 15}}",
		id, r.dollarLimit, id)
}
