package llm

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/tmc/langchaingo/llms"
	"github.com/tmc/langchaingo/llms/anthropic"
	"github.com/tmc/langchaingo/llms/openai"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
)

type modelFunc func([]llms.MessageContent, llms.CallOptions) (*llms.ContentResponse, error)

func (f modelFunc) Call(ctx context.Context, prompt string, options ...llms.CallOption) (string, error) {
	return llms.GenerateFromSinglePrompt(ctx, f, prompt, options...)
}

func (f modelFunc) GenerateContent(_ context.Context, messages []llms.MessageContent, options ...llms.CallOption) (*llms.ContentResponse, error) {
	var settings llms.CallOptions
	for _, option := range options {
		option(&settings)
	}
	return f(messages, settings)
}

func withCustom(model llms.Model) *Registry {
	return New(Config{RetrySeconds: 0.001}, Options{Custom: map[string]llms.Model{"Mine": model}})
}

// eachStockAdapter runs a test on both adapters, as stream: false builds them and as a Go program does. The model is lab/m.
func eachStockAdapter(t *testing.T, test func(t *testing.T, d dialect, serve func(http.Handler) *Registry)) {
	for _, d := range []dialect{dialectOf(chatAPI), dialectOf(anthropicAPI)} {
		t.Run(string(d.api)+"/unstreamed", func(t *testing.T) {
			test(t, d, func(provider http.Handler) *Registry { return unstreamed(t, d, provider) })
		})
		t.Run(string(d.api)+"/from Go code", func(t *testing.T) {
			test(t, d, func(provider http.Handler) *Registry {
				client := &http.Client{Transport: direct{provider}}
				var model llms.Model
				var err error
				if d.api == chatAPI {
					model, err = openai.New(openai.WithBaseURL("https://lab.test"), openai.WithToken(testKey), openai.WithHTTPClient(client))
				} else {
					model, err = anthropic.New(anthropic.WithBaseURL("https://lab.test"), anthropic.WithToken(testKey), anthropic.WithHTTPClient(client))
				}
				equal(t, "error", err, nil)
				return New(Config{}, Options{Custom: map[string]llms.Model{"lab": model}})
			})
		})
	}
}

func unstreamed(t *testing.T, d dialect, provider http.Handler) *Registry {
	return onLoopback(t, provider, Provider{API: string(d.api), Stream: new(false)})
}

// langchaingo's own adapters refuse any part that is not a standard one.
func TestAStockAdapterRunsAToolLoop(t *testing.T) {
	eachStockAdapter(t, func(t *testing.T, d dialect, serve func(http.Handler) *Registry) {
		provider := scripted(ok(d.render(twoCalls())), ok(d.render(fakeReply{text: "ok"})))
		r := serve(provider)
		request := task()
		reply := step(t, r, "lab/m", &request)
		reply.Raw = nil
		equal(t, "reply", reply, Reply{
			Model: "lab/m", Text: "Looking.", Calls: twoCalls().calls, Usage: Usage{InputTokens: 100, CachedTokens: 60, OutputTokens: 30},
		})

		request.Messages[2].Failed = true
		request.Messages[3].Images = []Image{{MediaType: "image/png", Data: []byte("abc")}}
		step(t, r, "lab/m", &request)
		want := []string{
			"user: Go.", "thinking: sig", "assistant: Looking.", "call: Read {}", "call: Read {}", "result: done", "result: done",
			"user: From the Read call " + reply.Calls[1].ID + ":", "image: image/png YWJj",
		}
		if d.api == chatAPI {
			want = slices.Delete(want, 1, 2)
		} else {
			equal(t, "results in the first message after the calls", provider.last().body.Get("messages.2.content.#").Int(), 2)
		}
		got := d.parse(provider.last().Request, provider.last().body)
		equal(t, "turns", got.turns, want)
		equal(t, "model, key and system prompt", []string{got.model, got.key, got.system}, []string{"m", testKey, "Be brief."})
		equal(t, "tools", got.tools, []string{`Read: Reads a file. {"properties":{"file_path":{"type":"string"}},"type":"object"}`})
		equal(t, "streamed", provider.last().body.Get("stream").Bool(), false)
	})
}

func TestAStockAdaptersEmptyReplyIsNoError(t *testing.T) {
	eachStockAdapter(t, func(t *testing.T, _ dialect, serve func(http.Handler) *Registry) {
		r := serve(scripted(ok(`{"content":[],"stop_reason":"end_turn","choices":[{"message":{"content":null},"finish_reason":"stop"}]}`)))
		equal(t, "reply", step(t, r, "lab/m", new(task())), Reply{Model: "lab/m", Usage: uncounted(0)})
	})
}

func TestAStockAdaptersErrorIsClassified(t *testing.T) {
	for _, d := range []dialect{dialectOf(chatAPI), dialectOf(anthropicAPI)} {
		t.Run(string(d.api), func(t *testing.T) {
			request := task()
			request.NoRetry = true
			r := unstreamed(t, d, scripted(status(429, `{"error":{"message":"later"}}`, "Retry-After", "7")))
			equal(t, "wait", fails(t, r, fault.Unreachable, request, "lab/m").RetryAfter, 7*time.Second)
			r = unstreamed(t, d, scripted(status(429, `{"error":{"message":"no","code":"insufficient_quota"}}`)))
			_ = fails(t, r, fault.Quota, request, "lab/m")
		})
	}
}

func TestAStockAdapterAlwaysSendsATemperature(t *testing.T) {
	d := dialectOf(chatAPI)
	refusal := status(400, `{"error":{"message":"Unsupported value: 'temperature'"}}`)
	request := task()
	request.Temperature = new(0.2)

	provider := scripted(refusal, ok(d.render(fakeReply{text: "ok"})))
	step(t, unstreamed(t, d, provider), "lab/m", new(request))
	equal(t, "the temperature after a refusal", provider.last().body.Get("temperature").Raw, "1")

	contains(t, fails(t, unstreamed(t, d, scripted(refusal)), fault.Rejected, request, "lab/m").Message,
		"Unsupported value", "Remove stream: false")
}

func TestAKeylessServerThatCannotStreamGetsNoKey(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", testKey)
	t.Setenv("ANTHROPIC_API_KEY", testKey)
	for _, d := range []dialect{dialectOf(chatAPI), dialectOf(anthropicAPI)} {
		t.Run(string(d.api), func(t *testing.T) {
			provider := scripted(ok(d.render(twoCalls())))
			lab := Provider{API: string(d.api), BaseURL: "https://lab.test", Stream: new(false)}
			r := inProcess(provider, Config{Providers: map[string]Provider{"lab": lab}}, Options{})
			equal(t, "calls", step(t, r, "lab/m", new(task())).Calls, twoCalls().calls)
			sent := provider.last()
			equal(t, "key", sent.Header.Get("Authorization")+sent.Header.Get("X-Api-Key"), "")
			equal(t, "streamed", sent.body.Get("stream").Bool(), false)
		})
	}
}

func TestACustomModelGetsItsNameAndSettings(t *testing.T) {
	r := withCustom(modelFunc(func(_ []llms.MessageContent, settings llms.CallOptions) (*llms.ContentResponse, error) {
		return &llms.ContentResponse{Choices: []*llms.ContentChoice{nil, {
			Content:    fmt.Sprintln(settings.Model, settings.Temperature, settings.MaxTokens, llms.GetThinkingConfig(&settings).Effort),
			StopReason: "FinishReasonMaxTokens", ToolCalls: []llms.ToolCall{{}, {FunctionCall: &llms.FunctionCall{}}},
			GenerationInfo: map[string]any{"input_tokens": int32(7), "output_tokens": 2.0},
		}}}, nil
	}))
	reply := step(t, r, "mine/big", &Request{Messages: task().Messages, Temperature: new(0.5), MaxOutputTokens: 9, ReasoningEffort: "low"})
	equal(t, "reply", reply, Reply{Model: "mine/big", Text: "big 0.5 9 low\n", Stop: Truncated, Usage: Usage{InputTokens: 7, OutputTokens: 2}})
}

func TestACustomModelsUsageIsReadFromGenerationInfo(t *testing.T) {
	type info = map[string]any
	for _, test := range []struct {
		name string
		info info
		want Usage
	}{
		{"OpenAI's names", info{"PromptTokens": 9, "PromptCachedTokens": 4, "CompletionTokens": 2}, Usage{InputTokens: 9, CachedTokens: 4, OutputTokens: 2}},
		{
			"Anthropic's names, whose input leaves the cache out",
			info{"InputTokens": 1, "CacheReadInputTokens": 4, "CacheCreationInputTokens": 3, "OutputTokens": 2}, Usage{InputTokens: 8, CachedTokens: 4, OutputTokens: 2},
		},
		{"other number types", info{"input_tokens": int32(9), "CachedTokens": int64(4), "output_tokens": 2.5}, Usage{InputTokens: 9, CachedTokens: 4, OutputTokens: 2}},
		{"thinking in the total alone", info{"PromptTokens": 9, "CompletionTokens": 2, "TotalTokens": 20}, Usage{InputTokens: 9, OutputTokens: 11}},
		{"more cached than input", info{"PromptTokens": 3, "CachedTokens": 4}, Usage{InputTokens: 3, CachedTokens: 3, OutputTokens: 1}},
		{"out of range", info{"PromptTokens": 1e300, "CompletionTokens": -1}, Usage{InputTokens: wire.MaxTokenCount, OutputTokens: 1}},
		{"no numbers", info{"PromptTokens": "9", "CompletionTokens": nil}, uncounted(1)},
	} {
		t.Run(test.name, func(t *testing.T) {
			r := withCustom(modelFunc(func([]llms.MessageContent, llms.CallOptions) (*llms.ContentResponse, error) {
				return &llms.ContentResponse{Choices: []*llms.ContentChoice{{Content: "ok", GenerationInfo: test.info}}}, nil
			}))
			equal(t, "usage", step(t, r, "mine", new(task())).Usage, test.want)
		})
	}
}

func TestACustomModelsFaults(t *testing.T) {
	for err, kind := range map[error]fault.Kind{
		errors.New("no such model"):                                      fault.Rejected,
		errors.New("API returned unexpected status code: 401: no"):       fault.Rejected,
		errors.New("API returned unexpected status code: 503: later"):    fault.Unreachable,
		errors.New("network error: failed to reach API server"):          fault.Unreachable,
		errors.New("the maximum context length is 8 tokens"):             fault.Overflow,
		llms.NewError(llms.ErrCodeRateLimit, "mine", "later"):            fault.Unreachable,
		llms.NewError(llms.ErrCodeQuotaExceeded, "mine", "pay"):          fault.Quota,
		fmt.Errorf("its own limit passed: %w", context.DeadlineExceeded): fault.Unreachable,
	} {
		r := withCustom(modelFunc(func([]llms.MessageContent, llms.CallOptions) (*llms.ContentResponse, error) { return nil, err }))
		equal(t, "message", fails(t, r, kind, task(), "mine").Message, err.Error())
	}
	r := withCustom(modelFunc(func([]llms.MessageContent, llms.CallOptions) (*llms.ContentResponse, error) { panic("oops") }))
	contains(t, fails(t, r, fault.Rejected, task(), "mine").Message, "panicked: oops")
	r = withCustom(modelFunc(func([]llms.MessageContent, llms.CallOptions) (*llms.ContentResponse, error) { return nil, nil }))
	equal(t, "no response", step(t, r, "mine", new(task())), Reply{Model: "mine/default", Usage: uncounted(0)})
}
