package gemini

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire/wiretest"
)

// send returns a provider that has had the request for a conversation.
func send(t *testing.T, options wire.Options, messages []llms.MessageContent, settings ...llms.CallOption) *wiretest.Provider {
	t.Helper()
	provider := &wiretest.Provider{Answer: chunkOf("STOP", textA)}
	if _, err := New(provider.Endpoint(), options).GenerateContent(t.Context(), messages, settings...); err != nil {
		t.Fatal(err)
	}
	return provider
}

func TestAddress(t *testing.T) {
	for name, test := range map[string]struct {
		model  string
		quirks fault.Quirks
		want   string
	}{
		"a stream":    {"models/m", 0, "/v1/models/m:streamGenerateContent?alt=sse"},
		"no stream":   {"m", fault.NoStream, "/v1/models/m:generateContent"},
		"an odd name": {"../m?a", fault.NoStream, "/v1/models/..%2Fm%3Fa:generateContent"},
	} {
		t.Run(name, func(t *testing.T) {
			provider := send(t, wire.Options{Quirks: test.quirks}, nil, llms.WithModel(test.model))
			if got := provider.Request.URL.RequestURI(); got != test.want {
				t.Errorf("got %s, want %s", got, test.want)
			}
		})
	}
}

func TestSettings(t *testing.T) {
	read := llms.Tool{Function: &llms.FunctionDefinition{Name: "Read", Description: "Reads.", Parameters: struct{}{}}}
	got := send(t, wire.Options{}, []llms.MessageContent{llms.TextParts(llms.ChatMessageTypeSystem, "a")},
		llms.WithTools([]llms.Tool{read}), llms.WithTemperature(0), llms.WithMaxTokens(50), llms.WithThinkingEffort("low")).Body
	const want = `{"systemInstruction":{"parts":[{"text":"a"}]},` +
		`"tools":[{"functionDeclarations":[{"name":"Read","description":"Reads.","parametersJsonSchema":{}}]}],` +
		`"generationConfig":{"temperature":0,"maxOutputTokens":50,"thinkingConfig":{"thinkingLevel":"LOW","includeThoughts":true}},` +
		`"contents":[]}`
	if got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestThinking(t *testing.T) {
	for _, test := range []struct{ model, effort, want string }{
		{"gemma-3-27b-it", "", `{}`},
		{"gemini-2.5-flash-lite", "", `{}`},
		{"gemini-2.5-flash", "none", `{"thinkingBudget":0}`},
		{"gemini-2.5-flash", "low", `{"thinkingBudget":1024,"includeThoughts":true}`},
		{"gemini-3.8-flash", "", `{"includeThoughts":true}`},
		{"gemini-3.5-flash", "none", `{"thinkingLevel":"MINIMAL","includeThoughts":true}`},
		{"gemini-pro-latest", "max", `{"thinkingLevel":"HIGH","includeThoughts":true}`},
	} {
		t.Run(test.model+" "+test.effort, func(t *testing.T) {
			if got, err := json.Marshal(thinkingFor(test.model, test.effort)); err != nil || string(got) != test.want {
				t.Errorf("got %s and %v, want %s", got, err, test.want)
			}
		})
	}
}

func TestContents(t *testing.T) {
	const noID = `{"functionCall":{"name":"Read","args":{}}}`
	const unsigned = `{"functionCall":{"name":"Read","args":{}},"thoughtSignature":"skip_thought_signature_validator"}`
	const result = `{"functionResponse":{"name":"Read","response":{"output":"done"}}}`
	step := func(parts string, results ...string) string {
		return `[{"role":"model","parts":` + parts + `},{"role":"user","parts":` + array(results...) + `}]`
	}
	calls := []llms.ToolCall{wire.ToolCall("c1", "Read", "{}"), wire.ToolCall("ours", "Read", "{}")}
	own := wire.Reply{Text: "c", Calls: calls, Native: []byte(array(signedText, readCall, noID))}
	failed := wiretest.History(wire.Reply{Calls: calls[:1]}, false)
	failed[1].Parts = append(failed[1].Parts, wire.Failed{})
	image := []llms.ContentPart{llms.TextPart("a"), llms.BinaryPart("image/png", []byte("PNG"))}
	for name, test := range map[string]struct {
		messages []llms.MessageContent
		want     string
	}{
		"only the ids that Gemini gave are sent": {
			wiretest.History(own, false),
			step(string(own.Native), `{"functionResponse":{"id":"c1","name":"Read","response":{"output":"done"}}}`, result),
		},
		"a stale reply": {wiretest.History(own, true), step(array(`{"text":"c"}`, unsigned, unsigned), result, result)},
		"another model's call, which failed": {
			failed, step(array(unsigned), `{"functionResponse":{"name":"Read","response":{"error":"done"}}}`),
		},
		"an image": {
			[]llms.MessageContent{{Role: llms.ChatMessageTypeHuman, Parts: image}},
			`[{"role":"user","parts":[{"text":"a"},{"inlineData":{"mimeType":"image/png","data":"UE5H"}}]}]`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			if got := send(t, wire.Options{}, test.messages).Body; got != `{"generationConfig":{},"contents":`+test.want+"}" {
				t.Errorf("got %s, want the contents %s", got, test.want)
			}
		})
	}
}

func TestAnIDIsReplacedOnlyInAPartThatHadOne(t *testing.T) {
	reply, err := ask(t, streamOf("STOP", readCall, readCall, `{"functionCall":{"name":"Read"}}`))
	if err != nil {
		t.Fatal(err)
	}
	body := send(t, wire.Options{}, wiretest.History(reply, false)).Body
	for i, want := range []int{2, 2, 0} {
		if got := strings.Count(body, `"id":"`+reply.Calls[i].ID+`"`); got != want {
			t.Errorf("the id of call %d is sent %d times, want %d: %s", i, got, want, body)
		}
	}
}
