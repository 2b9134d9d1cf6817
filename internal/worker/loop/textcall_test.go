package loop

import (
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

func TestOnlyAReplyThatIsNothingButAnOfferedCallCountsAsOne(t *testing.T) {
	const call = `{"name": "Read", "arguments": {"file_path": "a"}}`
	for reply, want := range map[string]bool{
		call:                         true,
		"```json\n" + call + "\n```": true,
		"<tool_call>\n" + call + "\n</tool_call>":                          true,
		"[TOOL_CALLS][" + call + "," + call + "]":                          true,
		`{"type":"function","function":` + call + `}`:                      true,
		`<|python_tag|>{"name":"Read","parameters":{}}`:                    true,
		"<function=Read>\n<parameter=file_path>a</parameter>\n</function>": true,
		`Read(file_path="a")`:                                              true,
		`Read[ARGS]{"file_path":"a"}`:                                      true,
		"I would call " + call:                                             false,
		call + " is the form that it expects.":                             false,
		`{"name": "Other", "arguments": {"tool": "Read"}}`:                 false,
		`{"name": "Read", "calls": 3}`:                                     false,
		"Read() returns the bytes (or nil)":                                false,
		"Read":                                                             false,
	} {
		if got := isCallAsText(reply, []tool.Definition{{Name: "Read"}}); got != want {
			t.Errorf("%q gave %t", reply, got)
		}
	}
}
