package chat

import (
	"cmp"
	"encoding/json"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
)

// usage has the counts under all the names that servers give them.
type usage struct {
	Prompt     float64 `json:"prompt_tokens"`
	Completion float64 `json:"completion_tokens"`
	Total      float64 `json:"total_tokens"`
	Details    struct {
		Cached     float64 `json:"cached_tokens"`
		CacheWrite float64 `json:"cache_write_tokens"`
	} `json:"prompt_tokens_details"`
	DeepSeekCached float64 `json:"prompt_cache_hit_tokens"`
	MistralCached  float64 `json:"num_cached_tokens"`

	// These are OpenRouter's.
	Cost        any  `json:"cost"` // Perplexity has an object here.
	OwnKey      bool `json:"is_byok"`
	CostDetails struct {
		Upstream float64 `json:"upstream_inference_cost"`
	} `json:"cost_details"`
}

// update takes the counts that a chunk has. They are totals so far.
func (u *usage) update(reported json.RawMessage) {
	if !isNull(reported) {
		_ = json.Unmarshal(reported, u) // A member of the wrong type is skipped, and is no reason to lose the reply.
	}
}

func (u *usage) tokens() wire.Tokens {
	output := wire.Count(u.Completion)
	total := wire.Count(u.Total)
	input := cmp.Or(wire.Count(u.Prompt), max(total-output, 0))
	return wire.Tokens{
		Input:      input,
		Cached:     wire.Count(cmp.Or(u.Details.Cached, u.DeepSeekCached, u.MistralCached)),
		CacheWrite: wire.Count(u.Details.CacheWrite),
		Output:     max(output, total-input), // xAI leaves reasoning out of completion_tokens, but not out of the total.
	}
}

// cost returns the dollars that the provider reports, or nil.
func (u *usage) cost() *float64 {
	const maxCost = 1e6
	cost, reported := u.Cost.(float64)
	if u.OwnKey { // OpenRouter's cost is then only its fee.
		cost += u.CostDetails.Upstream
	}
	if !reported || cost < 0 || cost >= maxCost {
		return nil
	}
	return &cost
}
