package llm

import (
	"context"
	"encoding/json"
	"math"
	"slices"

	"github.com/tidwall/gjson"
	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

// api names a wire format. It is stored, as the key of a Reply's Raw.
type api string

const (
	chatAPI      api = "chat"
	responsesAPI api = "responses"
	anthropicAPI api = "anthropic"
	geminiAPI    api = "gemini"
	goAPI        api = "go" // a model from Go code
)

// format writes the requests of one API and reads its replies. read is given valid JSON that holds no error.
type format struct {
	write func(context.Context, apiCall) (apiRequest, error)
	read  func(gjson.Result) (parsedReply, error)
}

func (a api) format() format {
	switch a {
	case responsesAPI:
		return format{writeResponses, readResponses}
	case anthropicAPI:
		return format{writeAnthropic, readAnthropic}
	case geminiAPI:
		return format{writeGemini, readGemini}
	default:
		return format{writeChat, readChat}
	}
}

// apiModel is the llms.Model of a provider that is reached over HTTP.
type apiModel struct {
	provider  *provider
	quirks    quirks
	maxOutput int // the catalogue's, or 0
}

var _ llms.Model = apiModel{}

// apiCall is one call of an apiModel, with langchaingo's options read into fields.
type apiCall struct {
	apiModel
	name        string
	messages    []llms.MessageContent
	tools       []tool.Definition
	temperature *float64
	effort      string
	maxTokens   int
}

// parsedReply is a provider's reply. It also travels whole in GenerationInfo, under parsedReplyKey, because
// langchaingo has no fields for tokens, raw, idPaths or cost.
type parsedReply struct {
	text    string
	calls   []llms.ToolCall
	reason  string // the provider's stop reason, for stopOf
	tokens  tokenCounts
	raw     string   // JSON that can be sent back unchanged, or "" if text and calls suffice
	idPaths []string // for each call, the path of its id in raw, or ""
	cost    *float64 // as the provider reports it
}

const parsedReplyKey = "mcp-subagents"

// Call implements llms.Model.
func (m apiModel) Call(ctx context.Context, text string, options ...llms.CallOption) (string, error) {
	return llms.GenerateFromSinglePrompt(ctx, m, text, options...)
}

// GenerateContent implements llms.Model.
func (m apiModel) GenerateContent(
	ctx context.Context, messages []llms.MessageContent, options ...llms.CallOption,
) (*llms.ContentResponse, error) {
	call, err := m.newCall(messages, options)
	if err != nil {
		return nil, err
	}
	format := m.provider.api.format()
	out, err := format.write(ctx, call)
	if err != nil {
		return nil, err
	}
	body, err := m.provider.send(ctx, out)
	if err != nil {
		return nil, err
	}
	reply, err := format.read(gjson.Parse(body))
	if err != nil {
		return nil, err
	}
	return &llms.ContentResponse{Choices: []*llms.ContentChoice{{
		Content: reply.text, ToolCalls: reply.calls, StopReason: reply.reason, GenerationInfo: map[string]any{parsedReplyKey: reply},
	}}}, nil
}

func (m apiModel) newCall(messages []llms.MessageContent, options []llms.CallOption) (apiCall, error) {
	settings := llms.CallOptions{Temperature: math.NaN()} // or an unset temperature would look like 0
	for _, option := range options {
		option(&settings)
	}
	call := apiCall{apiModel: m, name: settings.Model, messages: messages, maxTokens: settings.MaxTokens}
	if !math.IsNaN(settings.Temperature) {
		call.temperature = &settings.Temperature
	}
	if thinking := llms.GetThinkingConfig(&settings); thinking != nil {
		call.effort = string(thinking.Effort)
	}
	call.tools = make([]tool.Definition, len(settings.Tools))
	for i, offered := range settings.Tools {
		function := offered.Function
		schema, ok := function.Parameters.(json.RawMessage)
		if !ok {
			return apiCall{}, newError(Rejected, "the parameters of the tool %s are not a json.RawMessage", function.Name)
		}
		call.tools[i] = tool.Definition{Name: function.Name, Description: function.Description, Schema: schema}
	}
	return call, nil
}

func (a *parsedReply) addCall(id, name, arguments, idPath string) {
	a.idPaths = append(a.idPaths, idPath)
	a.calls = append(a.calls, toolCall(id, name, arguments))
}

func toolCall(id, name, arguments string) llms.ToolCall {
	return llms.ToolCall{ID: id, Type: "function", FunctionCall: &llms.FunctionCall{Name: name, Arguments: arguments}}
}

// wrongFormat returns the error for valid JSON in another shape, such as a gateway's status page.
func wrongFormat(body gjson.Result) error {
	return newError(Unreachable, "the reply is not in this API's format: %s", body.Raw)
}

func rawReplyIn(message llms.MessageContent) rawReply {
	if len(message.Parts) == 0 {
		return rawReply{}
	}
	found, _ := message.Parts[0].(rawReply)
	return found
}

// trimTrailingThinking drops the thinking blocks at the end of a reply, such as a truncated one. Providers reject them.
func trimTrailingThinking(blocks []string, types ...string) []string {
	for len(blocks) > 0 && slices.Contains(types, gjson.Get(blocks[len(blocks)-1], "type").Str) {
		blocks = blocks[:len(blocks)-1]
	}
	return blocks
}

func textOf(message llms.MessageContent) (text string) {
	for _, part := range message.Parts {
		if part, ok := part.(llms.TextContent); ok {
			text += part.Text
		}
	}
	return text
}

func hasFailed(message llms.MessageContent) bool {
	_, failed := message.Parts[len(message.Parts)-1].(failedCall)
	return failed
}

const cacheMark = `"cache_control":{"type":"ephemeral"}`

// cachePoints returns the messages that get a cache mark: the first, which workers of one template share, the last,
// and the last of the previous request, since Anthropic looks only 20 blocks back for what it has cached.
func (p apiCall) cachePoints() []int {
	points := []int{0, len(p.messages) - 1}
	for i, message := range slices.Backward(p.messages) {
		if message.Role == llms.ChatMessageTypeAI {
			return append(points, i-1)
		}
	}
	return points
}
