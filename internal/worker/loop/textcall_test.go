package loop

import (
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

func TestOnlyAReplyThatIsNothingButAnOfferedCallCountsAsOne(t *testing.T) {
	const call = `{"name": "Read", "arguments": {"file_path": "a"}}`
	for _, test := range []struct {
		name, reply string
		want        bool
	}{
		{"bare JSON", call, true},
		{"fenced", "```json\n" + call + "\n```", true},
		{"in tool_call tags", "<tool_call>\n" + call + "\n</tool_call>", true},
		{"a list after a marker", "[TOOL_CALLS][" + call + "," + call + "]", true},
		{"under function", `{"type":"function","function":` + call + `}`, true},
		{"with parameters", `<|python_tag|>{"name":"Read","parameters":{}}`, true},
		{"function tags", "<function=Read>\n<parameter=file_path>a</parameter>\n</function>", true},
		{"invoke tags", `<function_calls><invoke name="Read"></invoke></function_calls>`, true},
		{"as in Python", `Read(file_path="a")`, true},
		{"an ARGS marker", `Read[ARGS]{"file_path":"a"}`, true},
		{"a name and an object", `Read{"file_path":"a"}`, true},
		{"after prose", "I would call " + call, false},
		{"before prose", call + " is the form that it expects.", false},
		{"another tool", `{"name": "Other", "arguments": {"tool": "Read"}}`, false},
		{"no arguments", `{"name": "Read", "calls": 3}`, false},
		{"prose about a function", "Read() returns the bytes (or nil)", false},
		{"only the name", "Read", false},
	} {
		t.Run(test.name, func(t *testing.T) {
			if got := isCallAsText(test.reply, []tool.Definition{{Name: "Read"}}); got != test.want {
				t.Errorf("%q gave %t", test.reply, got)
			}
		})
	}
}
