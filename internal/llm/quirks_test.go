package llm

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
)

// hosted returns a Registry with a key for every built-in provider, all of which one script plays.
func hosted(provider *script) *Registry {
	variables := []string{"AZURE_OPENAI_ENDPOINT", "https://mine.openai.azure.com/"}
	for _, k := range presets() {
		for _, variable := range k.keyVariables {
			variables = append(variables, variable, testKey)
		}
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

func TestMistralGetsItsOrderAndIDs(t *testing.T) {
	provider := scripted(ok(streamChat(twoCalls())))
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
		"image input is not supported":                           {chatAPI, "messages.#", "6", false},
		"Pattern must start with '^' and end with '$'":           {chatAPI, "tools.0.function.parameters.properties", `{"pattern":{"anyOf":[{"pattern":"^a$"},{}]}}`, true},
		"Unexpected role 'user' after role 'tool'":               {chatAPI, "messages.5.role", `"assistant"`, true},
		"Use 'max_completion_tokens' instead.":                   {chatAPI, "[max_tokens,max_completion_tokens]", "[50]", true},
		"The reasoning_content must be passed back to the API.":  {chatAPI, "messages.2.reasoning_content", `""`, true},
		"Unrecognized request argument supplied: stream_options": {chatAPI, "stream_options", "", true},
		"Encrypted content is not supported with this model.":    {responsesAPI, "include", "", true},
		"Invalid signature in thinking block":                    {anthropicAPI, "messages.1.content.0.type", `"text"`, false},
	} {
		t.Run(words, func(t *testing.T) {
			first := twoCalls()
			if test.api == chatAPI {
				first.thinking = ""
			}
			answer := ok(dialectOf(test.api).stream(first))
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
			request.Session = nil
			step(t, r, "lab/m", new(request))
			equal(t, "other workers know it", provider.last().body.Raw == rewritten, test.lasts)
		})
	}
}

func TestAWorkaroundIsTriedOnce(t *testing.T) {
	provider := scripted(status(400, "image input is not supported"))
	_ = fails(t, inProcess(provider, labAt(chatAPI), Options{}), fault.Rejected, task(), "lab/m")
	equal(t, "requests", provider.count(), 2)
}

func TestAListedTextModelGetsNoImage(t *testing.T) {
	provider := scripted(ok(streamChat(twoCalls())))
	r, request := hosted(provider), task()
	step(t, r, "groq/openai/gpt-oss-120b", &request)
	request.Messages[2].Images = []Image{{MediaType: "image/png", Data: []byte("PNG")}}
	step(t, r, "groq/openai/gpt-oss-120b", &request)
	lacks(t, provider.last().body.Raw, "image_url")
	contains(t, provider.last().body.Get("messages.3.content").Str, "cannot take it")
}

func dialectOf(a api) dialect {
	for _, d := range dialects() {
		if d.api == a {
			return d
		}
	}
	panic(a)
}

func TestAnErrorIsShortPlainAndWithoutTheKey(t *testing.T) {
	body := "\x1b[2J" + strings.Repeat("x", maxErrorBytes-30) + testKey + strings.Repeat("y", 100000)
	message := fails(t, onLoopback(t, scripted(status(400, body)), Provider{}), fault.Rejected, task(), "lab/m").Message
	lacks(t, message, testKey[:7], "\x1b", strings.Repeat("y", 30))
}

func TestARedirectIsNotFollowed(t *testing.T) {
	provider := scripted(status(307, "", "Location", "/elsewhere"))
	contains(t, fails(t, onLoopback(t, provider, Provider{}), fault.Rejected, task(), "lab/m").Message, "/elsewhere", "base URL")
	equal(t, "requests", provider.count(), 1)
}

func TestACallThatTheProviderCannotReadIsAnEmptyReply(t *testing.T) {
	for name, answer := range map[string]http.HandlerFunc{
		"Groq":   status(400, `{"error":{"type":"invalid_request_error","code":"tool_use_failed","message":"Failed to call a function."}}`),
		"Ollama": status(500, `{"error":{"message":"error parsing tool call: raw='{'"}}`),
	} {
		t.Run(name, func(t *testing.T) {
			reply := step(t, inProcess(scripted(answer), labAt(chatAPI), Options{}), "lab/m", new(task()))
			equal(t, "reply", reply, Reply{Model: "lab/m", Usage: uncounted(0)})
		})
	}
}

func TestAToolNameThatAModelRefusesChangesOnlyOnTheWire(t *testing.T) {
	refusal := status(400, `{"error":{"message":"function name is invalid, must start with a letter"}}`)
	provider := scripted(refusal, ok(streamChat(fakeReply{calls: []Call{{"c1", "t1pass__get", "{}"}}})))
	r, request := inProcess(provider, labAt(chatAPI), Options{}), task()
	request.Tools[0].Name = "1pass__get"
	equal(t, "the call's name", step(t, r, "lab/m", &request).Calls[0].Name, "1pass__get")
	step(t, r, "lab/m", &request)
	holds(t, provider.last().body, "[tools.0.function.name,messages.2.tool_calls.0.function.name]", `["t1pass__get","t1pass__get"]`)
}
