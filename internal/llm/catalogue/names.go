package catalogue

import (
	"path"
	"slices"
	"strings"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// bedrockID matches a Claude on Bedrock, and captures the scope of its inference profile and Anthropic's name for it.
var bedrockID = text.Regexp(`^(?:([a-z-]+)\.)?anthropic\.(claude-.+?)(?:-v\d+(?::\w+)*)?$`)

// onBedrock takes a model's id, an inference profile's, or the ARN of either. An application's own profile is unknown,
// since its ARN does not name the model.
func (c *Catalogue) onBedrock(name string) Model {
	match := bedrockID().FindStringSubmatch(path.Base(name))
	if match == nil {
		return Model{}
	}
	model := c.first("anthropic/" + match[2])
	switch scope := match[1]; {
	case scope == "global":
		return model
	case scope == "us-gov", strings.HasPrefix(name, "arn:aws-us-gov:"):
		return model.pricedAt(1.2)
	}
	return model.InRegion()
}

// onVertex takes a model's name or its resource's, with or without a version. The price is the global endpoint's.
func (c *Catalogue) onVertex(name string) Model {
	name, _, _ = strings.Cut(path.Base(name), "@")
	if strings.HasPrefix(name, "claude-") {
		return c.first("anthropic/" + name)
	}
	return c.first("google/" + name)
}

// onOpenRouter knows the current models of the vendors whose prices OpenRouter passes on. It rules out no setting for
// them, because OpenRouter adapts those itself.
func (c *Catalogue) onOpenRouter(name string) Model {
	vendor, _, _ := strings.Cut(name, "/")
	id := name
	if vendor == "anthropic" {
		id = strings.ReplaceAll(name, ".", "-")
	}
	if model, listed := c.current[id]; listed && slices.Contains([]string{"anthropic", "google", "openai"}, vendor) {
		return Model{Window: model.Window, MaxOutput: model.MaxOutput, Price: model.Price}
	}
	return c.first("openrouter/" + name)
}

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
