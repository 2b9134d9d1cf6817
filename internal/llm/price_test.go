package llm

import (
	"fmt"
	"math"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/catalogue"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

func TestPrices(t *testing.T) {
	// A million tokens each of plain input, cache reads, cache writes and output would hide a swap, so they differ.
	const body = `{"content":[],"stop_reason":"end_turn","usage":{"input_tokens":1000000,"cache_read_input_tokens":10000000,
		"cache_creation_input_tokens":100000000,"output_tokens":100000}}`
	for _, test := range []struct {
		model string
		info  ModelInfo
		want  string
	}{
		{"claude-sonnet-4-5-20250929", ModelInfo{}, "382.50"},
		{"claude-sonnet-4-5", ModelInfo{}, "382.50"},
		{"claude-sonnet-4-6-2030-01-01", ModelInfo{}, "382.50"},
		{"claude-sonnet-4-5", ModelInfo{OutputUSDPerMTok: new(0.0)}, "381.00"},
		{"claude-sonnet-4-5", ModelInfo{InputUSDPerMTok: new(0.0), OutputUSDPerMTok: new(0.0)}, "0.00"},
		{"unlisted", ModelInfo{}, "unknown"},
		{"unlisted", ModelInfo{InputUSDPerMTok: new(1.0)}, "unknown"},
		{"unlisted", ModelInfo{InputUSDPerMTok: new(1.0), OutputUSDPerMTok: new(10.0)}, "112.00"},
		{"unlisted", ModelInfo{InputUSDPerMTok: new(1.0), CachedUSDPerMTok: new(0.1), CacheWriteUSDPerMTok: new(2.0), OutputUSDPerMTok: new(10.0)}, "203.00"},
	} {
		model := "anthropic/" + test.model
		r := inProcess(scripted(ok(body)), Config{Models: map[string]ModelInfo{model: test.info}}, Options{Getenv: environment("ANTHROPIC_API_KEY", testKey)})
		usage, got := step(t, r, model, new(task())).Usage, "unknown"
		if usage.CostUSD != nil {
			got = fmt.Sprintf("%.2f", *usage.CostUSD)
		}
		equal(t, model, got, test.want)
		equal(t, "input", usage.InputTokens, 111_000_000)
	}
}

func TestAReportedCostBeatsTheCatalogueButNotTheConfiguration(t *testing.T) {
	cost := func(info ModelInfo) float64 {
		m := newModel(&provider{}, "m", catalogue.Model{Price: &catalogue.Price{Input: 1}}, info)
		return *m.priced(wire.Tokens{Input: 1e6}, new(7.0)).CostUSD
	}
	equal(t, "catalogue", cost(ModelInfo{}), 7)
	equal(t, "configuration", cost(ModelInfo{InputUSDPerMTok: new(2.0)}), 2)
}

func TestWindows(t *testing.T) {
	r := inProcess(scripted(), Config{Models: map[string]ModelInfo{"openai/gpt-4o": {ContextWindow: 9000}}},
		Options{Getenv: environment("OPENAI_API_KEY", testKey)})
	for model, want := range map[string]int{"openai/gpt-5": 400000, "openai/gpt-4o": 9000, "openai/unlisted": 0, "nowhere/x": 0} {
		equal(t, model, r.Window(t.Context(), model), want)
	}
	equal(t, "setting", r.WindowSetting(t.Context(), "openai/gpt-4o"), "context_window of openai/gpt-4o under models")
}

func TestEstimate(t *testing.T) {
	request, words := Request{}, string(make([]byte, 4000))
	for _, grow := range []func(){
		func() { request.System = words },
		func() { request.Tools = []tool.Definition{{Schema: []byte(words)}} },
		func() { request.Messages = []Message{{Text: words}} },
		func() { request.Messages[0].Calls = []Call{{Arguments: words}} },
		func() { request.Messages[0].Images = []Image{{Data: make([]byte, 1<<20)}} },
	} {
		before := Estimate(request)
		grow()
		if added := Estimate(request) - before; added < 1000 || added > 1500 {
			t.Errorf("%d tokens were added to %d", added, before)
		}
	}
}

func TestVertexCostsATenthMoreInARegion(t *testing.T) {
	priceIn := func(location string) float64 {
		getenv := func(name string) string { return map[string]string{"CLOUD_ML_REGION": location}[name] }
		m, err := New(Config{Cloud: "vertex"}, Options{Getenv: getenv}).model("vertex/claude-sonnet-4-5@20250929")
		if err != nil || m.Price == nil {
			t.Fatalf("the model has no price, and the error is %v", err)
		}
		return m.Price.Input
	}
	if global, regional := priceIn("global"), priceIn("us-east5"); math.Abs(regional/global-1.1) > 1e-9 {
		t.Errorf("input costs %v globally, and %v in a region", global, regional)
	}
}
