package stock_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/stock"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire/wiretest"
)

// okInBoth is a reply in the form of either API.
const okInBoth = `{"content":[{"type":"text","text":"ok"}],"choices":[{"message":{"content":"ok"}}]}`

type adapter func(*wire.Endpoint, wire.Options, stock.Key) llms.Model

func (a adapter) ask(t *testing.T, endpoint *wire.Endpoint, options wire.Options, settings ...llms.CallOption) (*llms.ContentResponse, error) {
	model := a(endpoint, options, func(context.Context) (string, error) { return "lab-key", nil })
	messages := []llms.MessageContent{llms.TextParts(llms.ChatMessageTypeSystem, "Be brief."), llms.TextParts(llms.ChatMessageTypeHuman, "Go.")}
	return model.GenerateContent(t.Context(), messages, settings...)
}

func TestARequestGoesToTheEndpointWithNothingOfTheProcess(t *testing.T) {
	for _, name := range []string{"OPENAI_API_KEY", "OPENAI_MODEL", "OPENAI_BASE_URL", "OPENAI_ORGANIZATION", "ANTHROPIC_API_KEY"} {
		t.Setenv(name, "foreign")
	}
	for path, adapter := range map[string]adapter{"chat/completions": stock.Chat, "messages": stock.Anthropic} {
		t.Run(path, func(t *testing.T) {
			provider := &wiretest.Provider{Answer: okInBoth}
			endpoint := provider.Endpoint()
			endpoint.Base.RawQuery = "api-version=1"
			endpoint.Header = map[string][]string{"X-Team": {"blue"}}
			if _, err := adapter.ask(t, endpoint, wire.Options{}); err != nil {
				t.Fatal(err)
			}
			if got := provider.Request.URL.String(); got != "https://provider.test/v1/"+path+"?api-version=1" {
				t.Errorf("it went to %s", got)
			}
			sent := fmt.Sprint(provider.Request.Header, provider.Body)
			if strings.Contains(sent, "foreign") || !strings.Contains(sent, "lab-key") || !strings.Contains(sent, "blue") {
				t.Errorf("it sent %s", sent)
			}
		})
	}
}

func TestSettings(t *testing.T) {
	type settings = []llms.CallOption
	effort := func(level string) llms.CallOption { return llms.WithThinkingEffort(llms.ThinkingEffort(level)) }
	const members = "[temperature,max_tokens,max_completion_tokens,reasoning_effort,thinking,output_config]"
	for _, test := range []struct {
		name     string
		adapter  adapter
		model    string
		options  wire.Options
		settings settings
		want     string
	}{
		{"chat, none", stock.Chat, "m", wire.Options{}, nil, `[1]`},
		{"chat, all", stock.Chat, "o4-mini", wire.Options{}, settings{llms.WithTemperature(0), llms.WithMaxTokens(9), effort("low")}, `[0,9,"low"]`},
		{"anthropic, none", stock.Anthropic, "m", wire.Options{}, nil, `[1,8192]`},
		{"a listed limit", stock.Anthropic, "m", wire.Options{MaxOutput: 4096}, settings{llms.WithTemperature(0)}, `[0,4096]`},
		{"no effort", stock.Anthropic, "claude-opus-4-7", wire.Options{}, settings{llms.WithMaxTokens(9000), effort("none")}, `[9000]`},
		{
			"effort as a budget", stock.Anthropic, "claude-haiku-4-5", wire.Options{}, settings{llms.WithMaxTokens(9000), effort("medium")},
			`[9000,{"type":"enabled","budget_tokens":4500}]`,
		},
		{"no room for a budget", stock.Anthropic, "claude-haiku-4-5", wire.Options{}, settings{llms.WithMaxTokens(32), effort("high")}, `[1,32]`},
		{
			"adaptive effort", stock.Anthropic, "claude-opus-4-7", wire.Options{}, settings{llms.WithMaxTokens(9000), effort("minimal")},
			`[9000,{"type":"adaptive"},{"effort":"low"}]`,
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			provider := &wiretest.Provider{Answer: okInBoth}
			_, err := test.adapter.ask(t, provider.Endpoint(), test.options, append(test.settings, llms.WithModel(test.model))...)
			if got := gjson.Get(provider.Body, members).Raw; err != nil || got != test.want {
				t.Errorf("got %s and %v, want %s, in %s", got, err, test.want, provider.Body)
			}
		})
	}
}

func TestTheOutputLimitIsInTheFieldThatTheModelTakes(t *testing.T) {
	for field, quirks := range map[string]fault.Quirks{"max_tokens": 0, "max_completion_tokens": fault.NewTokenLimit} {
		t.Run(field, func(t *testing.T) {
			provider := &wiretest.Provider{Answer: okInBoth}
			_, err := adapter(stock.Chat).ask(t, provider.Endpoint(), wire.Options{Quirks: quirks}, llms.WithMaxTokens(9))
			if err != nil || gjson.Get(provider.Body, field).Int() != 9 {
				t.Errorf("got %v after %s", err, provider.Body)
			}
		})
	}
}

func TestWhatAnAdapterLosesOfAReplyIsRestored(t *testing.T) {
	for _, test := range []struct {
		name         string
		adapter      adapter
		answer, want string
	}{
		{"a refusal", stock.Chat, `{"choices":[{"message":{"refusal":"No."},"finish_reason":"stop"}]}`, `"No." refusal`},
		{"an empty refusal", stock.Anthropic, `{"content":[],"stop_reason":"refusal"}`, `"" refusal`},
		{"an empty reply's usage", stock.Anthropic, `{"content":[],"usage":{"input_tokens":7}}`, `InputTokens:7 `},
		{
			"a long number", stock.Anthropic,
			`{"content":[{"type":"tool_use","id":"a","name":"Get","input":{"id":1234567890123456789}}]}`, `{"id":1234567890123456789}`,
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			response, err := test.adapter.ask(t, (&wiretest.Provider{Answer: test.answer}).Endpoint(), wire.Options{})
			if err != nil {
				t.Fatal(err)
			}
			choice := response.Choices[0]
			got := fmt.Appendf(nil, "%q %s %v", choice.Content, choice.StopReason, choice.GenerationInfo)
			for _, call := range choice.ToolCalls {
				got = append(got, call.FunctionCall.Arguments...)
			}
			if !strings.Contains(string(got), test.want) {
				t.Errorf("no %s in %s", test.want, got)
			}
		})
	}
}

func TestA200ThatIsNoReply(t *testing.T) {
	for _, test := range []struct {
		name         string
		adapter      adapter
		answer, want string
		kind         fault.Kind
	}{
		{"chat, an error", stock.Chat, `{"error":{"message":"pay up","code":402}}`, "pay up", fault.Quota},
		{"anthropic, an error", stock.Anthropic, `{"type":"error","error":{"type":"overloaded_error","message":"busy"}}`, "busy", fault.Unreachable},
		{"a page", stock.Chat, `<h1>Back soon</h1>`, "Back soon", fault.Unreachable},
		{"another document", stock.Anthropic, `{"status":"starting"}`, "starting", fault.Unreachable},
		{"half a reply", stock.Chat, `{"choices":[{"message":{"content":"o"}}`, "format", fault.Unreachable},
		{"given up", stock.Chat, `{"choices":[{"message":{"content":"o"},"finish_reason":"error"}]}`, "gave up", fault.Unreachable},
		{"aborted", stock.Chat, `{"choices":[{"message":{"content":"o"},"finish_reason":"aborted"}]}`, "gave up", fault.Unreachable},
		{"too long", stock.Chat, strings.Repeat(" ", 16<<20) + okInBoth, "too large", fault.Unreachable},
		{"beyond the adapter", stock.Anthropic, `{"content":[{"type":"novel"}]}`, "Remove stream: false", fault.Rejected},
	} {
		t.Run(test.name, func(t *testing.T) {
			_, err := test.adapter.ask(t, (&wiretest.Provider{Answer: test.answer}).Endpoint(), wire.Options{})
			if failed, ok := errors.AsType[*fault.Error](err); !ok || failed.Kind != test.kind || !strings.Contains(failed.Message, test.want) {
				t.Errorf("got %#v, want kind %d with %q", err, test.kind, test.want)
			}
		})
	}
}
