package llm

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tmc/langchaingo/llms"
	"github.com/tmc/langchaingo/llms/openai"
)

// writeChat has langchaingo's adapter write a Chat Completions request.
func writeChat(ctx context.Context, call apiCall) (apiRequest, error) {
	s := newSplicer()
	adapter, err := openai.New(openai.WithHTTPClient(s), openai.WithToken("unused"), openai.WithModel(call.Model),
		openai.WithBaseURL("/"))
	if err != nil {
		return apiRequest{}, err
	}
	var marks []int // OpenRouter caches Claude only where it is told to
	viaOpenRouter := call.provider.is(openRouter, "openrouter.ai")
	if viaOpenRouter && strings.Contains(call.Model, "claude") {
		marks = call.cachePoints()
	}
	messages := make([]llms.MessageContent, len(call.messages))
	for i, message := range call.messages {
		content := s.text
		if marks != nil && message.Role != llms.ChatMessageTypeAI && (len(message.Parts) == 1 || hasFailed(message)) {
			content = func(text string) string {
				return s.placeholder(textBlocks(text, slices.Contains(marks, i)), replacesString)
			}
		}
		messages[i] = llms.MessageContent{Role: message.Role, Parts: chatParts(s, message, call.quirks, content)}
	}
	options := adapterOptions(s, call, call.MaxTokens)
	if !call.quirks.has(newTokenLimit) {
		options = append(options, openai.WithLegacyMaxTokensField())
	}
	_, err = adapter.GenerateContent(ctx, messages, options...)

	var members []string
	if call.effort != "" && viaOpenRouter {
		members = append(members, `"reasoning":{"effort":`+jsonString(call.effort)+`}`)
	} else if call.effort != "" { // the adapter sends it only for the models that it knows
		members = append(members, `"reasoning_effort":`+jsonString(call.effort))
	}
	if call.provider.base.Hostname() == "api.openai.com" { // others store nothing unasked, and some refuse the field
		members = append(members, `"store":false`)
	}
	body, err := s.body(call, err, members...)
	return apiRequest{path: "chat/completions", body: body}, err
}

// adapterOptions returns the settings that both of langchaingo's adapters take.
func adapterOptions(s *splicer, call apiCall, maxTokens int) []llms.CallOption {
	tools := make([]llms.Tool, len(call.Tools))
	for i, tool := range call.Tools {
		schema := s.placeholder(string(tool.Function.Parameters.(json.RawMessage)), replacesString)
		tools[i] = llms.Tool{Type: "function", Function: &llms.FunctionDefinition{
			Name: tool.Function.Name, Description: s.text(tool.Function.Description), Parameters: schema,
		}}
	}
	options := []llms.CallOption{llms.WithTools(tools), llms.WithMaxTokens(maxTokens)}
	if call.temperature != nil {
		options = append(options, llms.WithTemperature(*call.temperature))
	}
	return options
}

func textBlocks(text string, marked bool) string {
	members := []string{`"type":"text"`, `"text":` + jsonString(text)}
	if marked {
		members = append(members, cacheMark)
	}
	return "[" + jsonObject(members) + "]"
}

// chatParts converts one message for the adapter. content turns a text into what the adapter is given for it.
func chatParts(s *splicer, message llms.MessageContent, active quirks, content func(string) string) []llms.ContentPart {
	if stored := rawReplyIn(message); stored.replay {
		return []llms.ContentPart{llms.TextPart(s.placeholder(stored.raw.Raw, replacesObject))}
	}
	var texts, calls []llms.ContentPart
	var lastText string
	for _, part := range message.Parts {
		switch part := part.(type) {
		case llms.TextContent:
			lastText = part.Text
			texts = append(texts, llms.TextPart(content(part.Text)))
		case llms.BinaryContent:
			texts = append(texts, llms.ImageURLPart(s.text(part.String())))
		case llms.ToolCallResponse:
			part.Content = content(part.Content)
			texts = append(texts, part)
		case llms.ToolCall:
			part.FunctionCall = &llms.FunctionCall{Name: part.FunctionCall.Name, Arguments: s.text(part.FunctionCall.Arguments)}
			calls = append(calls, part)
		}
	}
	if message.Role == llms.ChatMessageTypeAI && active.has(needsReasoning) {
		texts = []llms.ContentPart{llms.TextPart(s.placeholder(jsonString(lastText)+`,"reasoning_content":""`, replacesString))}
	}
	return append(texts, calls...)
}

func readChat(body gjson.Result) (parsedReply, error) {
	choice := body.Get("choices.0")
	message := choice.Get("message")
	if !message.IsObject() {
		return parsedReply{}, wrongFormat(body)
	}
	reply := chatUsage(body.Get("usage"))
	reply.reason = choice.Get("finish_reason").Str
	if reply.reason == "error" || reply.reason == "insufficient_system_resource" {
		return parsedReply{}, newError(Unreachable, "the provider gave up on the reply: %s", reply.reason)
	}
	content := message.Get("content")
	reply.text = content.Str
	if content.IsArray() {
		for text := range content.Get(`#(type=="text")#.text`).Values() {
			reply.text += text.Str
		}
	}
	if refused := message.Get("refusal").Str; refused != "" {
		reply.text = cmp.Or(reply.text, refused)
		reply.reason = "refusal"
	}

	members := extraMembers(message, "role", "content", "tool_calls", "function_call", "refusal",
		"annotations", "audio", "prefix", "name")
	needsRaw := len(members) > 0 || content.IsArray()
	if calls := message.Get("tool_calls"); calls.IsArray() && stopOf(reply.reason) == Finished {
		rawCalls, callsNeedRaw := readChatCalls(&reply, calls)
		needsRaw = needsRaw || callsNeedRaw
		if len(rawCalls) > 0 {
			members = append(members, `"tool_calls":`+jsonArray(rawCalls))
		}
	}
	if needsRaw {
		rawContent := content.Raw
		if !content.IsArray() {
			rawContent = jsonString(reply.text)
		}
		reply.raw = jsonObject(append([]string{`"role":"assistant"`, `"content":` + rawContent}, members...))
	}
	return reply, nil
}

// readChatCalls adds the calls to a reply, and returns their JSON to send back. needsRaw is true if one has members
// beyond the standard ones, such as a signature of Gemini's.
func readChatCalls(reply *parsedReply, calls gjson.Result) (raw []string, needsRaw bool) {
	for call := range calls.Values() {
		id, name := call.Get("id").String(), call.Get("function.name").String()
		arguments := call.Get("function.arguments").String() // some servers send an object
		reply.addCall(id, name, arguments, "tool_calls."+strconv.Itoa(len(raw))+".id")
		members := extraMembers(call, "id", "type", "function", "index")
		needsRaw = needsRaw || len(members) > 0
		raw = append(raw, jsonObject(append(members, `"id":`+jsonString(id), `"type":"function"`,
			`"function":{"name":`+jsonString(name)+`,"arguments":`+jsonString(objectOrEmpty(arguments))+`}`)))
	}
	return raw, needsRaw
}

// extraMembers returns an object's members other than the usual ones. That catches reasoning under any of its names.
func extraMembers(object gjson.Result, usual ...string) []string {
	if !object.IsObject() {
		return nil
	}
	var members []string
	for key, value := range object.All() {
		if value.Type != gjson.Null && !slices.Contains(usual, key.Str) {
			members = append(members, key.Raw+":"+value.Raw)
		}
	}
	return members
}

func chatUsage(usage gjson.Result) parsedReply {
	output := usage.Get("completion_tokens").Int()
	total := usage.Get("total_tokens").Int()
	input := cmp.Or(usage.Get("prompt_tokens").Int(), max(total-output, 0))
	reply := parsedReply{tokens: tokenCounts{
		input:      input,
		cached:     cmp.Or(usage.Get("prompt_tokens_details.cached_tokens").Int(), usage.Get("prompt_cache_hit_tokens").Int()),
		cacheWrite: usage.Get("prompt_tokens_details.cache_write_tokens").Int(),
		// xAI leaves reasoning out of completion_tokens, but not out of the total.
		output: max(output, total-input),
	}}
	const maxCost = 1e6
	if cost := usage.Get("cost"); cost.Type == gjson.Number { // OpenRouter's; with the user's own key, add the upstream cost
		if usage.Get("is_byok").Bool() {
			cost.Num += usage.Get("cost_details.upstream_inference_cost").Num
		}
		if cost.Num >= 0 && cost.Num < maxCost {
			reply.cost = &cost.Num
		}
	}
	return reply
}
