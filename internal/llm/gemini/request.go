package gemini

import (
	"encoding/json"
	"slices"

	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
)

// placeholderSignature is sent as the signature of a call that this model did not make, or made before the history changed.
const placeholderSignature = "skip_thought_signature_validator"

// request is all of a request but its contents.
type request struct {
	SystemInstruction *content         `json:"systemInstruction,omitempty"`
	Tools             []tool           `json:"tools,omitempty"`
	GenerationConfig  generationConfig `json:"generationConfig"`
}

type generationConfig struct {
	Temperature     *float64       `json:"temperature,omitempty"`
	MaxOutputTokens int            `json:"maxOutputTokens,omitempty"`
	ThinkingConfig  thinkingConfig `json:"thinkingConfig,omitzero"`
}

type tool struct {
	FunctionDeclarations []declaration `json:"functionDeclarations"`
}

type declaration struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	// The older field, parameters, refuses $ref, anyOf and much else that MCP servers' schemas use.
	Schema any `json:"parametersJsonSchema,omitempty"`
}

type content struct {
	Role string `json:"role,omitempty"`
	// Parts holds a part, or a json.RawMessage from an earlier reply.
	Parts []any `json:"parts"`
}

type part struct {
	Text             *string           `json:"text,omitempty"`
	Thought          bool              `json:"thought,omitempty"`
	InlineData       *blob             `json:"inlineData,omitempty"`
	FunctionCall     *functionCall     `json:"functionCall,omitempty"`
	FunctionResponse *functionResponse `json:"functionResponse,omitempty"`
	ThoughtSignature string            `json:"thoughtSignature,omitempty"`
}

type blob struct {
	MimeType string `json:"mimeType"`
	Data     []byte `json:"data"`
}

type functionCall struct {
	ID   string          `json:"id,omitempty"`
	Name string          `json:"name"`
	Args json.RawMessage `json:"args,omitempty"`
}

type functionResponse struct {
	ID       string            `json:"id,omitempty"`
	Name     string            `json:"name"`
	Response map[string]string `json:"response"` // one member: output, or error
}

func newRequest(call *wire.Call) any {
	r := request{GenerationConfig: generationConfig{
		Temperature:     call.OptionalTemperature(),
		MaxOutputTokens: call.MaxTokens,
		ThinkingConfig:  thinkingFor(call.Model, call.Effort),
	}}
	if call.System != "" {
		r.SystemInstruction = &content{Parts: []any{part{Text: &call.System}}}
	}
	if len(call.Tools) > 0 {
		declarations := make([]declaration, len(call.Tools))
		for i, offered := range call.Tools {
			f := offered.Function
			declarations[i] = declaration{Name: f.Name, Description: f.Description, Schema: f.Parameters}
		}
		r.Tools = []tool{{FunctionDeclarations: declarations}}
	}
	return r
}

func contents(_ *wire.Call, exchange wire.Exchange) ([]any, error) {
	if exchange.User != nil {
		return []any{content{Role: "user", Parts: userParts(exchange.User)}}, nil
	}
	parts, ids := modelParts(exchange)
	elements := []any{content{Role: "model", Parts: parts}}
	if len(exchange.Results) > 0 { // One content must answer all the calls of a step.
		elements = append(elements, content{Role: "user", Parts: resultParts(exchange.Results, ids)})
	}
	return elements, nil
}

func userParts(message []llms.ContentPart) (parts []any) {
	for _, given := range message {
		switch given := given.(type) {
		case llms.TextContent:
			parts = append(parts, part{Text: &given.Text})
		case llms.BinaryContent:
			parts = append(parts, part{InlineData: &blob{MimeType: given.MIMEType, Data: given.Data}})
		}
	}
	return parts
}

// modelParts returns the parts of a reply, and the call ids in them. Only a reply that came with ids has any, because
// the versions of Vertex AI that give none refuse them.
func modelParts(exchange wire.Exchange) (parts []any, ids []string) {
	var stored []json.RawMessage
	if exchange.Replay() && json.Unmarshal(exchange.Native.JSON, &stored) == nil {
		for _, raw := range stored {
			parts = append(parts, raw)
			var known part
			if json.Unmarshal(raw, &known) == nil && known.FunctionCall != nil {
				ids = append(ids, known.FunctionCall.ID)
			}
		}
		return parts, ids
	}
	if exchange.Text != "" || len(exchange.Calls) == 0 {
		parts = append(parts, part{Text: &exchange.Text})
	}
	for _, call := range exchange.Calls {
		function := functionCall{Name: call.FunctionCall.Name, Args: json.RawMessage(call.FunctionCall.Arguments)}
		parts = append(parts, part{FunctionCall: &function, ThoughtSignature: placeholderSignature})
	}
	return parts, nil
}

// resultParts answers the calls of a step. Those whose ids are not given are matched by their order.
func resultParts(results []wire.Result, ids []string) (parts []any) {
	for _, result := range results {
		member := "output"
		if result.Failed {
			member = "error"
		}
		response := functionResponse{Name: result.Name, Response: map[string]string{member: result.Content}}
		if slices.Contains(ids, result.ToolCallID) {
			response.ID = result.ToolCallID
		}
		parts = append(parts, part{FunctionResponse: &response})
	}
	return parts
}
