package llm

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
)

// conversation puts a request's messages in langchaingo's form, for one model. What a message becomes never depends on a
// later step, so that a request is the previous one plus new messages, and only those need converting.
type conversation struct {
	model  string
	api    api
	quirks fault.Quirks

	system   string
	source   []Message // the last request's own, and no copy
	starts   []int     // for each of source, the length of messages before it
	messages []llms.MessageContent

	otherModel bool               // another model wrote the last assistant message
	images     []llms.ContentPart // from tool results; few APIs take them there, so they follow as a user message
}

// convert returns the messages of a request. They are valid until the next call.
func (c *conversation) convert(request Request) []llms.MessageContent {
	kept := c.unchanged(request)
	switch {
	case kept == 0:
		c.system = request.System
		c.messages = nil
		if request.System != "" {
			c.add(llms.ChatMessageTypeSystem, llms.TextPart(request.System))
		}
	case kept < len(c.source):
		c.messages = slices.Clip(c.messages[:c.starts[kept]])
	}
	c.source = request.Messages
	c.starts = c.starts[:kept]
	for i := kept; i < len(c.source); i++ {
		message := &c.source[i]
		if message.Role != ToolResult {
			c.flushImages()
		}
		c.starts = append(c.starts, len(c.messages))
		switch message.Role {
		case ToolResult:
			c.addResult(message)
		case Assistant:
			c.addAssistant(message)
		case User:
			c.addUser(llms.TextPart(message.Text))
		}
	}
	c.flushImages()
	return slices.Clip(c.messages)
}

// unchanged returns how many of a request's first messages the last one had too. It never parts a reply from its results.
func (c *conversation) unchanged(request Request) (count int) {
	if request.System != c.system {
		return 0
	}
	for count < min(len(request.Messages), len(c.source)) && request.Messages[count].equal(&c.source[count]) {
		count++
	}
	isResultAt := func(messages []Message) bool { return count < len(messages) && messages[count].Role == ToolResult }
	for count > 0 && (isResultAt(request.Messages) || isResultAt(c.source)) {
		count--
	}
	return count
}

// equal reports whether two messages convert alike. It is quick for copies of one message, which share their strings.
func (m *Message) equal(other *Message) bool {
	sameImage := func(a, b Image) bool { return a.MediaType == b.MediaType && bytes.Equal(a.Data, b.Data) }
	return m.Role == other.Role && m.Text == other.Text && m.Model == other.Model && m.HistoryChanged == other.HistoryChanged &&
		m.CallID == other.CallID && m.ToolName == other.ToolName && m.Failed == other.Failed && bytes.Equal(m.Raw, other.Raw) &&
		slices.Equal(m.Calls, other.Calls) && slices.EqualFunc(m.Images, other.Images, sameImage)
}

func (c *conversation) add(role llms.ChatMessageType, parts ...llms.ContentPart) {
	c.messages = append(c.messages, llms.MessageContent{Role: role, Parts: parts})
}

func (c *conversation) addUser(parts ...llms.ContentPart) {
	if n := len(c.messages); n > 0 && c.quirks.Has(fault.StrictTurns) {
		if role := c.messages[n-1].Role; role == llms.ChatMessageTypeTool || role == llms.ChatMessageTypeHuman {
			c.add(llms.ChatMessageTypeAI, llms.TextPart("Noted."))
		}
	}
	c.add(llms.ChatMessageTypeHuman, parts...)
}

func (c *conversation) addAssistant(message *Message) {
	c.otherModel = message.Model != c.model
	parts := c.nativeParts(message)
	if strings.TrimSpace(message.Text) != "" || len(message.Calls) == 0 { // Anthropic refuses a blank text
		parts = append(parts, llms.TextPart(message.Text))
	}
	for _, call := range message.Calls {
		parts = append(parts, wire.ToolCall(c.callID(call.ID), offeredName(call.Name, c.quirks), wire.ObjectOrEmpty(call.Arguments)))
	}
	c.add(llms.ChatMessageTypeAI, parts...)
}

// nativeParts returns the parts that carry what this model needs back of a reply that it wrote.
func (c *conversation) nativeParts(message *Message) []llms.ContentPart {
	var byAPI map[api]json.RawMessage
	if c.otherModel || len(message.Raw) == 0 || json.Unmarshal(message.Raw, &byAPI) != nil || byAPI[c.api] == nil {
		return nil
	}
	stale := message.HistoryChanged || c.quirks.Has(fault.NoThinking)
	switch {
	case c.api != standardAPI:
		return []llms.ContentPart{wire.Native{JSON: byAPI[c.api], Stale: stale}}
	case stale:
		return nil
	}
	return thinkingParts(byAPI[c.api])
}

func (c *conversation) addResult(message *Message) {
	content := message.Text
	if len(message.Images) > 0 && c.quirks.Has(fault.NoImages) {
		content += "\n[The image is left out: this model cannot take it.]"
	} else if len(message.Images) > 0 {
		c.images = append(c.images, llms.TextPart("From the "+message.ToolName+" call "+c.callID(message.CallID)+":"))
		for _, image := range message.Images {
			c.images = append(c.images, llms.BinaryPart(image.MediaType, image.Data))
		}
	}
	name := offeredName(message.ToolName, c.quirks)
	parts := []llms.ContentPart{llms.ToolCallResponse{ToolCallID: c.callID(message.CallID), Name: name, Content: content}}
	if message.Failed && c.api != standardAPI {
		parts = append(parts, wire.Failed{})
	}
	c.add(llms.ChatMessageTypeTool, parts...)
}

func (c *conversation) flushImages() {
	if len(c.images) > 0 {
		c.addUser(c.images...)
		c.images = nil
	}
}

// callID returns an id that this model accepts. Another model's may be too long for OpenAI, or invalid for Anthropic.
func (c *conversation) callID(id string) string {
	const longest = 40
	if !c.otherModel || (len(id) <= longest && !c.quirks.Has(fault.StrictTurns) && !strings.ContainsFunc(id, notInID)) {
		return id
	}
	sum := sha256.Sum256([]byte(id))
	return hex.EncodeToString(sum[:])[:wire.PortableIDLength]
}

func notInID(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '_' && r != '-'
}
