package chat

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
)

// fragment is an element of a delta's tool_calls. Any of its fields may be empty.
type fragment struct {
	index, id, name, arguments string
	extras                     members // such as Gemini's extra_content, which holds a signature
}

func readFragment(fields members) (fragment, error) {
	var function struct{ Name, Arguments json.RawMessage }
	if !isNull(fields["function"]) {
		if err := json.Unmarshal(fields["function"], &function); err != nil {
			return fragment{}, err
		}
	}
	piece := fragment{
		index: spelling(fields["index"]), id: spelling(fields["id"]), name: stringIn(function.Name),
		arguments: spelling(function.Arguments), extras: fields,
	}
	maps.DeleteFunc(piece.extras, func(name string, value json.RawMessage) bool {
		return name == "index" || name == "id" || name == "type" || name == "function" || isNull(value)
	})
	return piece, nil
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
	call := c.continuedBy(piece)
	if whole || call == nil {
		call = &partialCall{index: piece.index, extras: members{}}
		*c = append(*c, call)
	}
	call.id = cmp.Or(call.id, piece.id)
	if piece.name != call.name && call.arguments.Len() == 0 {
		call.name += piece.name
	}
	call.name = cmp.Or(call.name, piece.name)
	call.arguments.WriteString(piece.arguments)
	maps.Copy(call.extras, piece.extras)
}

// continuedBy returns the call that a fragment belongs to, or nil if it starts one.
func (c calls) continuedBy(piece fragment) *partialCall {
	var latest *partialCall
	for _, call := range slices.Backward(c) {
		if piece.index != "" && piece.index != call.index {
			continue
		}
		if piece.id == "" || piece.id == call.id {
			latest = call
			break
		}
		latest = cmp.Or(latest, call)
	}
	if latest == nil || piece.name == "" {
		return latest
	}
	otherID := piece.id != "" && latest.id != "" && piece.id != latest.id
	startsAnew := piece.name != latest.name || strings.HasPrefix(piece.arguments, "{")
	if otherID || (startsAnew && latest.isComplete()) {
		return nil
	}
	return latest
}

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
