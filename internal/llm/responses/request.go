package responses

import (
	"encoding/json"
	"slices"

	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
)

// planVendor is the vendor of calls on a ChatGPT plan, for which the API takes a narrower form of request.
const planVendor = "chatgpt"

// request is all of a request but its input.
type request struct {
	Model           string    `json:"model"`
	Instructions    string    `json:"instructions,omitempty"`
	Tools           []any     `json:"tools,omitempty"`
	Store           bool      `json:"store"`
	Stream          bool      `json:"stream,omitempty"`
	Include         []string  `json:"include,omitempty"`
	PromptCacheKey  string    `json:"prompt_cache_key,omitempty"`
	Temperature     *float64  `json:"temperature,omitempty"`
	MaxOutputTokens int       `json:"max_output_tokens,omitempty"`
	Reasoning       reasoning `json:"reasoning,omitzero"`
}

// reasoning asks for no summary, because OpenAI refuses that to an organization that it has not verified.
type reasoning struct {
	Effort string `json:"effort"`
}

type tool struct {
	Type        string `json:"type"`
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	Parameters  any    `json:"parameters"`
	Strict      bool   `json:"strict"` // Unless it is false, every optional argument becomes required.
}

// namespace is a group of tools.
type namespace struct {
	Type        string `json:"type"`
	Name        string `json:"name"`
	Description string `json:"description"`
	Tools       []any  `json:"tools"`
}

// namespaceFor returns the name of the group that the tools must be in, or "" if they need none.
func namespaceFor(options wire.Options) string {
	if options.Vendor == planVendor {
		return "worker"
	}
	return ""
}

type inputItem struct {
	Type  string `json:"type"`
	Role  string `json:"role,omitempty"`
	Phase string `json:"phase,omitempty"`
	// Content is an assistant's string, or a user's []inputPart.
	Content   any     `json:"content,omitempty"`
	CallID    string  `json:"call_id,omitempty"`
	Name      string  `json:"name,omitempty"`
	Namespace string  `json:"namespace,omitempty"`
	Arguments string  `json:"arguments,omitempty"`
	Output    *string `json:"output,omitempty"`
}

type inputPart struct {
	Type     string  `json:"type"`
	Text     *string `json:"text,omitempty"`
	ImageURL string  `json:"image_url,omitempty"`
	Detail   string  `json:"detail,omitempty"`
}

func newRequest(call *wire.Call, options wire.Options) request {
	r := request{
		Model:           call.Model,
		Instructions:    call.System,
		Stream:          !options.Quirks.Has(fault.NoStream),
		Temperature:     call.OptionalTemperature(),
		MaxOutputTokens: call.MaxTokens,
		Reasoning:       reasoning{Effort: call.Effort},
	}
	if !options.Quirks.Has(fault.NoEncryption) { // With nothing stored, this is the only way to keep reasoning between steps.
		r.Include = []string{"reasoning.encrypted_content"}
	}
	if options.Vendor == "openai" || options.Vendor == "azure" || options.Vendor == planVendor {
		r.PromptCacheKey = call.CacheKey()
	}
	for _, offered := range call.Tools {
		f := offered.Function
		r.Tools = append(r.Tools, tool{Type: "function", Name: f.Name, Description: f.Description, Parameters: f.Parameters})
	}
	if name := namespaceFor(options); name != "" && len(r.Tools) > 0 {
		r.Tools = []any{namespace{Type: "namespace", Name: name, Description: "The tools for this task.", Tools: r.Tools}}
	}
	if options.Vendor == planVendor {
		r.Stream = true
		r.Temperature = nil
		r.MaxOutputTokens = 0
	}
	return r
}

func inputItems(exchange wire.Exchange, namespace string) []any {
	if exchange.User != nil {
		return []any{userItem(exchange.User)}
	}
	items := assistantItems(exchange, namespace)
	for _, result := range exchange.Results {
		items = append(items, inputItem{Type: "function_call_output", CallID: result.ToolCallID, Output: &result.Content})
	}
	return items
}

func userItem(parts []llms.ContentPart) inputItem {
	var content []inputPart
	for _, part := range parts {
		switch part := part.(type) {
		case llms.TextContent:
			content = append(content, inputPart{Type: "input_text", Text: &part.Text})
		case llms.BinaryContent:
			content = append(content, inputPart{Type: "input_image", ImageURL: part.String(), Detail: "auto"})
		}
	}
	return inputItem{Type: "message", Role: "user", Content: content}
}

// assistantItems returns the stored items of a reply, or else items without reasoning and without the ids that refer to it.
func assistantItems(exchange wire.Exchange, namespace string) (items []any) {
	var stored []json.RawMessage
	if json.Unmarshal(exchange.Native.JSON, &stored) == nil && exchange.Replay() {
		for _, item := range stored {
			items = append(items, item)
		}
		return items
	}
	if exchange.Text != "" || len(exchange.Calls) == 0 {
		items = append(items, inputItem{Type: "message", Role: "assistant", Phase: lastPhase(stored), Content: exchange.Text})
	}
	for _, call := range exchange.Calls {
		function := call.FunctionCall
		items = append(items, inputItem{
			Type: "function_call", CallID: call.ID, Name: function.Name, Namespace: namespace, Arguments: function.Arguments,
		})
	}
	return items
}

// lastPhase returns the phase of the last message among a reply's items. Models do worse if it is not sent back.
func lastPhase(stored []json.RawMessage) string {
	for _, raw := range slices.Backward(stored) {
		var item outputItem
		if json.Unmarshal(raw, &item) == nil && item.Type == "message" {
			return item.Phase
		}
	}
	return ""
}
