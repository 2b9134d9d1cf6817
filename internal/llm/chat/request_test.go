package chat

import (
	"encoding/json"
	"testing"

	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire/wiretest"
)

// send makes one call, and returns its request without the messages, and the messages.
func send(t *testing.T, options wire.Options, messages []llms.MessageContent, settings ...llms.CallOption) (head, list []byte) {
	t.Helper()
	provider := &wiretest.Provider{Answer: streamOf(`"content":"Hi"`)}
	if _, err := New(provider.Endpoint(), options).GenerateContent(t.Context(), messages, settings...); err != nil {
		t.Fatal(err)
	}
	var body members
	if err := json.Unmarshal([]byte(provider.Body), &body); err != nil {
		t.Fatal(err)
	}
	list = body["messages"]
	delete(body, "messages")
	head, err := json.Marshal(body)
	if err != nil {
		t.Fatal(err)
	}
	return head, list
}

func TestSettingsInEachDialect(t *testing.T) {
	const counted = `"stream":true,"stream_options":{"include_usage":true},`
	const usual = `"max_tokens":50,"reasoning_effort":"low"`
	effort := llms.WithThinking(&llms.ThinkingConfig{Effort: "low"})
	for name, test := range map[string]struct {
		options wire.Options
		members string
	}{
		"a gateway":       {wire.Options{}, counted + usual},
		"OpenAI":          {wire.Options{Vendor: "openai"}, counted + usual + `,"store":false`},
		"OpenRouter":      {wire.Options{Vendor: "openrouter"}, counted + `"max_tokens":50,"reasoning":{"effort":"low"}`},
		"Mistral":         {wire.Options{Vendor: "mistral"}, `"stream":true,"prompt_cache_key":"0",` + usual},
		"the newer limit": {wire.Options{Quirks: fault.NewTokenLimit}, counted + `"max_completion_tokens":50,"reasoning_effort":"low"`},
		"no stream usage": {wire.Options{Quirks: fault.NoStreamUsage}, `"stream":true,` + usual},
		"no stream":       {wire.Options{Quirks: fault.NoStream}, usual},
	} {
		t.Run(name, func(t *testing.T) {
			head, _ := send(t, test.options, nil, llms.WithModel("m"), llms.WithMaxTokens(50), llms.WithTemperature(0), effort)
			sameJSON(t, head, `{"model":"m","temperature":0,`+test.members+`}`)
		})
	}
}

func TestXAIIsToldWhichCacheToUse(t *testing.T) {
	provider := &wiretest.Provider{Answer: streamOf(`"content":"Hi"`)}
	_, err := wiretest.Ask(t.Context(), New(provider.Endpoint(), wire.Options{Vendor: "xai"}), nil)
	if err != nil || provider.Request.Header.Get("X-Grok-Conv-Id") == "" {
		t.Errorf("got %v, and the headers %v", err, provider.Request.Header)
	}
}

func TestOpenRouterIsToldWhereToCacheOnlyClaude(t *testing.T) {
	twoCalls := wire.Reply{Calls: []llms.ToolCall{wire.ToolCall("a", "A", "{}"), wire.ToolCall("b", "A", "{}")}}
	messages := []llms.MessageContent{
		llms.TextParts(llms.ChatMessageTypeSystem, "Be brief."),
		{Role: llms.ChatMessageTypeHuman, Parts: []llms.ContentPart{llms.TextPart("Go."), llms.BinaryPart("image/png", []byte("PNG"))}},
	}
	messages = append(messages, wiretest.History(twoCalls, false)...)
	const (
		mark      = `,"cache_control":{"type":"ephemeral"}`
		image     = `{"type":"image_url","image_url":{"url":"data:image/png;base64,UE5H"}}`
		function  = `"type":"function","function":{"name":"A","arguments":"{}"}`
		assistant = `{"role":"assistant","content":"","tool_calls":[{"id":"a",` + function + `},{"id":"b",` + function + `}]}`
	)
	for name, want := range map[string]string{
		"anthropic/claude": `[{"role":"system","content":[{"type":"text","text":"Be brief."` + mark + `}]},
			{"role":"user","content":[{"type":"text","text":"Go."` + mark + `},` + image + `]},` + assistant + `,
			{"role":"tool","tool_call_id":"a","content":[{"type":"text","text":"done"}]},
			{"role":"tool","tool_call_id":"b","content":[{"type":"text","text":"done"` + mark + `}]}]`,
		"openai/gpt": `[{"role":"system","content":"Be brief."},
			{"role":"user","content":[{"type":"text","text":"Go."},` + image + `]},` + assistant + `,
			{"role":"tool","tool_call_id":"a","content":"done"},{"role":"tool","tool_call_id":"b","content":"done"}]`,
	} {
		t.Run(name, func(t *testing.T) {
			_, list := send(t, wire.Options{Vendor: "openrouter"}, messages, llms.WithModel(name))
			sameJSON(t, list, want)
		})
	}
}

func TestAnEarlierReplyIsSentBack(t *testing.T) {
	const reasoned = `"content":"Hi","reasoning_content":"a"`
	const blank = `,"reasoning_content":""`
	for name, test := range map[string]struct {
		stored string
		stale  bool
		quirks fault.Quirks
		want   string
	}{
		"as it was stored":        {stored: reasoned, want: reasoned},
		"stale":                   {stored: reasoned, stale: true, want: `"content":"Hi"`},
		"with its reasoning":      {stored: reasoned, quirks: fault.NeedsReasoning, want: reasoned},
		"stale, needs reasoning":  {stored: reasoned, stale: true, quirks: fault.NeedsReasoning, want: `"content":"Hi"` + blank},
		"stored, needs reasoning": {stored: `"content":"Hi","other":1`, quirks: fault.NeedsReasoning, want: `"content":"Hi","other":1` + blank},
	} {
		t.Run(name, func(t *testing.T) {
			reply := wire.Reply{Text: "Hi", Native: json.RawMessage(`{"role":"assistant",` + test.stored + `}`)}
			_, list := send(t, wire.Options{Quirks: test.quirks}, wiretest.History(reply, test.stale))
			sameJSON(t, list, `[{"role":"assistant",`+test.want+`}]`)
		})
	}
}
