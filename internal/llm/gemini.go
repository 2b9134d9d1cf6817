package llm

import (
	"cmp"
	"context"
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tmc/langchaingo/llms"
)

// placeholderSignature is sent as the signature of a call that this model did not make, or made before the history changed.
const placeholderSignature = "skip_thought_signature_validator"

type geminiRequest struct {
	SystemInstruction *geminiContent  `json:"systemInstruction,omitempty"`
	Contents          []geminiContent `json:"contents"`
	Tools             []geminiTools   `json:"tools,omitempty"`
	GenerationConfig  struct {
		Temperature     *float64       `json:"temperature,omitempty"`
		MaxOutputTokens int            `json:"maxOutputTokens,omitempty"`
		ThinkingConfig  geminiThinking `json:"thinkingConfig,omitzero"`
	} `json:"generationConfig,omitzero"`
}

type geminiThinking struct {
	Level  string `json:"thinkingLevel,omitempty"`
	Budget *int   `json:"thinkingBudget,omitempty"`
}

type geminiTools struct {
	FunctionDeclarations []geminiFunction `json:"functionDeclarations"`
}

type geminiFunction struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	// The older field, parameters, refuses $ref, anyOf and much else that MCP servers' schemas use.
	Schema any `json:"parametersJsonSchema"`
}

type geminiContent struct {
	Role string `json:"role,omitempty"`
	// Parts holds a geminiPart, or a json.RawMessage from an earlier reply.
	Parts []any `json:"parts"`
}

type geminiPart struct {
	Text             *string     `json:"text,omitempty"`
	InlineData       *geminiBlob `json:"inlineData,omitempty"`
	FunctionCall     *geminiCall `json:"functionCall,omitempty"`
	FunctionResponse *geminiCall `json:"functionResponse,omitempty"`
	ThoughtSignature string      `json:"thoughtSignature,omitempty"`
}

type geminiBlob struct {
	MimeType string `json:"mimeType"`
	Data     []byte `json:"data"`
}

// geminiCall is a function call, with Args, or the response to one.
type geminiCall struct {
	ID       string            `json:"id,omitempty"`
	Name     string            `json:"name"`
	Args     json.RawMessage   `json:"args,omitempty"`
	Response map[string]string `json:"response,omitempty"` // one member: output, or error
}

// writeGemini writes a generateContent request.
func writeGemini(_ context.Context, call apiCall) (apiRequest, error) {
	var request geminiRequest
	config := &request.GenerationConfig
	config.Temperature = call.temperature
	config.MaxOutputTokens = call.MaxTokens
	config.ThinkingConfig = geminiEffort(call.Model, call.effort)
	if len(call.Tools) > 0 {
		functions := make([]geminiFunction, len(call.Tools))
		for i, tool := range call.Tools {
			functions[i] = geminiFunction{tool.Function.Name, tool.Function.Description, tool.Function.Parameters}
		}
		request.Tools = []geminiTools{{functions}}
	}
	var lastReply rawReply // the assistant message that the coming results answer
	for i, message := range call.messages {
		if message.Role == llms.ChatMessageTypeAI {
			lastReply = rawReplyIn(message)
		}
		parts := geminiParts(message, lastReply)
		switch last := len(request.Contents) - 1; {
		case message.Role == llms.ChatMessageTypeSystem:
			request.SystemInstruction = &geminiContent{Parts: parts}
		case message.Role == llms.ChatMessageTypeAI:
			request.Contents = append(request.Contents, geminiContent{Role: "model", Parts: parts})
		case message.Role == llms.ChatMessageTypeTool && last >= 0 && call.messages[i-1].Role == message.Role:
			// One content must answer all the calls of a step.
			request.Contents[last].Parts = append(request.Contents[last].Parts, parts...)
		default:
			request.Contents = append(request.Contents, geminiContent{Role: "user", Parts: parts})
		}
	}
	body, err := json.Marshal(request)
	name := url.PathEscape(strings.TrimPrefix(call.Model, "models/"))
	return apiRequest{path: "models/" + name + ":generateContent", body: body}, err
}

// geminiEffort gives Gemini 2 a budget in tokens, and later models a level.
func geminiEffort(model, effort string) geminiThinking {
	if effort == "" {
		return geminiThinking{}
	}
	levels := []string{"none", "minimal", "low", "medium", "high"}
	budgets := []int{0, 512, 1024, 8192, 24576}
	at := slices.Index(levels, effort)
	if at < 0 {
		at = len(levels) - 1 // xhigh and max
	}
	if strings.Contains(model, "gemini-2") {
		return geminiThinking{Budget: &budgets[at]}
	}
	return geminiThinking{Level: strings.ToUpper(levels[max(at, 1)])} // these cannot stop thinking
}

func geminiParts(message llms.MessageContent, lastReply rawReply) []any {
	var parts []any
	if stored := rawReplyIn(message); stored.replay {
		for part := range stored.raw.Values() {
			parts = append(parts, json.RawMessage(part.Raw))
		}
		return parts
	}
	for _, part := range message.Parts {
		switch part := part.(type) {
		case llms.TextContent:
			parts = append(parts, geminiPart{Text: &part.Text})
		case llms.BinaryContent:
			parts = append(parts, geminiPart{InlineData: &geminiBlob{MimeType: part.MIMEType, Data: part.Data}})
		case llms.ToolCall:
			function := geminiCall{Name: part.FunctionCall.Name, Args: json.RawMessage(part.FunctionCall.Arguments)}
			parts = append(parts, geminiPart{FunctionCall: &function, ThoughtSignature: placeholderSignature})
		case llms.ToolCallResponse:
			result := geminiCall{Name: part.Name, Response: map[string]string{"output": part.Content}}
			if lastReply.replay && strings.Contains(lastReply.raw.Raw, jsonString(part.ToolCallID)) {
				result.ID = part.ToolCallID // Gemini's own. Calls without one are matched by their order
			}
			if hasFailed(message) {
				result.Response = map[string]string{"error": part.Content}
			}
			parts = append(parts, geminiPart{FunctionResponse: &result})
		}
	}
	return parts
}

func readGemini(body gjson.Result) (parsedReply, error) {
	candidate, usage := body.Get("candidates.0"), body.Get("usageMetadata")
	reply := parsedReply{reason: candidate.Get("finishReason").Str, tokens: tokenCounts{
		input:  usage.Get("promptTokenCount").Int() + usage.Get("toolUsePromptTokenCount").Int(),
		cached: usage.Get("cachedContentTokenCount").Int(),
		output: usage.Get("candidatesTokenCount").Int() + usage.Get("thoughtsTokenCount").Int(),
	}}
	switch {
	case body.Get("promptFeedback.blockReason").Str != "":
		reply.reason = "content_filter"
	case !candidate.Exists() && !usage.Exists():
		return parsedReply{}, wrongFormat(body)
	case reply.reason != "STOP" && reply.reason != "" && stopOf(reply.reason) == Finished:
		// MALFORMED_FUNCTION_CALL and its like. What text there is must not pass for a final answer.
		return parsedReply{tokens: reply.tokens}, nil
	}
	var parts []string
	for _, part := range candidate.Get("content.parts").Array() {
		call := part.Get("functionCall")
		switch {
		case call.Exists() && stopOf(reply.reason) != Finished:
			continue
		case call.Exists():
			args, id := call.Get("args"), call.Get("id").Str
			var idPath string
			if id != "" { // a signed part gets no id that Gemini did not give it
				idPath = strconv.Itoa(len(parts)) + ".functionCall.id"
			}
			reply.addCall(id, call.Get("name").Str, cmp.Or(args.Str, compact(args.Raw), "{}"), idPath)
			if args.Exists() && !args.IsObject() {
				part.Raw = patch(part.Raw, "functionCall.args", objectOrEmpty(args.Str))
			}
		case !part.Get("thought").Bool():
			reply.text += part.Get("text").Str
		}
		parts = append(parts, part.Raw)
	}
	reply.raw = compact(jsonArray(parts))
	return reply, nil
}
