package llm

import (
	"cmp"
	"context"
	"encoding/json"
	"hash/crc32"
	"strconv"

	"github.com/tidwall/gjson"
	"github.com/tmc/langchaingo/llms"
)

type responsesRequest struct {
	Model        string `json:"model"`
	Instructions string `json:"instructions,omitempty"`
	// Input holds a responsesItem, or a json.RawMessage from an earlier reply.
	Input           []any           `json:"input"`
	Tools           []responsesTool `json:"tools,omitempty"`
	Store           bool            `json:"store"`
	Include         []string        `json:"include,omitempty"`
	PromptCacheKey  string          `json:"prompt_cache_key,omitempty"`
	Temperature     *float64        `json:"temperature,omitempty"`
	MaxOutputTokens int             `json:"max_output_tokens,omitempty"`
	Reasoning       struct {
		Effort string `json:"effort"`
	} `json:"reasoning,omitzero"`
}

type responsesTool struct {
	Type        string `json:"type"`
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	Parameters  any    `json:"parameters"`
	Strict      bool   `json:"strict"` // unless it is false, every optional argument becomes required
}

type responsesItem struct {
	Type  string `json:"type"`
	Role  string `json:"role,omitempty"`
	Phase string `json:"phase,omitempty"`
	// Content is an assistant's string, or a user's []responsesPart.
	Content   any     `json:"content,omitempty"`
	CallID    string  `json:"call_id,omitempty"`
	Name      string  `json:"name,omitempty"`
	Arguments string  `json:"arguments,omitempty"`
	Output    *string `json:"output,omitempty"`
}

type responsesPart struct {
	Type     string  `json:"type"`
	Text     *string `json:"text,omitempty"`
	ImageURL string  `json:"image_url,omitempty"`
	Detail   string  `json:"detail,omitempty"`
}

// writeResponses writes a request for OpenAI's Responses API.
func writeResponses(_ context.Context, call apiCall) (apiRequest, error) {
	request := responsesRequest{Model: call.Model, Temperature: call.temperature, MaxOutputTokens: call.MaxTokens}
	request.Reasoning.Effort = call.effort
	if !call.quirks.has(noEncryption) { // with nothing stored, this is the only way to keep reasoning between steps
		request.Include = []string{"reasoning.encrypted_content"}
	}
	for _, tool := range call.Tools {
		f := tool.Function
		request.Tools = append(request.Tools, responsesTool{
			Type: "function", Name: f.Name, Description: f.Description, Parameters: f.Parameters,
		})
	}
	for _, message := range call.messages {
		request.addMessage(message)
	}
	if call.provider.name == azure || call.provider.is(openAI, "api.openai.com") {
		// Requests with the same key go to the same cache: those of one worker, and of its forks.
		request.PromptCacheKey = strconv.FormatUint(uint64(crc32.ChecksumIEEE([]byte(request.Instructions))), 16)
	}
	body, err := json.Marshal(request)
	return apiRequest{path: "responses", body: body}, err
}

func (r *responsesRequest) addMessage(message llms.MessageContent) {
	stored := rawReplyIn(message)
	if stored.replay {
		for item := range stored.raw.Values() {
			r.Input = append(r.Input, json.RawMessage(item.Raw))
		}
		return
	}
	var content []responsesPart
	for _, part := range message.Parts {
		switch part := part.(type) {
		case llms.TextContent:
			switch message.Role {
			case llms.ChatMessageTypeSystem:
				r.Instructions += part.Text
			case llms.ChatMessageTypeAI:
				phase := stored.raw.Get(`@reverse.#(type=="message").phase`).Str
				r.Input = append(r.Input, responsesItem{Type: "message", Role: "assistant", Phase: phase, Content: part.Text})
			default:
				content = append(content, responsesPart{Type: "input_text", Text: &part.Text})
			}
		case llms.BinaryContent:
			content = append(content, responsesPart{Type: "input_image", ImageURL: part.String(), Detail: "auto"})
		case llms.ToolCall:
			r.Input = append(r.Input, responsesItem{
				Type: "function_call", CallID: part.ID, Name: part.FunctionCall.Name, Arguments: part.FunctionCall.Arguments,
			})
		case llms.ToolCallResponse:
			r.Input = append(r.Input, responsesItem{Type: "function_call_output", CallID: part.ToolCallID, Output: &part.Content})
		}
	}
	if len(content) > 0 {
		r.Input = append(r.Input, responsesItem{Type: "message", Role: "user", Content: content})
	}
}

func readResponses(body gjson.Result) (parsedReply, error) {
	output, usage := body.Get("output"), body.Get("usage")
	reply := parsedReply{tokens: tokenCounts{
		input:      usage.Get("input_tokens").Int(),
		cached:     usage.Get("input_tokens_details.cached_tokens").Int(),
		cacheWrite: usage.Get("input_tokens_details.cache_write_tokens").Int(),
		output:     usage.Get("output_tokens").Int(),
	}}
	switch status := body.Get("status").Str; {
	case !output.IsArray():
		return parsedReply{}, wrongFormat(body)
	case status == "incomplete":
		if reply.reason = body.Get("incomplete_details.reason").Str; stopOf(reply.reason) == Finished {
			reply.reason = "length"
		}
	case status != "completed" && status != "":
		return parsedReply{}, newError(Unreachable, "the provider gave up on the reply: %s", status)
	}
	if output.Get(`#.content.#(type=="refusal")|0`).Exists() {
		reply.reason = "refusal"
	}

	var items []string
	for item := range output.Values() {
		if raw := readResponsesItem(&reply, item, len(items)); raw != "" {
			items = append(items, raw)
		}
	}
	reply.raw = compact(jsonArray(trimTrailingThinking(items, "reasoning")))
	return reply, nil
}

// readResponsesItem adds an item to a reply, and returns its JSON to send back at that index, or "" to leave it out.
func readResponsesItem(reply *parsedReply, item gjson.Result, index int) string {
	switch item.Get("type").Str {
	case "message":
		if reply.text != "" {
			reply.text += "\n\n"
		}
		for _, part := range item.Get("content").Array() {
			reply.text += cmp.Or(part.Get("text").Str, part.Get("refusal").Str)
		}
	case "function_call":
		if stopOf(reply.reason) != Finished {
			return ""
		}
		arguments := item.Get("arguments")
		reply.addCall(item.Get("call_id").Str, item.Get("name").Str, arguments.String(), strconv.Itoa(index)+".call_id")
		if accepted := objectOrEmpty(arguments.String()); accepted != arguments.Str {
			return patch(item.Raw, "arguments", jsonString(accepted))
		}
	case "reasoning":
		if item.Get("encrypted_content").Str == "" && !item.Get("content.0").Exists() {
			return "" // only an id, of something that was not stored
		}
	}
	return item.Raw
}
