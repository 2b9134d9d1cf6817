package llm

import (
	"slices"
	"unicode"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

// offeredName returns the name by which a model knows a tool. Rules, hooks and the transcript keep the tool's own.
func offeredName(name string, quirks fault.Quirks) string {
	const longest = 64
	if !quirks.Has(fault.LetterFirst) || name == "" || unicode.IsLetter(rune(name[0])) {
		return name
	}
	return "t" + text.Tail(name, longest-1)
}

func withOfferedNames(tools []tool.Definition, quirks fault.Quirks) []tool.Definition {
	tools = slices.Clone(tools)
	for i := range tools {
		tools[i].Name = offeredName(tools[i].Name, quirks)
	}
	return tools
}

// restoreNames gives each call the own name of its tool.
func restoreNames(calls []Call, tools []tool.Definition, quirks fault.Quirks) {
	for i, call := range calls {
		if at := slices.IndexFunc(tools, func(t tool.Definition) bool { return offeredName(t.Name, quirks) == call.Name }); at >= 0 {
			calls[i].Name = tools[at].Name
		}
	}
}
