package llm

import (
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
)

// uncounted returns the usage of task on a provider that counts nothing.
func uncounted(output int64) Usage {
	return Usage{InputTokens: int64(Estimate(task())), OutputTokens: output, inputEstimated: true}
}

func TestMissingUsageIsEstimated(t *testing.T) {
	words := strings.Repeat("word ", 80)
	chat := `{"choices":[{"message":{"role":"assistant","content":"` + words + `"},"finish_reason":"stop"}]`
	responses := `{"status":"completed","output":[{"type":"message","role":"assistant","content":[{"type":"output_text","text":"` + words + `"}]}]`
	anthropic := `{"type":"message","content":[{"type":"text","text":"` + words + `"}],"stop_reason":"end_turn"`
	gemini := `{"candidates":[{"content":{"parts":[{"text":"` + words + `"}]},"finishReason":"STOP"}]`
	estimate := int64(Estimate(task()))
	for _, test := range []struct {
		name   string
		api    api
		body   string
		input  int64
		output int64 // 0 for an estimate
	}{
		{"chat", chatAPI, chat, estimate, 0},
		{"responses", responsesAPI, responses, estimate, 0},
		{"anthropic", anthropicAPI, anthropic, estimate, 0},
		{"gemini", geminiAPI, gemini, estimate, 0},
		{"all zero, with a cost of zero", chatAPI, chat + `,"usage":{"prompt_tokens":0,"completion_tokens":0,"cost":0}`, estimate, 0},
		{"only the input", anthropicAPI, anthropic + `,"usage":{"input_tokens":7}`, 7, 0},
		{"only the output", responsesAPI, responses + `,"usage":{"output_tokens":7}`, estimate, 7},
		{"only the cached input", geminiAPI, gemini + `,"usageMetadata":{"cachedContentTokenCount":2}`, estimate, 0},
		{"the output and the total", chatAPI, chat + `,"usage":{"completion_tokens":7,"total_tokens":907}`, 900, 7},
	} {
		t.Run(test.name, func(t *testing.T) {
			usage := step(t, inProcess(scripted(ok(test.body+"}")), labAt(test.api), Options{}), "lab/m", new(task())).Usage
			equal(t, "input", usage.InputTokens, test.input)
			equal(t, "cost", usage.CostUSD, nil)
			if test.output > 0 {
				equal(t, "output", usage.OutputTokens, test.output)
			} else if usage.OutputTokens < 100 || usage.OutputTokens > 150 {
				t.Errorf("400 bytes of text count as %d tokens", usage.OutputTokens)
			}
		})
	}
}

func TestADollarLimitNeedsAPrice(t *testing.T) {
	config := labAt(chatAPI)
	config.DollarLimit = "BUDGET_USD"
	config.Models = map[string]ModelInfo{
		"lab/priced":  {InputUSDPerMTok: new(1.0), OutputUSDPerMTok: new(2.0)},
		"lab/free":    {InputUSDPerMTok: new(0.0), OutputUSDPerMTok: new(0.0)},
		"lab/partial": {InputUSDPerMTok: new(1.0), CachedUSDPerMTok: new(1.0)},
	}
	options := Options{Getenv: environment("OPENROUTER_API_KEY", testKey)}
	for model, allowed := range map[string]bool{
		"lab/priced": true, "lab/free": true, "ollama/any": true, "lab/partial": false, "lab/unknown": false,
	} {
		t.Run(model, func(t *testing.T) {
			provider := scripted(fine())
			r := inProcess(provider, config, options)
			equal(t, "allowed", r.CheckPrice(model) == nil, allowed)
			if !allowed {
				contains(t, fails(t, r, fault.Unpriced, task(), model, "lab/priced").Message, model, "BUDGET_USD", "models:")
				equal(t, "calls", provider.count(), 0)
			}
		})
	}
	t.Run("an unpriced fallback is skipped", func(t *testing.T) {
		provider := scripted(down(), fine())
		request := task()
		request.NoRetry = true
		_ = fails(t, inProcess(provider, config, options), fault.Unreachable, request, "lab/priced", "lab/unknown")
		equal(t, "calls", provider.count(), 1)
	})
	t.Run("OpenRouter runs for as long as it gives the cost", func(t *testing.T) {
		withCost := `{"choices":[{"message":{"content":"a"}}],"usage":{"prompt_tokens":1,"completion_tokens":1,"cost":0.5}}`
		r := inProcess(scripted(ok(withCost), fine()), config, options)
		step(t, r, "openrouter/new/model", new(task()))
		step(t, r, "openrouter/new/model", new(task()))
		_ = fails(t, r, fault.Unpriced, task(), "openrouter/new/model")
	})
}
