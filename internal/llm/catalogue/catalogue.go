// Package catalogue knows the built-in providers' models: their windows, prices and the settings that they take.
package catalogue

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"charm.land/catwalk/pkg/catwalk"
	"charm.land/catwalk/pkg/embedded"
)

// Catalogue is read-only once it is loaded.
type Catalogue struct {
	models   map[string]Model  // by PROVIDER/NAME
	defaults map[string]string // by PROVIDER
}

// Model is what is known of a model. The zero value knows nothing, and so rules nothing out.
type Model struct {
	Window    int
	MaxOutput int
	Price     *Price

	NoImages      bool
	NoReasoning   bool
	NoTemperature bool
	// Efforts lists the values of reasoning_effort that the model takes.
	Efforts []string
}

// Price is in USD for a million tokens.
type Price struct{ Input, Cached, CacheWrite, Output float64 }

// Load reads the catalogue, which takes some milliseconds.
func Load() *Catalogue {
	loaded := &Catalogue{models: map[string]Model{}, defaults: map[string]string{"mistral": "mistral-large-latest"}}
	for _, provider := range embedded.GetAll() {
		name := string(provider.ID)
		if name == "gemini" {
			name = "google"
		}
		loaded.defaults[name] = provider.DefaultLargeModelID
		for _, model := range provider.Models {
			listed := modelOf(model)
			loaded.models[name+"/"+model.ID] = listed
			if _, taken := loaded.models[name+"/"+undated(model.ID)]; !taken {
				loaded.models[name+"/"+undated(model.ID)] = listed
			}
		}
	}
	return loaded
}

func modelOf(model catwalk.Model) Model {
	listed := Model{
		Window: int(model.ContextWindow), MaxOutput: int(model.DefaultMaxTokens),
		NoImages: !model.SupportsImages, NoReasoning: !model.CanReason,
	}
	if model.CostPer1MIn < 0 || model.CostPer1MOut < 0 { // a router, whose price is that of the model it picks
		return listed
	}
	// The catalogue's two cache prices swap places from model to model. A read is the cheapest, and a write has a
	// price of its own only where it costs more than plain input.
	input := model.CostPer1MIn
	listed.Price = &Price{
		Input:      input,
		Cached:     min(input, cmp.Or(model.CostPer1MInCached, input), cmp.Or(model.CostPer1MOutCached, input)),
		CacheWrite: max(input, model.CostPer1MInCached),
		Output:     model.CostPer1MOut,
	}
	return listed
}

// Find returns what is known of a built-in provider's model.
func (c *Catalogue) Find(provider, name string) Model {
	if model, listed := c.models[provider+"/"+name]; listed {
		return model
	}
	return c.models[provider+"/"+undated(name)]
}

// Default returns the model that a built-in provider alone means, or "" if the user must name one.
func (c *Catalogue) Default(provider string) string { return c.defaults[provider] }

// undated returns the name that a dated snapshot shares with its alias.
func undated(name string) string {
	for _, layout := range []string{"-20060102", "-2006-01-02"} {
		if at := len(name) - len(layout); at > 0 {
			if _, err := time.Parse(layout, name[at:]); err == nil {
				return name[:at]
			}
		}
	}
	return name
}

// NewestClaude returns the model of a family that has the highest version, by its dated name if it has one.
func (c *Catalogue) NewestClaude(family string) string {
	var newest string
	var highest []int
	for id := range c.models {
		numbers, ok := strings.CutPrefix(undated(id), "anthropic/claude-"+family+"-")
		if !ok {
			continue
		}
		var version []int
		for number := range strings.SplitSeq(numbers, "-") {
			n, _ := strconv.Atoi(number) // A word counts as 0.
			version = append(version, n)
		}
		if cmp.Or(slices.Compare(version, highest), strings.Compare(id, newest)) > 0 {
			newest, highest = id, version
		}
	}
	return strings.TrimPrefix(newest, "anthropic/")
}
