package llm

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

// toolCache holds a conversation's tools in langchaingo's form.
type toolCache struct {
	source []tool.Definition
	tools  []llms.Tool
}

// convert returns the same slice for as long as the definitions are the same.
func (c *toolCache) convert(definitions []tool.Definition, spoken api, quirks fault.Quirks) []llms.Tool {
	same := func(a, b tool.Definition) bool {
		return a.Name == b.Name && a.Description == b.Description && bytes.Equal(a.Schema, b.Schema)
	}
	if slices.EqualFunc(definitions, c.source, same) {
		return c.tools
	}
	c.source = slices.Clone(definitions)
	c.tools = make([]llms.Tool, len(definitions))
	for i, definition := range definitions {
		c.tools[i] = llms.Tool{Type: "function", Function: &llms.FunctionDefinition{
			Name: offeredName(definition.Name, quirks), Description: definition.Description,
			Parameters: parameters(definition.Schema, spoken, quirks),
		}}
	}
	return c.tools
}

// offeredName returns the name by which a model knows a tool. Rules, hooks and the transcript keep the tool's own.
func offeredName(name string, quirks fault.Quirks) string {
	const longest = 64
	if !quirks.Has(fault.LetterFirst) || name == "" || unicode.IsLetter(rune(name[0])) {
		return name
	}
	return "t" + text.Tail(name, longest-1)
}

// restoreNames gives each call the own name of its tool.
func restoreNames(calls []Call, tools []tool.Definition, quirks fault.Quirks) {
	for i, call := range calls {
		if at := slices.IndexFunc(tools, func(t tool.Definition) bool { return offeredName(t.Name, quirks) == call.Name }); at >= 0 {
			calls[i].Name = tools[at].Name
		}
	}
}

// parameters returns a tool's schema in a form that the model takes. That is a map for langchaingo's adapters, some of
// which take nothing else. The built-in APIs get JSON, which keeps the order of the arguments.
func parameters(schema json.RawMessage, spoken api, quirks fault.Quirks) any {
	if len(schema) == 0 {
		schema = json.RawMessage(`{"type":"object"}`)
	}
	if !gjson.GetBytes(schema, "properties").Exists() { // OpenAI insists on it.
		schema, _ = sjson.SetRawBytes(schema, "properties", []byte("{}")) // The path is valid.
	}
	if spoken != standardAPI && !quirks.Has(fault.NoPatterns) {
		return schema
	}
	var decoded map[string]any
	_ = json.Unmarshal(schema, &decoded) // A tool's schema is an object.
	if quirks.Has(fault.NoPatterns) {
		dropUnanchoredPatterns(decoded)
	}
	return decoded
}

func dropUnanchoredPatterns(schema any) {
	switch schema := schema.(type) {
	case []any:
		for _, element := range schema {
			dropUnanchoredPatterns(element)
		}
	case map[string]any:
		if pattern, ok := schema["pattern"].(string); ok && (!strings.HasPrefix(pattern, "^") || !strings.HasSuffix(pattern, "$")) {
			delete(schema, "pattern")
		}
		for _, member := range schema {
			dropUnanchoredPatterns(member)
		}
	}
}
