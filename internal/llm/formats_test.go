package llm

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/tidwall/gjson"
)

// hosted returns a Registry with a key for every built-in provider, all of which one script plays.
func hosted(provider *script) *Registry {
	variables := []string{"AZURE_OPENAI_ENDPOINT", "https://mine.openai.azure.com/"}
	for _, k := range presets() {
		variables = append(variables, k.keyVariables[0], testKey)
	}
	return inProcess(provider, Config{RetrySeconds: 0.001}, Options{Getenv: environment(variables...)})
}

// holds checks a request's JSON at paths, given as paths and values. "" stands for absent.
func holds(t *testing.T, body gjson.Result, pairs ...string) {
	t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		equal(t, pairs[i], body.Get(pairs[i]).Raw, pairs[i+1])
	}
}

func twoCalls() fakeReply {
	return fakeReply{text: "Looking.", thinking: "sig", calls: []Call{{"c1", "Read", "{}"}, {"c2", "Read", "{}"}}}
}

func TestUnusualReplies(t *testing.T) {
	for name, test := range map[string]struct {
		api  api
		body string
		want Reply
		raw  string
	}{
		"content as a list": {
			chatAPI, `{"choices":[{"message":{"content":[{"type":"thinking","thinking":[]},{"type":"text","text":"a"},{"type":"text","text":"b"}]}}]}`,
			Reply{Text: "ab"}, `{"type":"thinking","thinking":[]}`,
		},
		"arguments as an object, with a signature": {
			chatAPI, `{"choices":[{"message":{"tool_calls":[{"id":"c","extra_content":{"sig":"s"},"function":{"name":"Read","arguments":{"a":1}}}]}}]}`,
			Reply{Calls: []Call{{"c", "Read", `{"a":1}`}}}, `"extra_content":{"sig":"s"}`,
		},
		"OpenRouter's reasoning and cost": {
			chatAPI, "\n \n" + `{"choices":[{"message":{"content":"a","reasoning_details":[{"signature":"s"}]}}],"usage":{"cost":0.5}}`,
			Reply{Text: "a", Usage: Usage{CostUSD: new(0.5)}}, `"reasoning_details":[{"signature":"s"}]`,
		},
		"xAI counts reasoning apart": {
			chatAPI, `{"choices":[{"message":{"content":"a"}}],"usage":{"prompt_tokens":10,"completion_tokens":1,"total_tokens":31}}`,
			Reply{Text: "a", Usage: Usage{InputTokens: 10, OutputTokens: 21}}, "",
		},
		"a refusal":       {chatAPI, `{"choices":[{"message":{"refusal":"no"},"finish_reason":"stop"}]}`, Reply{Text: "no", Stop: Filtered}, ""},
		"the word error":  {chatAPI, `{"error":{},"choices":[{"message":{"content":"error"}}]}`, Reply{Text: "error"}, ""},
		"the window ends": {anthropicAPI, `{"content":[{"type":"text","text":"a"}],"stop_reason":"model_context_window_exceeded"}`, Reply{Text: "a", Stop: Truncated}, ""},
		"a new kind of block": {
			anthropicAPI, `{"content":[{"type":"novel"},{"type":"text","text":""},{"type":"text","text":"a"}]}`,
			Reply{Text: "a"}, `[{"type":"novel"},{"type":"text","text":"a"}]`,
		},
		"a refusal item": {
			responsesAPI, `{"output":[{"type":"reasoning"},{"type":"message","content":[{"type":"refusal","refusal":"no"}]}]}`,
			Reply{Text: "no", Stop: Filtered}, `[{"type":"message"`,
		},
		"reasoning before a cut call": {
			responsesAPI, `{"status":"incomplete","output":[{"type":"message","content":[{"text":"a"}]},{"type":"reasoning","encrypted_content":"e"},{"type":"function_call"}]}`,
			Reply{Text: "a", Stop: Truncated}, `[{"text":"a"}]}]`,
		},
		"a blocked prompt": {geminiAPI, `{"promptFeedback":{"blockReason":"OTHER"}}`, Reply{Stop: Filtered}, ""},
		"a thought": {
			geminiAPI, `{"candidates":[{"content":{"parts":[{"text":"hmm","thought":true},{"text":"a"}]},"finishReason":"STOP"}]}`, Reply{Text: "a"}, "hmm",
		},
	} {
		t.Run(name, func(t *testing.T) {
			reply := step(t, inProcess(scripted(ok(test.body)), labAt(test.api), Options{}), "lab/m", new(task()))
			contains(t, string(reply.Raw), test.raw)
			equal(t, "has Raw", reply.Raw != nil, test.raw != "")
			reply.Model, reply.Raw = "", nil
			if reply.Usage.inputEstimated { // The body has no counts. TestMissingUsageIsEstimated covers those.
				reply.Usage = Usage{CostUSD: reply.Usage.CostUSD}
			}
			equal(t, "reply", reply, test.want)
		})
	}
}

func TestAnthropicRequest(t *testing.T) {
	provider := scripted(ok(renderAnthropic(twoCalls())))
	r, request := hosted(provider), task()
	step(t, r, "anthropic/claude-sonnet-4-5", &request)
	step(t, r, "anthropic/claude-sonnet-4-5", &request)
	request.Messages[5].Failed = true
	step(t, r, "anthropic/claude-sonnet-4-5", &request)
	holds(t, provider.last().body,
		"max_tokens", "20000",
		"system.0.cache_control.type", `"ephemeral"`,
		"messages.#.content.#.cache_control.type", `[[],[],["ephemeral"],[],["ephemeral"]]`,
		"messages.4.content.#.tool_use_id|#", "2",
		"messages.4.content.#.is_error", "[true]")
	equal(t, "version", provider.last().Header.Get("Anthropic-Version"), "2023-06-01")

	think := Request{Messages: task().Messages, ReasoningEffort: "medium"}
	step(t, r, "anthropic/unlisted", new(think))
	holds(t, provider.last().body, "max_tokens", "8192", "thinking.budget_tokens", "4096")
	step(t, r, "anthropic/claude-opus-4-7", new(think))
	holds(t, provider.last().body, "thinking.type", `"adaptive"`, "output_config.effort", `"medium"`)
	think.MaxOutputTokens = 1000
	step(t, r, "anthropic/unlisted", new(think))
	holds(t, provider.last().body, "thinking", "")
}

func TestResponsesRequest(t *testing.T) {
	provider := scripted(ok(renderResponses(twoCalls())))
	r, request := hosted(provider), task()
	step(t, r, "openai/gpt-5", &request)
	step(t, r, "openai/gpt-5", &request)
	request.Messages[1].HistoryChanged = true
	step(t, r, "openai/gpt-5", &request)
	holds(t, provider.last().body,
		"store", "false", "tools.0.strict", "false", "include", `["reasoning.encrypted_content"]`,
		`input.#(role=="assistant")#.phase`, `["commentary","commentary"]`,
		"prompt_cache_key", jsonString(provider.requests[0].body.Get("prompt_cache_key").Str))
	step(t, r, "openai/gpt-4.1", new(task()))
	holds(t, provider.last().body, "include", "")
}

func TestGeminiRequest(t *testing.T) {
	provider := scripted(ok(renderGemini(twoCalls())))
	r, request := hosted(provider), task()
	request.ReasoningEffort = "low"
	step(t, r, "google/gemini-2.5-pro", &request)
	holds(t, provider.last().body, "generationConfig.thinkingConfig", `{"thinkingBudget":1024}`)
	request.Messages[2].Failed = true
	step(t, r, "google/gemini-3-pro-preview", &request)
	holds(t, provider.last().body,
		"generationConfig.thinkingConfig", `{"thinkingLevel":"LOW"}`,
		"contents.1.parts.1.thoughtSignature", `"skip_thought_signature_validator"`,
		"contents.2.parts.#.functionResponse.response", `[{"error":"done"},{"output":"done"}]`)
}

func TestOpenRouterCachesClaude(t *testing.T) {
	provider := scripted(ok(renderChat(twoCalls())))
	r, request := hosted(provider), task()
	request.ReasoningEffort = "low"
	step(t, r, "openrouter/anthropic/claude-sonnet-4.5", &request)
	step(t, r, "openrouter/anthropic/claude-sonnet-4.5", &request)
	holds(t, provider.last().body, "reasoning.effort", `"low"`,
		`messages.#(content.0.cache_control)#.content.0.text`, `["Be brief.","Go.","done"]`)
	step(t, r, "openrouter/openai/gpt-5", &request)
	lacks(t, provider.last().body.Raw, "cache_control")
}

func TestMistralGetsItsOrderAndIDs(t *testing.T) {
	provider := scripted(ok(renderChat(twoCalls())))
	r, request := hosted(provider), task()
	step(t, r, "groq/m", &request)
	request.Messages = append(request.Messages, Message{Role: User, Text: "News."})
	step(t, r, "mistral", &request)
	body := provider.last().body
	holds(t, body, "messages.#.role", `["system","user","assistant","tool","tool","assistant","user"]`,
		"messages.#.tool_call_id", body.Get("messages.2.tool_calls.#.id").Raw)
	equal(t, "length of an id", len(body.Get("messages.3.tool_call_id").Str), 9)
}

func TestARejectedRequestIsRewritten(t *testing.T) {
	for words, test := range map[string]struct {
		api         api
		path, value string
		lasts       bool
	}{
		"image input is not supported":                          {chatAPI, "messages.#", "6", false},
		"Pattern must start with '^' and end with '$'":          {chatAPI, "tools.0.function.parameters.properties", `{"pattern":{"anyOf":[{"pattern":"^a$"},{}]}}`, true},
		"Unexpected role 'user' after role 'tool'":              {chatAPI, "messages.5.role", `"assistant"`, true},
		"Use 'max_completion_tokens' instead.":                  {chatAPI, "[max_tokens,max_completion_tokens]", "[50]", true},
		"The reasoning_content must be passed back to the API.": {chatAPI, "messages.2.reasoning_content", `""`, true},
		"Encrypted content is not supported with this model.":   {responsesAPI, "include", "", true},
		"Invalid signature in thinking block":                   {anthropicAPI, "messages.1.content.0.type", `"text"`, false},
	} {
		t.Run(words, func(t *testing.T) {
			first := twoCalls()
			if test.api == chatAPI {
				first.thinking = ""
			}
			answer := ok(dialectOf(test.api).render(first))
			provider := scripted(answer, status(http.StatusInternalServerError, `{"error":{"message":`+quote(words)+`}}`), answer)
			r, request := inProcess(provider, labAt(test.api), Options{}), task()
			request.MaxOutputTokens = 50
			request.Tools[0].Schema = json.RawMessage(`{"properties":{"pattern":{"anyOf":[{"pattern":"^a$"},{"pattern":"b"}]}}}`)
			step(t, r, "lab/m", &request)
			request.Messages[2].Images = []Image{{MediaType: "image/png", Data: []byte("PNG")}}
			request.Messages = append(request.Messages, Message{Role: User, Text: "News."})

			step(t, r, "lab/m", new(request))
			refused, rewritten := provider.requests[1].body.Raw, provider.requests[2].body.Raw
			equal(t, "the request changed", rewritten != refused, true)
			holds(t, provider.last().body, test.path, test.value)
			step(t, r, "lab/m", new(request))
			equal(t, "it is remembered", provider.last().body.Raw == rewritten, test.lasts)
		})
	}
}

func TestAWorkaroundIsTriedOnce(t *testing.T) {
	provider := scripted(status(400, "image input is not supported"))
	_ = fails(t, inProcess(provider, labAt(chatAPI), Options{}), Rejected, task(), "lab/m")
	equal(t, "requests", provider.count(), 2)
}

func TestAListedTextModelGetsNoImage(t *testing.T) {
	provider := scripted(ok(renderChat(twoCalls())))
	r, request := hosted(provider), task()
	step(t, r, "deepseek", &request)
	request.Messages[2].Images = []Image{{MediaType: "image/png", Data: []byte("PNG")}}
	step(t, r, "deepseek", &request)
	lacks(t, provider.last().body.Raw, "image_url")
	contains(t, provider.last().body.Get("messages.3.content").Str, "cannot take it")
}

func TestModelsWithoutASystemRoleGetTheSystemPrompt(t *testing.T) {
	provider, request := scripted(fine()), task()
	request.System = "A system prompt that is long enough for the splicer to hold it back from the adapter."
	step(t, inProcess(provider, labAt(chatAPI), Options{}), "lab/o1-mini", &request)
	contains(t, provider.last().body.Get("messages.0.content.0.text").Str, request.System)
}

func dialectOf(a api) dialect {
	for _, d := range dialects() {
		if d.api == a {
			return d
		}
	}
	panic(a)
}

// FuzzReply holds that no reply crashes, and that whatever is accepted can be stored and sent back as valid JSON.
func FuzzReply(f *testing.F) {
	for i, d := range dialects() {
		f.Add(uint8(i), uint8(0), d.render(twoCalls()))
		f.Add(uint8(i), uint8(0), d.render(fakeReply{text: "a", thinking: "b", calls: []Call{{"", "", "{"}}}))
		f.Add(uint8(i), uint8(1), `{"error":{"code":429,"message":"a","details":[{"retryDelay":"1s"}]}}`)
		f.Add(uint8(i), uint8(0), `{"choices":[{"message":{"a":1,"tool_calls":[1,"b",[]]}}],"content":[1,{"type":"tool_use"}],
			"output":["a",{"type":"function_call"}],"candidates":[{"content":{"parts":[2,{"functionCall":"x"}]}}]}`)
	}
	f.Fuzz(func(t *testing.T, which, code uint8, body string) {
		d := dialects()[int(which)%len(dialects())]
		config := labAt(d.api)
		config.RetrySeconds = 0.001
		provider := scripted(status([]int{200, 400, 429, 500}[code%4], body))
		if _, err := inProcess(provider, config, Options{}).Complete(t.Context(), []string{"lab/m"}, task()); err != nil {
			return
		}
		r, request := inProcess(provider, config, Options{}), task()
		step(t, r, "lab/m", &request)
		if reply := step(t, r, "lab/m", &request); min(reply.Usage.InputTokens, reply.Usage.CachedTokens, reply.Usage.OutputTokens) < 0 {
			t.Errorf("negative usage: %+v", reply.Usage)
		}
	})
}
