package llm

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tmc/langchaingo/llms"
)

// rawReply is the first part of an assistant message that has a Raw. The embedded type makes it an llms.ContentPart.
// Only apiModel is given one.
type rawReply struct {
	llms.TextContent
	raw gjson.Result
	// replay says to send raw in place of the other parts. It is false if the provider would reject the thinking in raw.
	replay bool
}

// failedCall follows the llms.ToolCallResponse of a tool that failed. Only apiModel is given one.
type failedCall struct{ llms.TextContent }

func callOptions(name string, request Request, active quirks) []llms.CallOption {
	var options []llms.CallOption
	if name != "" {
		options = append(options, llms.WithModel(name))
	}
	if len(request.Tools) > 0 {
		tools := make([]llms.Tool, len(request.Tools))
		for i, tool := range request.Tools {
			tools[i] = llms.Tool{Type: "function", Function: &llms.FunctionDefinition{
				Name: tool.Name, Description: tool.Description, Parameters: active.parameters(tool.Schema),
			}}
		}
		options = append(options, llms.WithTools(tools))
	}
	if request.Temperature != nil {
		options = append(options, llms.WithTemperature(*request.Temperature))
	}
	if request.MaxOutputTokens > 0 {
		options = append(options, llms.WithMaxTokens(request.MaxOutputTokens))
	}
	if effort := normalizeName(request.ReasoningEffort); effort != "" {
		options = append(options, llms.WithThinkingEffort(llms.ThinkingEffort(effort)))
	}
	return options
}

// conversation puts a request's messages in langchaingo's form. What a message becomes never depends on a later
// step, so that a request is the previous one plus new messages.
func (m *model) conversation(request Request, active quirks) []llms.MessageContent {
	w := conversationWriter{model: m, quirks: active, messages: make([]llms.MessageContent, 0, len(request.Messages)+1)}
	if request.System != "" {
		w.add(llms.ChatMessageTypeSystem, llms.TextPart(request.System))
	}
	for i := range request.Messages {
		switch message := &request.Messages[i]; message.Role {
		case ToolResult:
			w.addResult(message)
		case Assistant:
			w.flushImages()
			w.addAssistant(message)
		case User:
			w.flushImages()
			w.addUser(llms.TextPart(message.Text))
		}
	}
	w.flushImages()
	return w.messages
}

type conversationWriter struct {
	model      *model
	quirks     quirks
	messages   []llms.MessageContent
	otherModel bool               // another model wrote the last assistant message
	images     []llms.ContentPart // from tool results; few APIs take them there, so they follow as a user message
}

func (w *conversationWriter) add(role llms.ChatMessageType, parts ...llms.ContentPart) {
	w.messages = append(w.messages, llms.MessageContent{Role: role, Parts: parts})
}

func (w *conversationWriter) addUser(parts ...llms.ContentPart) {
	if n := len(w.messages); n > 0 && w.quirks.has(strictTurns) {
		if role := w.messages[n-1].Role; role == llms.ChatMessageTypeTool || role == llms.ChatMessageTypeHuman {
			w.add(llms.ChatMessageTypeAI, llms.TextPart("Noted."))
		}
	}
	w.add(llms.ChatMessageTypeHuman, parts...)
}

func (w *conversationWriter) addAssistant(message *Message) {
	w.otherModel = message.Model != w.model.id
	parts := make([]llms.ContentPart, 0, len(message.Calls)+2)
	if raw := gjson.GetBytes(message.Raw, string(w.model.provider.api)); raw.Exists() && !w.otherModel {
		replay := !message.HistoryChanged && !w.quirks.has(noThinking)
		if w.model.provider.custom == nil {
			parts = append(parts, rawReply{raw: raw, replay: replay})
		} else if replay {
			parts = append(parts, thinkingParts(raw)...)
		}
	}
	if strings.TrimSpace(message.Text) != "" || len(message.Calls) == 0 { // Anthropic refuses a blank text
		parts = append(parts, llms.TextPart(message.Text))
	}
	for _, call := range message.Calls {
		parts = append(parts, toolCall(w.callID(call.ID), call.Name, objectOrEmpty(call.Arguments)))
	}
	w.add(llms.ChatMessageTypeAI, parts...)
}

func (w *conversationWriter) addResult(message *Message) {
	content := message.Text
	if len(message.Images) > 0 && w.quirks.has(noImages) {
		content += "\n[The image is left out: this model cannot take it.]"
	} else if len(message.Images) > 0 {
		w.images = append(w.images, llms.TextPart("From the "+message.ToolName+" call "+w.callID(message.CallID)+":"))
		for _, image := range message.Images {
			w.images = append(w.images, llms.BinaryPart(image.MediaType, image.Data))
		}
	}
	result := llms.ToolCallResponse{ToolCallID: w.callID(message.CallID), Name: message.ToolName, Content: content}
	parts := []llms.ContentPart{result}
	if message.Failed && w.model.provider.custom == nil {
		parts = append(parts, failedCall{})
	}
	w.add(llms.ChatMessageTypeTool, parts...)
}

func (w *conversationWriter) flushImages() {
	if len(w.images) > 0 {
		w.addUser(w.images...)
		w.images = nil
	}
}

// callID returns an id that this model accepts. Another model's may be too long for OpenAI, or invalid for Anthropic.
func (w *conversationWriter) callID(id string) string {
	const longest = 40
	if !w.otherModel || (len(id) <= longest && !w.quirks.has(strictTurns) && !strings.ContainsFunc(id, notInID)) {
		return id
	}
	sum := sha256.Sum256([]byte(id))
	return hex.EncodeToString(sum[:])[:portableIDLength]
}

func notInID(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '_' && r != '-'
}
