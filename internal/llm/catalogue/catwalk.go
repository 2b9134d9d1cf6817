package catalogue

import (
	"cmp"

	"charm.land/catwalk/pkg/catwalk"
	"charm.land/catwalk/pkg/embedded"
)

// readCatwalk returns catwalk's models of the built-in providers, by PROVIDER/NAME.
func readCatwalk() map[string]Model {
	builtIn := map[catwalk.InferenceProvider]string{
		"anthropic": "anthropic", "openai": "openai", "azure": "azure", "gemini": "google",
		"openrouter": "openrouter", "groq": "groq", "xai": "xai",
	}
	models := map[string]Model{}
	for _, listed := range embedded.GetAll() {
		provider, wanted := builtIn[listed.ID]
		if !wanted {
			continue
		}
		for _, entry := range listed.Models {
			id := provider + "/" + entry.ID
			models[id] = fromCatwalk(provider, entry)
			if _, taken := models[undated(id)]; !taken {
				models[undated(id)] = models[id]
			}
		}
	}
	return models
}

// fromCatwalk takes from an entry only what catwalk has right. Its levels of reasoning are a menu's, its default for the
// output is the maximum only at Anthropic, and it says of some models that reason, such as xAI's, that they do not.
func fromCatwalk(provider string, entry catwalk.Model) Model {
	model := Model{Window: int(entry.ContextWindow), NoImages: !entry.SupportsImages}
	switch provider {
	case "anthropic":
		model.MaxOutput = int(entry.DefaultMaxTokens)
	case "openai", "azure":
		model.NoReasoning = !entry.CanReason
		model.NoTemperature = entry.CanReason
	}
	if entry.CostPer1MIn < 0 || entry.CostPer1MOut < 0 { // a router, whose price is that of the model it picks
		return model
	}
	// The two cache prices swap places from model to model. A read is the cheapest, and a write has a price of its own
	// only where it costs more than plain input.
	input := entry.CostPer1MIn
	model.Price = &Price{
		Input:      input,
		Cached:     min(input, cmp.Or(entry.CostPer1MInCached, input), cmp.Or(entry.CostPer1MOutCached, input)),
		CacheWrite: max(input, entry.CostPer1MInCached),
		Output:     entry.CostPer1MOut,
	}
	return model
}
