package llm

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"testing"

	"github.com/tmc/langchaingo/llms"
	"github.com/tmc/langchaingo/llms/anthropic"
	"github.com/tmc/langchaingo/llms/openai"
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

// langchaingo's own adapters refuse any part that is not a standard one.
func TestAStockAdapterRunsAToolLoop(t *testing.T) {
	for _, d := range []dialect{dialectOf(chatAPI), dialectOf(anthropicAPI)} {
		provider := scripted(ok(d.render(twoCalls())), ok(d.render(fakeReply{text: "ok"})))
		server := httptest.NewServer(provider)
		defer server.Close()
		var (
			model llms.Model
			err   error
		)
		want := []string{"user: Go.", "thinking: sig", "assistant: Looking.", "call: Read {}", "call: Read {}", "result: done", "result: done"}
		if d.api == chatAPI {
			model, err = openai.New(openai.WithBaseURL(server.URL), openai.WithToken(testKey), openai.WithModel("own"), openai.WithHTTPClient(server.Client()))
			want = append(want[:1], want[2:]...)
		} else {
			model, err = anthropic.New(anthropic.WithBaseURL(server.URL), anthropic.WithToken(testKey), anthropic.WithModel("own"), anthropic.WithHTTPClient(server.Client()))
		}
		equal(t, "error", err, nil)

		r, request := withCustom(model), task()
		reply := step(t, r, "mine", &request)
		reply.Raw = nil
		equal(t, "reply", reply, Reply{
			Model: "mine/default", Text: "Looking.", Calls: twoCalls().calls, Usage: Usage{InputTokens: 100, CachedTokens: 60, OutputTokens: 30},
		})
		request.Messages[2].Failed = true
		step(t, r, "mine", &request)
		got := d.parse(provider.last().Request, provider.last().body)
		equal(t, "turns", got.turns, want)
		equal(t, "model", got.model, "own")
		equal(t, "tools", got.tools, []string{"Read: Reads a file. " + readSchema})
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
		{"more cached than input", info{"PromptTokens": 3, "CachedTokens": 4}, Usage{InputTokens: 3, CachedTokens: 3, OutputTokens: 1}},
		{"out of range", info{"PromptTokens": 1e300, "CompletionTokens": -1}, Usage{InputTokens: maxTokenCount, OutputTokens: 1}},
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
	for err, kind := range map[error]Kind{
		errors.New("no such model"):                                      Rejected,
		errors.New("API returned unexpected status code: 401: no"):       Rejected,
		errors.New("API returned unexpected status code: 503: later"):    Unreachable,
		errors.New("network error: failed to reach API server"):          Unreachable,
		errors.New("the maximum context length is 8 tokens"):             Overflow,
		llms.NewError(llms.ErrCodeRateLimit, "mine", "later"):            Unreachable,
		llms.NewError(llms.ErrCodeQuotaExceeded, "mine", "pay"):          Quota,
		fmt.Errorf("its own limit passed: %w", context.DeadlineExceeded): Unreachable,
	} {
		r := withCustom(modelFunc(func([]llms.MessageContent, llms.CallOptions) (*llms.ContentResponse, error) { return nil, err }))
		equal(t, "message", fails(t, r, kind, task(), "mine").Message, err.Error())
	}
	r := withCustom(modelFunc(func([]llms.MessageContent, llms.CallOptions) (*llms.ContentResponse, error) { panic("oops") }))
	contains(t, fails(t, r, Rejected, task(), "mine").Message, "panicked: oops")
	r = withCustom(modelFunc(func([]llms.MessageContent, llms.CallOptions) (*llms.ContentResponse, error) { return nil, nil }))
	equal(t, "no response", step(t, r, "mine", new(task())), Reply{Model: "mine/default", Usage: uncounted(0)})
}
