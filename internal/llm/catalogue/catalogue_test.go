package catalogue

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
)

func find(c *Catalogue, id string) Model {
	provider, name, _ := strings.Cut(id, "/")
	return c.Find(provider, name)
}

// summary gives a model's window, and its prices for input, a cache read, a cache write and output.
func summary(model Model) string {
	if p := model.Price; p != nil {
		return fmt.Sprintf("%d: %.4g %.4g %.4g %.4g", model.Window, p.Input, p.Cached, p.CacheWrite, p.Output)
	}
	return fmt.Sprintf("%d: unknown", model.Window)
}

func TestANameFindsItsWindowAndPrices(t *testing.T) {
	const sonnet, regional, unknown = "1000000: 2 0.1 2.5 10", "1000000: 2.2 0.11 2.75 11", "0: unknown"
	c := Load()
	for name, test := range map[string]struct{ id, want string }{
		"current":                  {"anthropic/claude-sonnet-5-5", sonnet},
		"current beats catwalk":    {"openai/gpt-5.6-sol", "1050000: 4 0.4 5 20"},
		"a snapshot of an alias":   {"anthropic/claude-sonnet-5-5-2030-01-01", sonnet},
		"catwalk's snapshot":       {"anthropic/claude-haiku-4-5-20251001", "200000: 1 0.1 1.25 5"},
		"the alias of a snapshot":  {"anthropic/claude-haiku-4-5", "200000: 1 0.1 1.25 5"},
		"catwalk's read first":     {"openai/gpt-5.4-mini", "400000: 0.75 0.075 0.75 4.5"},
		"catwalk's read second":    {"google/gemini-2.5-flash", "1048576: 0.3 0.03 0.3 2.5"},
		"catwalk's without cache":  {"azure/o3-pro", "200000: 20 20 20 80"},
		"unlisted":                 {"openai/unlisted", unknown},
		"another provider's":       {"openai/claude-sonnet-5-5", unknown},
		"a provider not built in":  {"cerebras/gpt-oss-120b", unknown},
		"Azure has OpenAI's":       {"azure/gpt-6.2-sol", "1050000: 2 0.1 2.5 10"},
		"Bedrock global":           {"bedrock/global.anthropic.claude-sonnet-5-5", sonnet},
		"Bedrock in Europe":        {"bedrock/eu.anthropic.claude-sonnet-5-5", regional},
		"Bedrock in one region":    {"bedrock/anthropic.claude-sonnet-5-5", regional},
		"Bedrock GovCloud":         {"bedrock/us-gov.anthropic.claude-opus-5-5", "1000000: 4.8 0.24 6 24"},
		"Bedrock date and version": {"bedrock/global.anthropic.claude-haiku-4-5-20251001-v1:0", "200000: 1 0.1 1.25 5"},
		"Bedrock version":          {"bedrock/global.anthropic.claude-opus-4-6-v1", "1000000: 5 0.5 6.25 25"},
		"Bedrock ARN":              {"bedrock/arn:aws:bedrock:us-east-1:1:inference-profile/us.anthropic.claude-sonnet-5-5", regional},
		"Bedrock application":      {"bedrock/arn:aws:bedrock:us-east-1:1:application-inference-profile/abc", unknown},
		"Bedrock unlisted":         {"bedrock/us.anthropic.claude-next", unknown},
		"Vertex date":              {"vertex/claude-haiku-4-5@20251001", "200000: 1 0.1 1.25 5"},
		"Vertex resource":          {"vertex/publishers/anthropic/models/claude-sonnet-5-5@default", sonnet},
		"Vertex Gemini":            {"vertex/gemini-4-neon", "1048576: 3 0.15 3 15"},
		"OpenRouter current":       {"openrouter/anthropic/claude-sonnet-5.5", sonnet},
		"OpenRouter's own":         {"openrouter/qwen/qwen3-coder", "262144: 0.22 0.22 0.22 1.8"},
		"OpenRouter's other hosts": {"openrouter/deepseek/deepseek-flash", unknown},
	} {
		t.Run(name, func(t *testing.T) {
			if got := summary(find(c, test.id)); got != test.want {
				t.Errorf("got %s, want %s", got, test.want)
			}
		})
	}
}

func TestTheCostOfACall(t *testing.T) {
	const noon = "2026-12-29 12:00:00" // a Tuesday
	c, small := Load(), wire.Tokens{Input: 100_000, Output: 100_000}
	for name, test := range map[string]struct {
		id    string
		count wire.Tokens
		at    string
		want  string
	}{
		// Equal counts would hide a swap of two prices.
		"each count at its price": {
			"anthropic/claude-sonnet-4-6", wire.Tokens{Input: 111e6, Cached: 10e6, CacheWrite: 100e6, Output: 1e5}, noon, "382.5",
		},
		"up to a long prompt":       {"openai/gpt-6.2-sol", wire.Tokens{Input: 272_000, Output: 1e5}, noon, "1.544"},
		"a long prompt":             {"openai/gpt-6.2-sol", wire.Tokens{Input: 300_000, Output: 1e5}, noon, "2.7"},
		"a long prompt in cache":    {"anthropic/claude-haiku-5-5", wire.Tokens{Input: 200_000, Cached: 200_000}, noon, "0.01"},
		"a long prompt in a region": {"bedrock/us.anthropic.claude-haiku-5-5", wire.Tokens{Input: 200_000}, noon, "0.11"},
		"an introductory price":     {"google/gemini-3.8-flash", small, noon, "0.45"},
		"the price after it":        {"google/gemini-3.8-flash", small, "2027-01-01 00:00:00", "0.9"},
		"off peak":                  {"deepseek/deepseek-v4-pro", small, noon, "0.264"},
		"at the peak":               {"deepseek/deepseek-v4-pro", small, "2026-12-29 06:00:00", "0.528"},
		"between the peaks":         {"deepseek/deepseek-v4-pro", small, "2026-12-29 04:00:00", "0.264"},
		"at a weekend":              {"deepseek/deepseek-v4-pro", small, "2026-12-27 06:00:00", "0.264"},
	} {
		t.Run(name, func(t *testing.T) {
			at, err := time.Parse(time.DateTime, test.at)
			if err != nil {
				t.Fatal(err)
			}
			cost := find(c, test.id).Price.Cost(test.count, at.In(time.FixedZone("west", -8*3600)))
			if got := fmt.Sprintf("%.6g", cost); got != test.want {
				t.Errorf("got %s, want %s", got, test.want)
			}
		})
	}
}

func TestCatwalkRulesOutOnlyWhatItHasRight(t *testing.T) {
	c := Load()
	for name, test := range map[string]struct {
		id   string
		want Model
	}{
		"OpenAI without reasoning": {"openai/gpt-4.1", Model{NoReasoning: true}},
		"OpenAI with reasoning":    {"openai/gpt-5.2", Model{NoTemperature: true}},
		"Anthropic's output":       {"anthropic/claude-haiku-4-5", Model{MaxOutput: 64_000}},
		"xAI":                      {"xai/grok-4.20", Model{}},
		"text only":                {"openrouter/qwen/qwen3-coder", Model{NoImages: true}},
	} {
		t.Run(name, func(t *testing.T) {
			got := find(c, test.id)
			got.Window, got.Price = 0, nil
			if fmt.Sprint(got) != fmt.Sprint(test.want) {
				t.Errorf("got %+v, want %+v", got, test.want)
			}
		})
	}
}

func TestEveryDefaultIsCurrentAndHasAPriceAndAWindow(t *testing.T) {
	c := &Catalogue{current: currentModels(), older: func() map[string]Model {
		t.Error("catwalk is read")
		return nil
	}}
	for provider := range strings.FieldsSeq("anthropic bedrock deepseek google groq mistral openai openrouter vertex xai") {
		name := c.Default(provider)
		if model := c.Find(provider, name); model.Window == 0 || model.Price == nil || strings.Contains(name, "preview") {
			t.Errorf("%s/%s is %s", provider, name, summary(model))
		}
	}
	if name := c.Default("azure"); name != "" {
		t.Errorf("azure has the default %s, though its users name their deployments", name)
	}
}

func TestTheNewestClaudeHasTheHighestVersion(t *testing.T) {
	c := Load()
	ids := slices.AppendSeq(slices.Collect(maps.Keys(c.current)), maps.Keys(c.older()))
	version := func(id string) (numbers []int) {
		for word := range strings.SplitSeq(undated(id), "-") {
			if number, err := strconv.Atoi(word); err == nil {
				numbers = append(numbers, number)
			}
		}
		return numbers
	}
	for _, family := range []string{"haiku", "sonnet", "opus"} {
		members := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !strings.HasPrefix(id, "anthropic/claude-"+family) })
		newest := slices.MaxFunc(members, func(a, b string) int { return cmp.Or(slices.Compare(version(a), version(b)), len(b)-len(a)) })
		if got := "anthropic/" + c.NewestClaude(family); got != newest {
			t.Errorf("%s is %s, want %s", family, got, newest)
		}
	}
}
