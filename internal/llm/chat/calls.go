package chat

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
)

// fragment is an element of a delta's tool_calls. Any of its fields may be empty.
type fragment struct {
	index, id, name, arguments string
	extras                     members // such as Gemini's extra_content, which holds a signature
}

// readFragment takes a part of a document that has been decoded. It reports false for one of the wrong shape.
func readFragment(element gjson.Result) (piece fragment, ok bool) {
	function := element.Get("function")
	piece.extras = members{}
	for name, value := range element.ForEach {
		switch {
		case name.Str == "index":
			piece.index = spelling([]byte(value.Raw))
		case name.Str == "id":
			piece.id = spelling([]byte(value.Raw))
		case name.Str != "type" && name.Str != "function" && value.Type != gjson.Null:
			piece.extras[name.Str] = []byte(value.Raw)
		}
	}
	piece.name = function.Get("name").Str
	piece.arguments = spelling([]byte(function.Get("arguments").Raw))
	return piece, isObjectOrNull(element) && isObjectOrNull(function)
}

// spelling returns a string's value, or the JSON of anything else. Some servers send a call's arguments as an object.
func spelling(value json.RawMessage) string {
	if isNull(value) || value[0] == '"' {
		return stringIn(value)
	}
	return string(value)
}

// partialCall is a tool call as far as it has arrived.
type partialCall struct {
	index, id, name string
	arguments       strings.Builder
	extras          members
}

// calls joins fragments. OpenAI gives each call an index, and its id and name once. Other servers give no index or always
// the same, give no id or always the same, or repeat the id and name in every fragment.
type calls []*partialCall

// add takes the next fragment. If whole, that is a call by itself.
func (c *calls) add(piece fragment, whole bool) {
	call := c.closestTo(piece)
	if whole || call == nil || call.endsBefore(piece) {
		call = &partialCall{index: piece.index, extras: members{}}
		*c = append(*c, call)
	}
	call.add(piece)
}

// closestTo returns the latest call with a fragment's index, if it has one, and prefers a call with its id.
func (c calls) closestTo(piece fragment) (closest *partialCall) {
	for _, call := range slices.Backward(c) {
		if piece.index != "" && piece.index != call.index {
			continue
		}
		if piece.id == "" || piece.id == call.id {
			return call
		}
		closest = cmp.Or(closest, call)
	}
	return closest
}

// endsBefore reports whether a fragment with this call's index starts a new call.
func (c *partialCall) endsBefore(piece fragment) bool {
	switch {
	case piece.id != "" && c.id != "" && piece.id != c.id:
		return piece.name != "" || c.isComplete()
	case piece.name == "" || c.isRepeatedBy(piece):
		return false
	}
	return (piece.name != c.name || strings.HasPrefix(piece.arguments, "{")) && c.isComplete()
}

// isRepeatedBy reports whether a fragment is the whole call once more, which must not run twice.
func (c *partialCall) isRepeatedBy(piece fragment) bool {
	return piece.id != "" && piece.id == c.id && piece.name == c.name && piece.arguments == c.arguments.String() && c.isComplete()
}

func (c *partialCall) add(piece fragment) {
	maps.Copy(c.extras, piece.extras)
	if c.isRepeatedBy(piece) {
		return
	}
	c.id = cmp.Or(c.id, piece.id)
	if c.name == "" || (piece.name != c.name && c.arguments.Len() == 0) {
		c.name += piece.name
	}
	if c.arguments.String() == "{}" && strings.HasPrefix(piece.arguments, "{") {
		c.arguments.Reset() // A gateway has passed on the empty input with which Claude opens a call.
	}
	c.arguments.WriteString(piece.arguments)
}

// isBlank reports whether the call is only the padding that some servers put in every delta.
func (c *partialCall) isBlank() bool { return c.name == "" && c.arguments.Len() == 0 }

func (c *partialCall) isComplete() bool {
	arguments := strings.TrimSpace(c.arguments.String())
	return strings.HasSuffix(arguments, "}") && json.Valid([]byte(arguments))
}

// broken reports whether the arguments of any call are less than a whole JSON object.
func (c calls) broken() bool {
	return slices.ContainsFunc(c, func(call *partialCall) bool { return !call.isComplete() })
}

func (c calls) haveExtras() bool {
	return slices.ContainsFunc(c, func(call *partialCall) bool { return len(call.extras) > 0 })
}

// native returns the call as it is sent back.
func (c *partialCall) native() map[string]any {
	function := llms.FunctionCall{Name: c.name, Arguments: wire.ObjectOrEmpty(c.arguments.String())}
	call := map[string]any{"id": c.id, "type": "function", "function": function}
	for name, value := range c.extras {
		call[name] = value
	}
	return call
}
