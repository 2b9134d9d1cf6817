package responses

import (
	"strings"
	"testing"

	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire/wiretest"
)

// sent returns the body of the request for a conversation.
func sent(t *testing.T, options wire.Options, messages []llms.MessageContent, settings ...llms.CallOption) string {
	t.Helper()
	provider := &wiretest.Provider{Answer: wiretest.Stream(completed(answer))}
	settings = append(settings, llms.WithModel("m"))
	if _, err := New(provider.Endpoint(), options).GenerateContent(t.Context(), messages, settings...); err != nil {
		t.Fatal(err)
	}
	if path := provider.Request.URL.Path; path != "/v1/responses" {
		t.Errorf("the path is %s", path)
	}
	return provider.Body
}

func TestSettings(t *testing.T) {
	const usual = `"store":false,"stream":true,"include":["reasoning.encrypted_content"]`
	read := llms.Tool{Function: &llms.FunctionDefinition{Name: "Read", Description: "Reads.", Parameters: struct{}{}}}
	for name, test := range map[string]struct {
		options  wire.Options
		settings []llms.CallOption
		want     string
	}{
		"a gateway": {want: usual},
		"OpenAI":    {options: wire.Options{Vendor: "openai"}, want: usual + `,"prompt_cache_key":"e8b7be43"`},
		"Azure":     {options: wire.Options{Vendor: "azure"}, want: usual + `,"prompt_cache_key":"e8b7be43"`},
		"quirks":    {options: wire.Options{Quirks: fault.NoStream | fault.NoEncryption}, want: `"store":false`},
		"tools": {
			settings: []llms.CallOption{llms.WithTools([]llms.Tool{read})},
			want:     `"tools":[{"type":"function","name":"Read","description":"Reads.","parameters":{},"strict":false}],` + usual,
		},
		"sampling": {
			settings: []llms.CallOption{llms.WithTemperature(0), llms.WithMaxTokens(50), llms.WithThinkingEffort("low")},
			want:     usual + `,"temperature":0,"max_output_tokens":50,"reasoning":{"effort":"low"}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := sent(t, test.options, []llms.MessageContent{llms.TextParts(llms.ChatMessageTypeSystem, "a")}, test.settings...)
			if want := `{"model":"m","instructions":"a",` + test.want + `,"input":[]}`; got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		})
	}
}

func TestInput(t *testing.T) {
	const result = `{"type":"function_call_output","call_id":"c1","output":"done"}`
	const plainCall = `{"type":"function_call","call_id":"c1","name":"Read","arguments":"{}"}`
	calls := []llms.ToolCall{wire.ToolCall("c1", "Read", "{}")}
	own := wire.Reply{Text: "Looking.", Calls: calls, Native: []byte(array(thought, commentary, readCall))}
	image := []llms.ContentPart{llms.TextPart("See:"), llms.BinaryPart("image/png", []byte("PNG"))}
	for name, test := range map[string]struct {
		messages []llms.MessageContent
		want     string
	}{
		"a stored reply": {wiretest.History(own, false), array(thought, commentary, readCall, result)},
		"a stale reply keeps its phase": {
			wiretest.History(own, true),
			array(`{"type":"message","role":"assistant","phase":"commentary","content":"Looking."}`, plainCall, result),
		},
		"another model's call": {wiretest.History(wire.Reply{Calls: calls}, false), array(plainCall, result)},
		"an image": {
			[]llms.MessageContent{{Role: llms.ChatMessageTypeHuman, Parts: image}},
			`[{"type":"message","role":"user","content":[{"type":"input_text","text":"See:"},` +
				`{"type":"input_image","image_url":"data:image/png;base64,UE5H","detail":"auto"}]}]`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			if got := sent(t, wire.Options{}, test.messages); !strings.HasSuffix(got, `"input":`+test.want+"}") {
				t.Errorf("got %s, want the input %s", got, test.want)
			}
		})
	}
}

func TestARepeatedCallIDIsReplacedInTheCallAndItsResult(t *testing.T) {
	reply, err := ask(t, wiretest.Stream(completed(readCall, readCall)))
	if err != nil {
		t.Fatal(err)
	}
	body := sent(t, wire.Options{}, wiretest.History(reply, false))
	for _, call := range reply.Calls {
		if strings.Count(body, `"call_id":"`+call.ID+`"`) != 2 {
			t.Errorf("the id %s is not in one call and one result: %s", call.ID, body)
		}
	}
}

func TestAPlanGetsItsNarrowerForm(t *testing.T) {
	read := llms.Tool{Function: &llms.FunctionDefinition{Name: "Read", Parameters: struct{}{}}}
	history := wiretest.History(wire.Reply{Calls: []llms.ToolCall{wire.ToolCall("c1", "Read", "{}")}}, false)
	got := sent(t, wire.Options{Vendor: planVendor, Quirks: fault.NoStream}, history,
		llms.WithTools([]llms.Tool{read}), llms.WithTemperature(0), llms.WithMaxTokens(50))
	for part, wanted := range map[string]bool{
		`"tools":[{"type":"namespace","name":"worker",`: true, `"tools":[{"type":"function","name":"Read",`: true,
		`"name":"Read","namespace":"worker"`: true, `"stream":true`: true, "temperature": false, "max_output_tokens": false,
	} {
		if strings.Contains(got, part) != wanted {
			t.Errorf("%s is in %s: %t", part, got, !wanted)
		}
	}
}
