package llm

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"
)

// fakeReply is a reply of the scripted model, in no API's format. Every reply counts 100 tokens of input, 60 of them
// cached, and 30 of output, 20 of them thinking.
type fakeReply struct {
	text     string
	thinking string // an opaque value that must come back
	calls    []Call
	stop     Stop
}

// seenRequest is a request as a provider understands it.
type seenRequest struct {
	model, key, system string
	tools              []string // NAME: DESCRIPTION SCHEMA
	turns              []string // "user: TEXT", "image: TYPE DATA", "assistant: TEXT", "thinking: VALUE", "call: NAME ARGUMENTS", "result: TEXT"
	callIDs, resultIDs []string
}

// add joins the parts of an assistant's text, which an API may keep apart.
func (h *seenRequest) add(kind, text string) {
	if last := len(h.turns) - 1; kind == "assistant" && last >= 0 && strings.HasPrefix(h.turns[last], kind) {
		h.turns[last] += text
	} else {
		h.turns = append(h.turns, kind+": "+text)
	}
}

func (h *seenRequest) addTool(tool gjson.Result, schema string) {
	h.tools = append(h.tools, fmt.Sprintf("%s: %s %s", tool.Get("name"), tool.Get("description"), tool.Get(schema).Raw))
}

func (h *seenRequest) addCall(id, name gjson.Result, arguments string) {
	h.callIDs = append(h.callIDs, id.Str)
	h.add("call", name.Str+" "+arguments)
}

func (h *seenRequest) addResult(id gjson.Result, text string) {
	h.resultIDs = append(h.resultIDs, id.Str)
	h.add("result", text)
}

func (h *seenRequest) addDataURL(url string) {
	h.add("image", strings.Replace(strings.TrimPrefix(url, "data:"), ";base64,", " ", 1))
}

// dialect is a provider's side of one API, written apart from the code under test.
type dialect struct {
	api                            api
	path                           string
	history                        string // the member that holds the conversation
	temperature, maxTokens, effort string // where the settings go
	parse                          func(*http.Request, gjson.Result) seenRequest
	render, stream                 func(fakeReply) string // as one document, and as events
}

func dialects() []dialect {
	return []dialect{
		{chatAPI, "/v1/chat/completions", "messages", "temperature", "max_tokens", "reasoning_effort", parseChatRequest, renderChat, streamChat},
		{responsesAPI, "/v1/responses", "input", "temperature", "max_output_tokens", "reasoning.effort", parseResponsesRequest, renderResponses, streamResponses},
		{anthropicAPI, "/v1/messages", "messages", "temperature", "max_tokens", "thinking", parseAnthropicRequest, renderAnthropic, streamAnthropic},
		{
			geminiAPI, "/v1beta/models/m:streamGenerateContent?alt=sse", "contents", "generationConfig.temperature",
			"generationConfig.maxOutputTokens", "generationConfig.thinkingConfig.thinkingLevel", parseGeminiRequest, renderGemini, streamGemini,
		},
	}
}

func quote(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}

// inline gives arguments as the APIs do that send them as JSON, not as a string.
func inline(arguments string) string {
	if json.Valid([]byte(arguments)) {
		return arguments
	}
	return quote(arguments)
}

func parseChatRequest(request *http.Request, body gjson.Result) seenRequest {
	h := seenRequest{model: body.Get("model").Str, key: strings.TrimPrefix(request.Header.Get("Authorization"), "Bearer ")}
	for tool := range body.Get(`tools.#(type=="function")#.function`).Values() {
		h.addTool(tool, "parameters")
	}
	for message := range body.Get("messages").Values() {
		role, content := message.Get("role").Str, message.Get("content")
		if thinking := message.Get("reasoning_content").Str; thinking != "" {
			h.add("thinking", thinking)
		}
		switch {
		case role == "system":
			h.system = content.Str
		case role == "tool":
			h.addResult(message.Get("tool_call_id"), content.Str)
		case content.IsArray():
			for part := range content.Values() {
				if part.Get("type").Str == "image_url" {
					h.addDataURL(part.Get("image_url.url").Str)
				} else {
					h.add(role, part.Get("text").Str)
				}
			}
		case content.Str != "":
			h.add(role, content.Str)
		}
		for call := range message.Get("tool_calls").Values() {
			h.addCall(call.Get("id"), call.Get("function.name"), call.Get("function.arguments").Str)
		}
	}
	return h
}

func renderChat(s fakeReply) string {
	message := `"role":"assistant","refusal":null,"annotations":[],"content":` + quote(s.text)
	if s.thinking != "" {
		message += `,"reasoning_content":` + quote(s.thinking)
	}
	var calls []string
	for i, call := range s.calls {
		calls = append(calls, fmt.Sprintf(`{"index":%d,"id":%s,"type":"function","function":{"name":%s,"arguments":%s}}`,
			i, quote(call.ID), quote(call.Name), quote(call.Arguments)))
	}
	return fmt.Sprintf(`{"choices":[{"message":{%s,"tool_calls":[%s]},"finish_reason":%q}],"usage":{"prompt_tokens":100,
		"completion_tokens":30,"total_tokens":130,"prompt_tokens_details":{"cached_tokens":60},"completion_tokens_details":{"reasoning_tokens":20}}}`,
		message, strings.Join(calls, ","), []string{"stop", "length", "content_filter"}[s.stop])
}

func parseResponsesRequest(request *http.Request, body gjson.Result) seenRequest {
	h := seenRequest{
		model: body.Get("model").Str, system: body.Get("instructions").Str,
		key: strings.TrimPrefix(request.Header.Get("Authorization"), "Bearer "),
	}
	for tool := range body.Get(`tools.#(type=="function")#`).Values() {
		h.addTool(tool, "parameters")
	}
	for item := range body.Get("input").Values() {
		switch content := item.Get("content"); item.Get("type").Str {
		case "reasoning":
			h.add("thinking", item.Get("encrypted_content").Str)
		case "function_call":
			h.addCall(item.Get("call_id"), item.Get("name"), item.Get("arguments").Str)
		case "function_call_output":
			h.addResult(item.Get("call_id"), item.Get("output").Str)
		case "message":
			for _, part := range content.Array() {
				if part.Get("type").Str == "input_image" {
					h.addDataURL(part.Get("image_url").Str)
				} else {
					h.add(item.Get("role").Str, part.Str+part.Get("text").Str)
				}
			}
		}
	}
	return h
}

func responsesItems(s fakeReply) (items []string) {
	if s.thinking != "" {
		items = append(items, `{"id":"rs_1","type":"reasoning","summary":[],"encrypted_content":`+quote(s.thinking)+`}`)
	}
	if s.text != "" {
		phase := "final_answer"
		if len(s.calls) > 0 {
			phase = "commentary"
		}
		items = append(items, `{"id":"msg_1", "type":"message", "role":"assistant", "phase":"`+phase+`",
			"content":[{"type":"output_text","annotations":[],"text":`+quote(s.text)+`}]}`)
	}
	for _, call := range s.calls {
		items = append(items, fmt.Sprintf(`{"id":"fc_1","type":"function_call","call_id":%s,"name":%s,"arguments":%s}`,
			quote(call.ID), quote(call.Name), quote(call.Arguments)))
	}
	return items
}

func renderResponses(s fakeReply) string {
	status := []string{
		`"completed"`, `"incomplete","incomplete_details":{"reason":"max_output_tokens"}`,
		`"incomplete","incomplete_details":{"reason":"content_filter"}`,
	}[s.stop]
	return fmt.Sprintf(`{"status":%s,"error":null,"output":[%s],"usage":{"input_tokens":100,"input_tokens_details":{"cached_tokens":60},
		"output_tokens":30,"output_tokens_details":{"reasoning_tokens":20}}}`, status, strings.Join(responsesItems(s), ","))
}

func parseAnthropicRequest(request *http.Request, body gjson.Result) seenRequest {
	h := seenRequest{model: body.Get("model").Str, system: body.Get("system.0.text").Str, key: request.Header.Get("X-Api-Key")}
	for tool := range body.Get("tools").Values() {
		h.addTool(tool, "input_schema")
	}
	for message := range body.Get("messages").Values() {
		for block := range message.Get("content").Values() {
			switch block.Get("type").Str {
			case "text":
				h.add(message.Get("role").Str, block.Get("text").Str)
			case "thinking":
				h.add("thinking", block.Get("signature").Str)
			case "image":
				h.add("image", block.Get("source.media_type").Str+" "+block.Get("source.data").Str)
			case "tool_use":
				h.addCall(block.Get("id"), block.Get("name"), block.Get("input").Raw)
			case "tool_result":
				h.addResult(block.Get("tool_use_id"), block.Get("content").Str)
			}
		}
	}
	return h
}

func renderAnthropic(s fakeReply) string {
	var blocks []string
	if s.thinking != "" {
		blocks = append(blocks, `{"type":"thinking","thinking":"","signature":`+quote(s.thinking)+`}`)
	}
	if s.text != "" {
		blocks = append(blocks, `{"type":"text","text":`+quote(s.text)+`}`)
	}
	for _, call := range s.calls {
		blocks = append(blocks, fmt.Sprintf(`{"type":"tool_use","id":%s,"name":%s,"input":%s}`, quote(call.ID), quote(call.Name), inline(call.Arguments)))
	}
	return fmt.Sprintf(`{"type":"message","role":"assistant","content":[%s],"stop_reason":%q,"usage":{"input_tokens":40,
		"cache_read_input_tokens":60,"cache_creation_input_tokens":0,"output_tokens":30}}`,
		strings.Join(blocks, ","), []string{"end_turn", "max_tokens", "refusal"}[s.stop])
}

func parseGeminiRequest(request *http.Request, body gjson.Result) seenRequest {
	_, model, _ := strings.Cut(strings.TrimSuffix(request.URL.Path, ":streamGenerateContent"), "/models/")
	h := seenRequest{model: model, system: body.Get("systemInstruction.parts.0.text").Str, key: request.Header.Get("X-Goog-Api-Key")}
	for tool := range body.Get("tools.0.functionDeclarations").Values() {
		h.addTool(tool, "parametersJsonSchema")
	}
	for content := range body.Get("contents").Values() {
		for part := range content.Get("parts").Values() {
			if signature := part.Get("thoughtSignature").Str; signature != "" && signature != "skip_thought_signature_validator" {
				h.add("thinking", signature)
			}
			switch call, result, image := part.Get("functionCall"), part.Get("functionResponse"), part.Get("inlineData"); {
			case call.Exists():
				h.addCall(call.Get("id"), call.Get("name"), call.Get("args").Raw)
			case result.Exists():
				h.addResult(result.Get("id"), result.Get("response.output").Str+result.Get("response.error").Str)
			case image.Exists():
				h.add("image", image.Get("mimeType").Str+" "+image.Get("data").Str)
			default:
				h.add(strings.Replace(content.Get("role").Str, "model", "assistant", 1), part.Get("text").Str)
			}
		}
	}
	return h
}

func renderGemini(s fakeReply) string {
	var parts []string
	if s.text != "" {
		parts = append(parts, `"text": `+quote(s.text))
	}
	for _, call := range s.calls {
		parts = append(parts, fmt.Sprintf(`"functionCall": {"id": %s, "name": %s, "args": %s}`, quote(call.ID), quote(call.Name), inline(call.Arguments)))
	}
	for i := range parts {
		if i == 0 && s.thinking != "" {
			parts[i] += `, "thoughtSignature": ` + quote(s.thinking)
		}
		parts[i] = "{" + parts[i] + "}"
	}
	return fmt.Sprintf(`{"candidates": [{"content": {"role": "model", "parts": [%s]}, "finishReason": %q}], "usageMetadata":
		{"promptTokenCount": 100, "cachedContentTokenCount": 60, "candidatesTokenCount": 10, "thoughtsTokenCount": 20}}`,
		strings.Join(parts, ","), []string{"STOP", "MAX_TOKENS", "SAFETY"}[s.stop])
}
