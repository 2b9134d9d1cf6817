package chat

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// native gathers what a message has besides its text and calls. Mostly that is reasoning, which goes by many names and
// which a model needs back as it wrote it.
type native struct {
	content blocks
	listed  bool // some of the content came as a list, as Mistral's thinking does
	extras  map[string]*extra
}

// extra is a member of the message that OpenAI's API does not have. One of its fields is in use.
type extra struct {
	pieces strings.Builder
	list   blocks
	latest json.RawMessage
}

func (n *native) isEmpty() bool { return !n.listed && len(n.extras) == 0 }

// addContent takes a delta's content.
func (n *native) addContent(content json.RawMessage) (added writing, err error) {
	if !isArray(content) {
		added.text = stringIn(content)
		n.content.addText(added.text)
		return added, nil
	}
	n.listed = true
	return n.content.add(content)
}

// addExtras takes the extra members of a delta, and returns the thinking in them.
func (n *native) addExtras(delta members) (thinking string) {
	for name, value := range delta {
		if isNull(value) || isNoExtra(name) {
			continue
		}
		if n.extras == nil {
			n.extras = map[string]*extra{}
		}
		if n.extras[name] == nil {
			n.extras[name] = &extra{}
		}
		// OpenRouter and LiteLLM send the same thinking under two names.
		thinking = cmp.Or(n.extras[name].add(name, value), thinking)
	}
	return thinking
}

// isNoExtra reports whether a member is read elsewhere, or is one that a server sends but does not take back.
func isNoExtra(name string) bool {
	switch name {
	case "role", "content", "tool_calls", "function_call", "refusal", "annotations", "audio", "prefix", "name",
		"index", "channel", "token_id", "tool_call_id", "metadata":
		return true
	}
	return false
}

// add joins the pieces of reasoning, and keeps the latest value of anything else. It returns the thinking in the value.
func (e *extra) add(name string, value json.RawMessage) (thinking string) {
	if strings.HasPrefix(name, "reasoning") || strings.HasPrefix(name, "thinking") {
		if value[0] == '"' {
			piece := stringIn(value)
			e.pieces.WriteString(piece)
			if name == "reasoning" || name == "thinking" || strings.HasSuffix(name, "_content") || strings.HasSuffix(name, "_text") {
				return piece
			}
			return "" // a signature, say
		}
		if added, err := e.list.add(value); err == nil {
			return added.thinking
		}
	}
	e.latest = value
	return ""
}

func (e *extra) value() any {
	switch {
	case e.list != nil:
		return e.list.values()
	case e.latest != nil:
		return e.latest
	}
	return e.pieces.String()
}

// message returns the whole assistant message.
func (n *native) message(content string, made calls) (json.RawMessage, error) {
	assistant := map[string]any{"role": "assistant", "content": content}
	if len(n.content) > 0 && n.listed {
		assistant["content"] = n.content.values()
	}
	for name, member := range n.extras {
		assistant[name] = member.value()
	}
	var list []map[string]any
	for _, call := range made {
		list = append(list, call.native())
	}
	if list != nil {
		assistant["tool_calls"] = list
	}
	return text.JSON(assistant)
}
