package llm

import "cmp"

// estimatedUsage prices a call, and estimates the counts that its provider left out or gave as zero, so that the
// limits on spending hold on every provider.
func (m *model) estimatedUsage(request Request, reply Reply, parsed parsedReply) Usage {
	count := parsed.tokens.clamped()
	uncounted := parsed.tokens.input <= 0
	if uncounted {
		count.input = max(count.input, int64(Estimate(request)))
	}
	written := len(reply.Text)
	for _, call := range reply.Calls {
		written += len(call.Name) + len(call.Arguments)
	}
	written = max(written, len(parsed.raw)) // The raw form also holds the thinking.
	count.output = cmp.Or(count.output, int64(written+bytesPerToken-1)/bytesPerToken)

	cost := parsed.cost
	if uncounted && cost != nil && *cost == 0 { // It is as empty as the counts, and does not mean "free".
		cost = nil
	}
	usage := m.usage(count, cost)
	usage.inputEstimated = uncounted
	return usage
}

// escapesDollarLimits reports whether calls of the model would cost money that no limit in dollars sees.
// Ollama charges nothing. OpenRouter gives the cost with each reply, and is believed to until one comes without.
func (m *model) escapesDollarLimits() bool {
	reportsCost := m.provider.name == openRouter && !m.omitsCost.Load()
	return m.price == nil && m.provider.name != ollama && !reportsCost
}

// Unpriced reports whether limits in dollars cannot hold for a model, because its price is unknown.
func (r *Registry) Unpriced(name string) bool {
	m, err := r.model(name)
	return err == nil && m.escapesDollarLimits()
}

// CheckPrice returns an *Error if a model may not be called, because Config.DollarLimit could not hold for it.
func (r *Registry) CheckPrice(name string) error {
	if r.dollarLimit == "" || !r.Unpriced(name) {
		return nil
	}
	id, _ := r.Resolve(name) // Unpriced has resolved it.
	return newError(Unpriced, "the price of %s is unknown, so %s could not hold. Give both its input and its output price "+
		"(0 if it is free) in the user's config.yaml, as in models: {%q: {input_usd_per_mtok: 3, output_usd_per_mtok: 15}}",
		id, r.dollarLimit, id)
}
