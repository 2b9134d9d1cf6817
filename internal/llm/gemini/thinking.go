package gemini

import (
	"slices"
	"strings"
)

type thinkingConfig struct {
	Level  string `json:"thinkingLevel,omitempty"`
	Budget *int   `json:"thinkingBudget,omitempty"`
	// IncludeThoughts asks for summaries, without which the stream is silent for as long as the model thinks. A model that
	// does not think refuses it.
	IncludeThoughts bool `json:"includeThoughts,omitempty"`
}

// thinkingFor gives Gemini 2 a budget in tokens, and later models a level.
func thinkingFor(model, effort string) thinkingConfig {
	_, version, _ := strings.Cut(model, "gemini-")
	if effort == "" {
		alwaysThinks := strings.IndexAny(version, "3456789") == 0
		return thinkingConfig{IncludeThoughts: alwaysThinks}
	}
	levels := []string{"none", "minimal", "low", "medium", "high"}
	budgets := []int{0, 512, 1024, 8192, 24576}
	at := slices.Index(levels, effort)
	if at < 0 {
		at = len(levels) - 1 // xhigh and max
	}
	if strings.HasPrefix(version, "2") {
		return thinkingConfig{Budget: &budgets[at], IncludeThoughts: at > 0}
	}
	return thinkingConfig{Level: strings.ToUpper(levels[max(at, 1)]), IncludeThoughts: true} // These cannot stop thinking.
}
