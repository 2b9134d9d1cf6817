// Package catalogue knows the built-in providers' models: their windows, prices and the settings that they take.
// current.go is a dated table of today's models, catwalk.go reads the rest from a library, names.go finds a model by the
// name that a cloud or a router gives it, and price.go prices a call.
package catalogue

import "sync"

// Catalogue is read-only, and safe for concurrent use.
type Catalogue struct {
	current map[string]Model        // by PROVIDER/NAME
	older   func() map[string]Model // likewise
}

// Model is what is known of a model. The zero value knows nothing, and so rules nothing out.
type Model struct {
	Window int
	// MaxOutput is the most tokens that the model can write in one reply.
	MaxOutput int
	Price     *Price

	NoImages      bool
	NoReasoning   bool
	NoTemperature bool
	// Efforts lists the values of reasoning_effort that the model takes.
	Efforts []string
}

// Load returns the catalogue. The first search for a model that is not current takes some milliseconds.
func Load() *Catalogue {
	return &Catalogue{current: currentModels(), older: sync.OnceValue(readCatwalk)}
}

// Find returns what is known of a built-in provider's model.
func (c *Catalogue) Find(provider, name string) Model {
	switch provider {
	case "azure":
		return c.first("openai/"+name, "azure/"+name)
	case "bedrock":
		return c.onBedrock(name)
	case "vertex":
		return c.onVertex(name)
	case "openrouter":
		return c.onOpenRouter(name)
	}
	return c.first(provider + "/" + name)
}

// first returns the first of the models that is listed. A dated snapshot is listed if its alias is.
func (c *Catalogue) first(ids ...string) Model {
	for _, id := range ids {
		if model, listed := c.current[undated(id)]; listed {
			return model
		}
		for _, form := range []string{id, undated(id)} {
			if model, listed := c.older()[form]; listed {
				return model
			}
		}
	}
	return Model{}
}
