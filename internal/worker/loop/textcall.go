package loop

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

// isCallAsText reports whether a reply is nothing but a call to one of the tools, written out. Local models do that
// when their server does not understand their syntax for calls.
func isCallAsText(reply string, tools []tool.Definition) bool {
	body := unwrap(reply)
	return slices.ContainsFunc(tools, func(offered tool.Definition) bool {
		return strings.Contains(body, offered.Name) && (isMarkupCall(body, offered.Name) || isJSONCall(body, offered.Name))
	})
}

// unwrap removes the fences and markers that models put around a call.
func unwrap(s string) string {
	openers := []string{
		"```json", "```tool_code", "```tool_call", "```python", "```xml", "```",
		"<tool_call>", "<function_calls>", "[TOOL_CALLS]", "<|python_tag|>",
	}
	closers := []string{"```", "</tool_call>", "</function_calls>"}
	for before := ""; s != before; {
		before = s
		for _, opener := range openers {
			s = strings.TrimPrefix(strings.TrimSpace(s), opener)
		}
		for _, closer := range closers {
			s = strings.TrimSuffix(strings.TrimSpace(s), closer)
		}
	}
	return s
}

// isMarkupCall reports whether body calls the named tool in one of the syntaxes that are not JSON.
func isMarkupCall(body, name string) bool {
	if arguments, ok := strings.CutPrefix(body, name+"("); ok { // prose may start that way too, but names no argument
		first, _, assigned := strings.Cut(arguments, "=")
		named := assigned && !strings.ContainsAny(first, "()")
		return strings.HasSuffix(body, ")") && (named || strings.IndexAny(arguments, `{"'`) == 0)
	}
	between := func(prefix, suffix string) bool {
		return strings.HasPrefix(body, prefix) && strings.HasSuffix(body, suffix)
	}
	return between("<function="+name+">", "</function>") || between(`<invoke name="`+name+`"`, "</invoke>") ||
		between(name+"[ARGS]", "}") || between(name+"{", "}")
}

type writtenCall struct {
	Name       string          `json:"name"`
	Tool       string          `json:"tool"`
	Arguments  json.RawMessage `json:"arguments"`
	Parameters json.RawMessage `json:"parameters"`
	Input      json.RawMessage `json:"input"`
	Function   *writtenCall    `json:"function"`
}

// isJSONCall reports whether body is a JSON call of the named tool, or a list of calls that starts with one.
func isJSONCall(body, name string) bool {
	var call writtenCall
	if !strings.HasSuffix(body, "}") && !strings.HasSuffix(body, "]") {
		return false
	}
	if json.NewDecoder(strings.NewReader(strings.TrimPrefix(body, "["))).Decode(&call) != nil {
		return false
	}
	if call.Function != nil {
		call = *call.Function
	}
	return (call.Name == name || call.Tool == name) && (call.Arguments != nil || call.Parameters != nil || call.Input != nil)
}
