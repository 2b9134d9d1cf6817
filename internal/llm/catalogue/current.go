package catalogue

import "time"

// This file was compiled on 2026-12-29. Its sources were last changed in October and November 2026:
//   - the files of github.com/anomalyco/models.dev, which cite each vendor's pages, for all providers;
//   - charm.land/catwalk v0.52.86, for Claude and GPT;
//   - github.com/pydantic/genai-prices, for DeepSeek.
//
// A model belongs here if catwalk lacks it, or has it wrong.

// Default returns the model that a built-in provider alone means, or "" if the user must name one.
func (c *Catalogue) Default(provider string) string {
	return map[string]string{
		"anthropic":  "claude-sonnet-5-5",
		"bedrock":    "global.anthropic.claude-sonnet-5-5",
		"deepseek":   "deepseek-flash",
		"google":     "gemini-3.8-flash",
		"groq":       "openai/gpt-oss-120b",
		"mistral":    "mistral-medium-latest",
		"openai":     "gpt-6.2-sol",
		"openrouter": "anthropic/claude-sonnet-5.5",
		"vertex":     "gemini-3.8-flash", // A project must enable each Claude first.
		"xai":        "grok-4.7",
	}[provider]
}

// NewestClaude returns the newest model of the family haiku, sonnet or opus.
func (c *Catalogue) NewestClaude(family string) string {
	return map[string]string{"haiku": "claude-haiku-5-5", "sonnet": "claude-sonnet-5-5", "opus": "claude-opus-5-5"}[family]
}

// currentModels returns the table by PROVIDER/NAME. The names have no dates.
func currentModels() map[string]Model {
	models := map[string]Model{}
	for provider, byName := range map[string]map[string]Model{
		"anthropic": claudeModels(), "openai": gptModels(), "google": geminiModels(), "xai": grokModels(),
		"deepseek": deepSeekModels(), "mistral": mistralModels(), "groq": groqModels(),
	} {
		for name, model := range byName {
			models[provider+"/"+name] = model
		}
	}
	return models
}

// usd returns the prices of input, a cache read, a cache write and output. A write costs what input does unless the
// vendor has a price for it.
func usd(input, cached, cacheWrite, output float64) *Price {
	return &Price{Input: input, Cached: cached, CacheWrite: cacheWrite, Output: output}
}

func (p *Price) over(tokens int64, inputFactor, outputFactor float64) *Price {
	p.long = longPrompt{over: tokens, input: inputFactor, output: outputFactor}
	return p
}

func (p *Price) doubledWhen(condition func(time.Time) bool) *Price {
	p.doubled = condition
	return p
}

func claudeModels() map[string]Model {
	alwaysThinks := []string{"low", "medium", "high", "xhigh", "max"}
	mayThink := []string{"none", "low", "medium", "high", "xhigh", "max"}
	noXHigh := []string{"none", "low", "medium", "high", "max"}
	claude := func(price *Price, efforts []string) Model {
		return Model{Window: 1_000_000, MaxOutput: 128_000, Price: price, NoTemperature: true, Efforts: efforts}
	}
	return map[string]Model{
		"claude-fable-5-2":  claude(usd(8, 0.2, 10, 40), alwaysThinks),
		"claude-fable-5-1":  claude(usd(10, 0.25, 12.5, 50), alwaysThinks),
		"claude-mythos-5-1": claude(usd(10, 0.25, 12.5, 50), alwaysThinks),
		"claude-opus-5-5":   claude(usd(4, 0.2, 5, 20), alwaysThinks),
		"claude-sonnet-5-5": claude(usd(2, 0.1, 2.5, 10), mayThink),
		"claude-haiku-5-5":  claude(usd(0.1, 0.01, 0.125, 0.5).over(100_000, 5, 5), mayThink),
		"claude-opus-4-6":   {Window: 1_000_000, MaxOutput: 128_000, Price: usd(5, 0.5, 6.25, 25), Efforts: noXHigh},
		"claude-sonnet-4-6": {Window: 1_000_000, MaxOutput: 64_000, Price: usd(3, 0.3, 3.75, 15), Efforts: noXHigh},
	}
}

func gptModels() map[string]Model {
	alwaysReasons := []string{"low", "medium", "high", "xhigh", "max"}
	mayReason := []string{"none", "low", "medium", "high", "xhigh", "max"}
	gpt := func(price *Price, efforts []string) Model {
		return Model{Window: 1_050_000, MaxOutput: 128_000, Price: price.over(272_000, 2, 1.5), NoTemperature: true, Efforts: efforts}
	}
	return map[string]Model{
		"gpt-6.2-astra": gpt(usd(8, 0.4, 10, 40), alwaysReasons),
		"gpt-6.2-sol":   gpt(usd(2, 0.1, 2.5, 10), alwaysReasons),
		"gpt-6.1-sol":   gpt(usd(2, 0.1, 2.5, 10), alwaysReasons),
		"gpt-6.1-terra": gpt(usd(1, 0.05, 1.25, 5), mayReason),
		"gpt-6-astra":   gpt(usd(10, 1, 12.5, 50), alwaysReasons),
		"gpt-6-sol":     gpt(usd(2, 0.2, 2.5, 10), mayReason),
		"gpt-6-luna":    gpt(usd(0.1, 0.01, 0.125, 0.5), mayReason),
		"gpt-5.6-sol":   gpt(usd(4, 0.4, 5, 20), mayReason),
		"gpt-5.6-terra": gpt(usd(2, 0.2, 2.5, 12), mayReason),
		"gpt-5.6-luna":  gpt(usd(0.2, 0.02, 0.25, 1.2), mayReason),
		"gpt-5.5":       gpt(usd(5, 0.5, 5, 30), nil),
		"gpt-5.5-pro":   gpt(usd(30, 30, 30, 180), nil),
		"gpt-5.4":       gpt(usd(2.5, 0.25, 2.5, 15), nil),
		"gpt-5.4-pro":   gpt(usd(30, 30, 30, 180), nil),
	}
}

func geminiModels() map[string]Model {
	usual := []string{"low", "medium", "high"}
	withMinimal := []string{"minimal", "low", "medium", "high"}
	gemini := func(price *Price, efforts []string) Model {
		return Model{Window: 1_048_576, MaxOutput: 65_536, Price: price, Efforts: efforts}
	}
	// Flash has an introductory price until the end of 2026.
	flash := usd(0.75, 0.075, 0.75, 3.75).doubledWhen(func(at time.Time) bool { return at.UTC().Year() >= 2027 })
	pro := usd(2, 0.2, 2, 12).over(200_000, 2, 1.5)
	return map[string]Model{
		"gemini-4-neon":                      gemini(usd(3, 0.15, 3, 15), usual),
		"gemini-4-hydrogen":                  gemini(usd(1.5, 0.075, 1.5, 7.5), usual),
		"gemini-4-carbon":                    gemini(usd(4, 0.2, 4, 20), usual),
		"gemini-4-argon":                     gemini(usd(4, 0.2, 4, 20), usual),
		"gemini-3.8-flash":                   gemini(flash, usual),
		"gemini-3.7-flash":                   gemini(flash, usual),
		"gemini-3.6-flash":                   gemini(flash, withMinimal),
		"gemini-3.5-flash":                   gemini(usd(1.5, 0.15, 1.5, 9), withMinimal),
		"gemini-3.1-pro-preview":             gemini(pro, usual),
		"gemini-3.1-pro-preview-customtools": gemini(pro, usual),
		"gemini-2.5-pro":                     gemini(usd(1.25, 0.125, 1.25, 10).over(200_000, 2, 1.5), nil),
	}
}

func grokModels() map[string]Model {
	grok := func(window int, price *Price, efforts ...string) Model {
		return Model{Window: window, Price: price.over(199_999, 2, 2), Efforts: efforts}
	}
	return map[string]Model{
		"grok-4.7": grok(500_000, usd(2, 0.5, 2, 6), "low", "medium", "high", "xhigh"),
		"grok-4.6": grok(500_000, usd(2, 0.5, 2, 6), "low", "medium", "high", "xhigh"),
		"grok-4.5": grok(500_000, usd(2, 0.3, 2, 6), "low", "medium", "high", "xhigh"),
		"grok-4.3": grok(1_000_000, usd(1.25, 0.2, 1.25, 2.5), "none", "low", "medium", "high", "xhigh"),
	}
}

// deepSeekModels lists no efforts, because DeepSeek maps every level to one of its own.
func deepSeekModels() map[string]Model {
	flash := Model{Window: 1_048_576, MaxOutput: 393_216, Price: usd(0.15, 0.003, 0.15, 0.6).doubledWhen(isDeepSeekPeak)}
	return map[string]Model{
		"deepseek-flash":    flash,
		"deepseek-v4-flash": flash,
		"deepseek-v4-pro": {
			Window: 1_000_000, MaxOutput: 384_000, Price: usd(0.66, 0.022, 0.66, 1.98).doubledWhen(isDeepSeekPeak), NoImages: true,
		},
	}
}

// isDeepSeekPeak does not know China's public holidays, which have no peak hours.
func isDeepSeekPeak(at time.Time) bool {
	at = at.UTC()
	if at.Weekday() == time.Saturday || at.Weekday() == time.Sunday {
		return false
	}
	hour := at.Hour()
	return (hour >= 1 && hour < 4) || (hour >= 6 && hour < 10)
}

func mistralModels() map[string]Model {
	onOrOff := []string{"none", "high"}
	large := Model{Window: 262_144, Price: usd(0.5, 0.05, 0.5, 1.5)}
	medium := Model{Window: 262_144, Price: usd(1.5, 0.15, 1.5, 7.5), Efforts: onOrOff}
	small := Model{Window: 256_000, Price: usd(0.15, 0.015, 0.15, 0.6), Efforts: onOrOff}
	codestral := Model{Window: 256_000, Price: usd(0.3, 0.03, 0.3, 0.9), NoImages: true}
	return map[string]Model{
		// This is the list price. The preview began at half of it, with no date for the end of that.
		"mistral-large-4":       {Window: 524_288, Price: usd(1.36, 0.14, 1.36, 4.18), Efforts: onOrOff},
		"mistral-large-latest":  large,
		"mistral-large-2512":    large,
		"mistral-medium-latest": medium,
		"mistral-medium-3-5":    medium,
		"mistral-medium-2604":   medium,
		"mistral-small-latest":  small,
		"mistral-small-2603":    small,
		"codestral-latest":      codestral,
		"codestral-2508":        codestral,
	}
}

func groqModels() map[string]Model {
	oss := func(price *Price) Model {
		return Model{Window: 131_072, MaxOutput: 65_536, Price: price, NoImages: true, Efforts: []string{"low", "medium", "high"}}
	}
	return map[string]Model{
		"openai/gpt-oss-120b": oss(usd(0.15, 0.075, 0.15, 0.6)),
		"openai/gpt-oss-20b":  oss(usd(0.075, 0.0375, 0.075, 0.3)),
		"qwen/qwen3.8-27b": {
			Window: 131_072, MaxOutput: 16_384, Price: usd(0.8, 0.8, 0.8, 4), Efforts: []string{"none", "default", "low", "medium", "high"},
		},
	}
}
