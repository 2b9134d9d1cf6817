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
	openers := []string{"```json", "```tool_code", "```tool_call", "```python", "```xml", "```", "<tool_call>", "<function_calls>", "[TOOL_CALLS]", "<|python_tag|>"}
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

func isMarkupCall(body, name string) bool {
	forms := [][2]string{
		{"<function=" + name + ">", "</function>"},
		{`<invoke name="` + name + `"`, "</invoke>"},
		{name + "[ARGS]", "}"},
		{name + "{", "}"},
	}
	if arguments, ok := strings.CutPrefix(body, name+"("); ok { // prose may start that way too, but names no argument
		first, _, assigned := strings.Cut(arguments, "=")
		return strings.HasSuffix(body, ")") && (assigned && !strings.ContainsAny(first, "()") || strings.IndexAny(arguments, `{"'`) == 0)
	}
	return slices.ContainsFunc(forms, func(form [2]string) bool {
		return strings.HasPrefix(body, form[0]) && strings.HasSuffix(body, form[1])
	})
}

type writtenCall struct {
	Name       string          `json:"name"`
	Tool       string          `json:"tool"`
	Arguments  json.RawMessage `json:"arguments"`
	Parameters json.RawMessage `json:"parameters"`
	Input      json.RawMessage `json:"input"`
	Function   *writtenCall    `json:"function"`
}

// isJSONCall looks at the first call, of one or several.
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
