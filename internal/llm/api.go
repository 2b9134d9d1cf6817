package llm

import (
	"context"
	"math"
	"slices"

	"github.com/tidwall/gjson"
	"github.com/tmc/langchaingo/llms"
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

// format writes the requests of one API and reads its replies.
type format struct {
	write     func(context.Context, apiCall) (apiRequest, error)
	read      func(gjson.Result) (parsedReply, error) // it is given valid JSON that holds no error
	keyHeader string                                  // "" for a bearer token
}

func formats() map[api]format {
	return map[api]format{
		chatAPI:      {write: writeChat, read: readChat},
		responsesAPI: {write: writeResponses, read: readResponses},
		anthropicAPI: {write: writeAnthropic, read: readAnthropic, keyHeader: "X-Api-Key"},
		geminiAPI:    {write: writeGemini, read: readGemini, keyHeader: "X-Goog-Api-Key"},
	}
}

// apiModel is the llms.Model of a provider that is reached over HTTP.
type apiModel struct {
	provider  *provider
	quirks    quirks
	maxOutput int // the catalogue's, or 0
}

var _ llms.Model = apiModel{}

// apiCall is one call of an apiModel. The Parameters of each of its Tools are a json.RawMessage, from callOptions.
type apiCall struct {
	apiModel
	llms.CallOptions
	messages    []llms.MessageContent
	temperature *float64 // nil if it is not set
	effort      string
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
	format := formats()[m.provider.api]
	out, err := format.write(ctx, m.newCall(messages, options))
	if err != nil {
		return nil, err
	}
	body, err := m.provider.send(ctx, out)
	if err != nil {
		return nil, err
	}
	reply, err := format.read(body)
	if err != nil {
		return nil, err
	}
	choice := &llms.ContentChoice{Content: reply.text, ToolCalls: reply.calls, StopReason: reply.reason}
	choice.GenerationInfo = map[string]any{parsedReplyKey: reply}
	return &llms.ContentResponse{Choices: []*llms.ContentChoice{choice}}, nil
}

func (m apiModel) newCall(messages []llms.MessageContent, options []llms.CallOption) apiCall {
	call := apiCall{apiModel: m, messages: messages}
	call.Temperature = math.NaN() // or an unset temperature would look like 0
	for _, option := range options {
		option(&call.CallOptions)
	}
	if !math.IsNaN(call.Temperature) {
		call.temperature = &call.Temperature
	}
	if thinking := llms.GetThinkingConfig(&call.CallOptions); thinking != nil {
		call.effort = string(thinking.Effort)
	}
	return call
}

func (r *parsedReply) addCall(id, name, arguments, idPath string) {
	r.idPaths = append(r.idPaths, idPath)
	r.calls = append(r.calls, toolCall(id, name, arguments))
}

func toolCall(id, name, arguments string) llms.ToolCall {
	return llms.ToolCall{ID: id, Type: "function", FunctionCall: &llms.FunctionCall{Name: name, Arguments: arguments}}
}

// wrongFormat returns the error for valid JSON in another shape, such as a gateway's status page.
func wrongFormat(body gjson.Result) error {
	return newError(Unreachable, "the reply is not in this API's format: %s", body.Raw)
}

// rawReplyIn returns the stored reply of a message, or the zero value. Every message has at least one part.
func rawReplyIn(message llms.MessageContent) rawReply {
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

func hasFailed(message llms.MessageContent) bool {
	_, failed := message.Parts[len(message.Parts)-1].(failedCall)
	return failed
}

const cacheMark = `"cache_control":{"type":"ephemeral"}`

// cachePoints returns the messages that get a cache mark: the first, which workers of one template share, the last,
// and the last of the previous request, since Anthropic looks only 20 blocks back for what it has cached.
func (call apiCall) cachePoints() []int {
	points := []int{0, len(call.messages) - 1}
	for i, message := range slices.Backward(call.messages) {
		if message.Role == llms.ChatMessageTypeAI {
			return append(points, i-1)
		}
	}
	return points
}
