package anthropic

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire/wiretest"
)

const (
	plainAnswer = `{"content":[{"type":"text","text":"a"}],"stop_reason":"end_turn"}`
	mark        = `"cache_control":{"type":"ephemeral"}`
)

// hasMembers fails the test unless the object got has every member of the object want. A null asks for none.
func hasMembers(t *testing.T, got, want string) {
	t.Helper()
	var gotten, wanted map[string]any
	if err := errors.Join(json.Unmarshal([]byte(got), &gotten), json.Unmarshal([]byte(want), &wanted)); err != nil {
		t.Fatalf("%v in %s or %s", err, got, want)
	}
	for name, value := range wanted {
		if member, present := gotten[name]; present != (value != nil) || !reflect.DeepEqual(member, value) {
			t.Errorf("%s differs:\ngot  %s\nwant %s", name, got, want)
		}
	}
}

func TestSettingsByModel(t *testing.T) {
	const (
		adaptive = `{"thinking":{"type":"adaptive","display":"summarized"},"output_config":{"effort":"high"},"max_tokens":32000}`
		budget   = `{"thinking":{"type":"enabled","budget_tokens":25600},"output_config":null}`
		disabled = `{"thinking":{"type":"disabled"},"output_config":null}`
	)
	for _, test := range []struct {
		model, effort     string
		maxTokens, listed int
		temperature       bool
		want              string
		refused           fault.Setting
	}{
		{model: "claude-sonnet-5", want: `{"thinking":null,"output_config":null,"temperature":null,"tools":null,"system":null}`},
		{model: "claude-sonnet-5", listed: 128000, want: `{"max_tokens":64000}`},
		{model: "claude-3-haiku-20240307", listed: 4096, want: `{"max_tokens":4096}`},
		{model: "claude-opus-5", listed: 128000, maxTokens: 100000, want: `{"max_tokens":100000}`},
		{model: "glm-5", effort: "medium", want: `{"max_tokens":8192,"thinking":{"type":"enabled","budget_tokens":4096}}`},
		{model: "glm-5", effort: "minimal", maxTokens: 2000, want: `{"thinking":{"type":"enabled","budget_tokens":1024}}`},
		{model: "glm-5", effort: "high", maxTokens: 1024, temperature: true, want: `{"thinking":null,"temperature":0}`},

		{model: "claude-3-7-sonnet@20250219", effort: "high", want: budget},
		{model: "claude-opus-4-20250514", effort: "xhigh", want: budget},
		{model: "us.anthropic.claude-sonnet-4-5-20250929-v1:0", effort: "max", want: budget},
		{model: "claude-sonnet-4@20250514", effort: "high", want: budget},
		{model: "anthropic/Claude-Sonnet-4.6", effort: "max", want: `{"thinking":{"type":"adaptive"},"output_config":{"effort":"max"}}`},
		{model: "global.anthropic.claude-opus-4-7-v1", effort: "high", want: adaptive},
		{model: "claude-opus-4-10", effort: "high", want: adaptive},
		{model: "claude-lyric-12", effort: "high", want: adaptive},
		{model: "claude-mythos-preview", effort: "high", want: adaptive},

		{model: "claude-sonnet-5", effort: "none", want: disabled},
		{model: "claude-opus-5", effort: "none", want: disabled},
		{model: "claude-haiku-5-5", effort: "none", want: disabled},
		{model: "claude-sonnet-5-5", effort: "none", want: `{"thinking":{"type":"between_tools"},"output_config":null}`},
		{model: "claude-haiku-4-5", effort: "none", temperature: true, want: `{"thinking":{"type":"disabled"},"temperature":0}`},
		{model: "claude-3-5-haiku-latest", effort: "none", want: `{"thinking":null}`},

		{model: "claude-opus-5-5", effort: "none", refused: fault.Effort},
		{model: "claude-fable-5", effort: "none", refused: fault.Effort},
		{model: "claude-sonnet-4-6", effort: "xhigh", refused: fault.Effort},
		{model: "claude-sonnet-5", effort: "minimal", refused: fault.Effort},
		{model: "claude-3-5-haiku-latest", effort: "low", refused: fault.Effort},
		{model: "claude-opus-4-7", temperature: true, refused: fault.Temperature},
		{model: "claude-haiku-4-5", effort: "low", temperature: true, refused: fault.Temperature},
	} {
		t.Run(test.model+" "+test.effort, func(t *testing.T) {
			options := []llms.CallOption{llms.WithModel(test.model), llms.WithMaxTokens(test.maxTokens)}
			if test.effort != "" {
				options = append(options, llms.WithThinkingEffort(llms.ThinkingEffort(test.effort)))
			}
			if test.temperature {
				options = append(options, llms.WithTemperature(0))
			}
			provider := &wiretest.Provider{Answer: plainAnswer}
			_, err := wiretest.Ask(t.Context(), New(provider.Endpoint(), wire.Options{MaxOutput: test.listed}), nil, options...)
			if test.refused == "" {
				hasMembers(t, provider.Body, test.want)
			} else if err == nil || wire.AsFault(err).Setting != test.refused || provider.Request != nil {
				t.Errorf("got %v and the request %q, want %s refused without one", err, provider.Body, test.refused)
			}
		})
	}
}

func TestFormsOfTheAPI(t *testing.T) {
	path := func(model string) string { return "models/" + model }
	for name, test := range map[string]struct {
		cloud               *Cloud
		quirks              fault.Quirks
		path, version, want string
	}{
		"Anthropic": {path: "/v1/messages", version: "2023-06-01", want: `{"model":"m","stream":true,"anthropic_version":null}`},
		"no stream": {quirks: fault.NoStream, path: "/v1/messages", version: "2023-06-01", want: `{"stream":null}`},
		"a cloud": {
			cloud: &Cloud{Version: "v", Path: path}, path: "/v1/models/m",
			want: `{"model":null,"stream":true,"anthropic_version":"v","max_tokens":32000}`,
		},
		"a cloud with the stream in its path": {
			cloud: &Cloud{Version: "v", Path: path, StreamInPath: true}, path: "/v1/models/m", want: `{"stream":null}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			provider := &wiretest.Provider{Answer: plainAnswer}
			m := NewOnCloud(provider.Endpoint(), wire.Options{Quirks: test.quirks}, test.cloud)
			if _, err := wiretest.Ask(t.Context(), m, nil); err != nil {
				t.Fatal(err)
			}
			hasMembers(t, provider.Body, test.want)
			if request := provider.Request; request.URL.Path != test.path || request.Header.Get("Anthropic-Version") != test.version {
				t.Errorf("got %s with %v", request.URL.Path, request.Header)
			}
		})
	}
}

func TestMessages(t *testing.T) {
	const (
		thinking = `{"type":"thinking","thinking":"t","signature":"s"}`
		call     = `{"type":"tool_use","id":"c","name":"Read","input":{}}`
		task     = `{"role":"user","content":[{"type":"text","text":"Go."}]}`
		marked   = `{"role":"user","content":[{"type":"text","text":"Go.",` + mark + `}]}`
		result   = `{"role":"user","content":[{"type":"tool_result","tool_use_id":"c","content":"done",` + mark + `}]}`
	)
	of := func(role llms.ChatMessageType, parts ...llms.ContentPart) llms.MessageContent {
		return llms.MessageContent{Role: role, Parts: parts}
	}
	reply := wire.Reply{Calls: []llms.ToolCall{wire.ToolCall("c", "Read", "{}")}, Native: []byte("[" + thinking + "," + call + "]")}
	for name, test := range map[string]struct {
		history []llms.MessageContent
		want    string
	}{
		"stored blocks": {
			wiretest.History(reply, false), marked + `,{"role":"assistant","content":[` + thinking + "," + call + `]},` + result,
		},
		"stale thinking": {wiretest.History(reply, true), marked + `,{"role":"assistant","content":[` + call + `]},` + result},
		"marks move on": {
			append(wiretest.History(reply, true), wiretest.History(reply, true)...),
			task + strings.Repeat(`,{"role":"assistant","content":[`+call+`]},`+result, 2),
		},
		"results share a message": {
			[]llms.MessageContent{
				of(llms.ChatMessageTypeAI, llms.TextPart("a"), wire.ToolCall("c", "Read", "{}"), wire.ToolCall("d", "", "{}")),
				of(llms.ChatMessageTypeTool, llms.ToolCallResponse{ToolCallID: "c"}),
				of(llms.ChatMessageTypeTool, llms.ToolCallResponse{ToolCallID: "d"}, wire.Failed{}),
			},
			marked + `,{"role":"assistant","content":[{"type":"text","text":"a"},` + call + `,{"type":"tool_use","id":"d","name":"","input":{}}]},
			{"role":"user","content":[{"type":"tool_result","tool_use_id":"c"},
			{"type":"tool_result","tool_use_id":"d","content":"[empty]","is_error":true,` + mark + `}]}`,
		},
		"blank texts and an image": {
			[]llms.MessageContent{
				of(llms.ChatMessageTypeAI, llms.TextPart(" \n")),
				of(llms.ChatMessageTypeHuman, llms.TextPart(""), llms.BinaryPart("image/png", []byte("PNG"))),
			},
			marked + `,{"role":"user","content":[{"type":"text","text":"[empty]"},
			{"type":"image","source":{"type":"base64","media_type":"image/png","data":"UE5H"},` + mark + `}]}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			provider := &wiretest.Provider{Answer: plainAnswer}
			if _, err := wiretest.Ask(t.Context(), New(provider.Endpoint(), wire.Options{}), test.history); err != nil {
				t.Fatal(err)
			}
			hasMembers(t, provider.Body, `{"messages":[`+test.want+`]}`)
		})
	}
}

func TestTheSharedStartIsMarkedForTheCache(t *testing.T) {
	const tool = `"name":"Read","description":"d","input_schema":{"type":"object"}`
	function := &llms.FunctionDefinition{Name: "Read", Description: "d", Parameters: json.RawMessage(`{"type":"object"}`)}
	for system, want := range map[string]string{
		"Be brief.": `{"tools":[{` + tool + `},{` + tool + `}],"system":[{"type":"text","text":"Be brief.",` + mark + `}]}`,
		"":          `{"tools":[{` + tool + `},{` + tool + `,` + mark + `}],"system":null}`,
	} {
		provider := &wiretest.Provider{Answer: plainAnswer}
		messages := []llms.MessageContent{llms.TextParts(llms.ChatMessageTypeSystem, system), llms.TextParts(llms.ChatMessageTypeHuman, "Go.")}
		tools := llms.WithTools([]llms.Tool{{Function: function}, {Function: function}})
		if _, err := New(provider.Endpoint(), wire.Options{}).GenerateContent(t.Context(), messages, tools); err != nil {
			t.Fatal(err)
		}
		hasMembers(t, provider.Body, want)
	}
}
