package catalogue

import (
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
)

// Price is in USD for a million tokens. One that is built outside this package is the same for every call.
type Price struct {
	Input, Cached, CacheWrite, Output float64

	long    longPrompt
	doubled func(time.Time) bool // nil unless there are times at which a call costs twice as much
}

// longPrompt holds the factors on the prices of a whole call whose prompt has more than a number of tokens.
type longPrompt struct {
	over          int64
	input, output float64
}

// Cost returns what a call that is made at a time costs, in USD.
func (p *Price) Cost(count wire.Tokens, at time.Time) float64 {
	plain := max(count.Input-count.Cached-count.CacheWrite, 0)
	input := float64(plain)*p.Input + float64(count.Cached)*p.Cached + float64(count.CacheWrite)*p.CacheWrite
	output := float64(count.Output) * p.Output
	if p.long.over > 0 && count.Input > p.long.over {
		input *= p.long.input
		output *= p.long.output
	}
	cost := (input + output) / 1e6
	if p.doubled != nil && p.doubled(at) {
		return 2 * cost
	}
	return cost
}

// InRegion returns a model of Bedrock or Vertex as it is served in one region or group of regions. That costs a tenth
// more than the global endpoint.
func (m Model) InRegion() Model { return m.pricedAt(1.1) }

// pricedAt returns the model with all its prices multiplied by a factor.
func (m Model) pricedAt(factor float64) Model {
	if m.Price == nil {
		return m
	}
	price := *m.Price
	price.Input *= factor
	price.Cached *= factor
	price.CacheWrite *= factor
	price.Output *= factor
	m.Price = &price
	return m
}
