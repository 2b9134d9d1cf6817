package llm

import (
	"cmp"
	"slices"
	"time"

	"charm.land/catwalk/pkg/catwalk"
	"charm.land/catwalk/pkg/embedded"
)

// catalogue holds what catwalk's embedded catalogue says of the built-in providers' models.
type catalogue struct {
	models   map[string]metadata // by the catalogue's PROVIDER/NAME
	defaults map[string]string   // by the catalogue's PROVIDER
}

// metadata is what the catalogue and the configuration say of a model. A zero field is not known.
type metadata struct {
	window          int
	maxOutput       int
	quirks          quirks
	price           *price
	configuredPrice bool // price is the configuration's, so it beats a cost that the provider reports
}

// price is in USD for a million tokens.
type price struct{ input, cached, cacheWrite, output float64 }

func loadCatalogue() catalogue {
	loaded := catalogue{models: map[string]metadata{}, defaults: map[string]string{}}
	builtIn := presets()
	for _, provider := range embedded.GetAll() {
		name := string(provider.ID)
		if !slices.ContainsFunc(builtIn, func(p preset) bool { return p.catalogueID == name }) {
			continue
		}
		loaded.defaults[name] = provider.DefaultLargeModelID
		for _, model := range provider.Models {
			listed := metadataOf(model)
			loaded.models[name+"/"+model.ID] = listed
			if _, taken := loaded.models[name+"/"+undated(model.ID)]; !taken {
				loaded.models[name+"/"+undated(model.ID)] = listed
			}
		}
	}
	return loaded
}

func metadataOf(model catwalk.Model) metadata {
	listed := metadata{window: int(model.ContextWindow), maxOutput: int(model.DefaultMaxTokens)}
	if !model.SupportsImages {
		listed.quirks |= noImages
	}
	if !model.CanReason {
		listed.quirks |= noEncryption
	}
	if model.CostPer1MIn < 0 || model.CostPer1MOut < 0 { // a router, whose price is that of the model it picks
		return listed
	}
	// The catalogue's two cache prices swap places from model to model. A read is the cheapest, and a write has a
	// price of its own only where it costs more than plain input.
	input := model.CostPer1MIn
	listed.price = &price{
		input:      input,
		cached:     min(input, cmp.Or(model.CostPer1MInCached, input), cmp.Or(model.CostPer1MOutCached, input)),
		cacheWrite: max(input, model.CostPer1MInCached),
		output:     model.CostPer1MOut,
	}
	return listed
}

func (c catalogue) find(provider, name string) metadata {
	return cmp.Or(c.models[provider+"/"+name], c.models[provider+"/"+undated(name)])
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

// with returns the metadata overridden by an entry under models in the configuration.
func (m metadata) with(info ModelInfo) metadata {
	m.window = cmp.Or(info.ContextWindow, m.window)
	if info.Images != nil {
		m.quirks &^= noImages
		if !*info.Images {
			m.quirks |= noImages
		}
	}
	if m.price == nil && (info.InputUSDPerMTok == nil || info.OutputUSDPerMTok == nil) {
		return m // a model that the catalogue lacks needs both
	}
	listed := cmp.Or(m.price, &price{})
	m.configuredPrice = cmp.Or(info.InputUSDPerMTok, info.OutputUSDPerMTok, info.CachedUSDPerMTok, info.CacheWriteUSDPerMTok) != nil
	m.price = &price{
		input:      *cmp.Or(info.InputUSDPerMTok, &listed.input),
		output:     *cmp.Or(info.OutputUSDPerMTok, &listed.output),
		cached:     *cmp.Or(info.CachedUSDPerMTok, info.InputUSDPerMTok, &listed.cached),
		cacheWrite: *cmp.Or(info.CacheWriteUSDPerMTok, info.InputUSDPerMTok, &listed.cacheWrite),
	}
	return m
}

// usage prices a call. reported is the cost that the provider gave, if any.
func (m metadata) usage(count tokenCounts, reported *float64) Usage {
	usage := Usage{InputTokens: count.input, CachedTokens: count.cached, OutputTokens: count.output, CostUSD: reported}
	if p := m.price; p != nil && (reported == nil || m.configuredPrice) {
		plain := max(count.input-count.cached-count.cacheWrite, 0)
		usage.CostUSD = new((float64(plain)*p.input + float64(count.cached)*p.cached +
			float64(count.cacheWrite)*p.cacheWrite + float64(count.output)*p.output) / 1e6)
	}
	return usage
}
