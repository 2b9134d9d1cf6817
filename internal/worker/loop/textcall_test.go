package loop

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

const jsonCall = `{"name": "Read", "arguments": {"file_path": "a}\"\\"}}`

var writtenTools = []tool.Definition{
	{Name: "Read", Schema: json.RawMessage(`{"properties":{"file_path":{}},"required":["file_path"]}`)},
	{Name: "Bash", Schema: json.RawMessage(`{"properties":{"command":{}},"required":["command"]}`)},
	{Name: "TaskList"},
}

func fenced(language, code string) string { return fence + language + "\n" + code + "\n" + fence }

var writtenCalls = map[string]string{
	"bare JSON":              jsonCall,
	"fenced JSON":            fenced("json", jsonCall),
	"JSON lines":             fenced("", jsonCall+"\n"+jsonCall),
	"under function":         `{"type":"function","function":` + jsonCall + `}`,
	"under tool_calls":       `{"tool_calls":[{"id":"1","function":{"name":"Read","arguments":"{}"}}]}`,
	"a line break in JSON":   "{\"tool\":\"Bash\",\"input\":{\"command\":\"a\nb\"}}",
	"Hermes":                 "<tool_call>\n" + jsonCall + "\n</tool_call><|im_end|>",
	"Hermes, unclosed":       "<tool_call>\n" + jsonCall,
	"Hermes, malformed":      `<tool_call>{"name": "Read", "arguments": {"file_path": "a"b"}</tool_call>`,
	"Qwen":                   "<function=Read>\n<parameter=file_path>\nit's (a\n</parameter>\n</function>\n</tool_call>",
	"Qwen, unclosed":         "<tool_call><function=Read><parameter=file_path>a</parameter>",
	"Claude":                 `<function_calls><invoke name="Read"></invoke></function_calls>`,
	"Claude, fenced":         fenced("xml", `<invoke name="Read"><parameter name="file_path">a</parameter></invoke>`),
	"a name as an element":   `<tool_use><name>Read</name><input>a</input></tool_use>`,
	"MiniMax":                "<minimax:tool_call>\n<invoke name=\"Read\">\n</invoke>\n</minimax:tool_call>",
	"GLM":                    "<tool_call>Read\n<arg_key>file_path</arg_key><arg_value>a</arg_value></tool_call>",
	"Mistral, a list":        "[TOOL_CALLS][" + jsonCall + "," + jsonCall + "]",
	"Mistral":                `[TOOL_CALLS]Read[ARGS]{"file_path":"a"}`,
	"Mistral, no markers":    `Read{"file_path":"a"}`,
	"Llama":                  `<|python_tag|>{"name":"Read","parameters":{}}<|eom_id|>`,
	"Llama, a tag":           `<function=Read>{"file_path":"a"}</function>`,
	"DeepSeek V3":            "<｜tool▁call▁begin｜>function<｜tool▁sep｜>Read\n" + fenced("json", "{}") + "<｜tool▁call▁end｜>",
	"DeepSeek V3.1":          "<｜tool▁call▁begin｜>Read<｜tool▁sep｜>{}<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
	"DeepSeek V4":            `<｜DSML｜tool_calls><｜DSML｜invoke name="Read"></｜DSML｜invoke></｜DSML｜tool_calls>`,
	"Kimi":                   "<|tool_call_begin|>functions.Read:0<|tool_call_argument_begin|>{}<|tool_call_end|>",
	"gpt-oss":                "<|channel|>commentary to=functions.Read <|constrain|>json<|message|>{}<|call|>",
	"gpt-oss, no tokens":     "assistantcommentary to=functions.Read json{}",
	"Gemma":                  `<|tool_call>call:Read{file_path:<|"|>a<|"|>}<tool_call|>`,
	"tool_code":              fenced("tool_code", `print(default_api.Read(file_path="a"))`),
	"tool_code, by position": fenced("tool_code", `Read("a")`),
	"ReAct":                  "Action: Read\nAction Input: {}",
	"Python":                 `Read(file_path="a")`,
	"Python, fenced":         fenced("python", `Bash(command='echo ")"')`),
	"Python, a list":         `[Bash(command="ls"), Read(file_path="a")]`,
	"Python, a long string":  "Bash(command=\"\"\"echo \"(\nb\"\"\")",
	"Python, a wrong name":   `Read(path="a")`,
	"Python, no arguments":   `TaskList()`,
	"an object as argument":  `functions.Read({"file_path": "a"})`,
}

func TestAReplyThatEndsInAnOfferedCallIsNoAnswer(t *testing.T) {
	for name, call := range writtenCalls {
		t.Run(name, func(t *testing.T) {
			for reply, want := range map[string]bool{
				call: true,
				"I'll look (it's short).\n\n" + call + "\n":     true,
				"It wrote:\n" + call + "\nThat is the fault.":   false,
				call + "\nFix:\n" + fenced("go", "func f() {}"): false,
				"It wrote `` " + call + " ``":                   false,
			} {
				if isCallAsText(reply, writtenTools) != want {
					t.Errorf("%q: want %t", reply, want)
				}
			}
			if isCallAsText(call, []tool.Definition{{Name: "Rea"}, {Name: "List"}}) {
				t.Error("it counts although its tool is not offered")
			}
		})
	}
}

func TestACallMayFollowProseOnItsLine(t *testing.T) {
	for _, name := range []string{"bare JSON", "Hermes", "Qwen", "Mistral", "Python"} {
		if !isCallAsText("Let me look. "+writtenCalls[name], writtenTools) {
			t.Error(name)
		}
	}
}

func TestWhatMerelyLooksLikeACallIsAnAnswer(t *testing.T) {
	for name, reply := range map[string]string{
		"only the name":          "Read",
		"prose about a function": "Read() returns the bytes (or nil)",
		"a function's name":      "The slow one is:\nRead()",
		"a variable":             "Use:\nRead(buf)",
		"a method":               `It calls file.Read(file_path="a")`,
		"a sentence":             `It fails in Read("a")`,
		"a permission rule":      "Allow this:\nBash(git status:*)",
		"a rule with a variable": "Bash(CI=1 make)",
		"a list of rules":        fenced("json", `["Read(a)", "Bash(ls)"]`),
		"code":                   "Write:\n" + fenced("go", `Read("a")`),
		"a program":              "Write:\n" + fenced("python", "from files import Read\nRead(file_path=\"a\")"),
		"a struct":               "Write:\n" + fenced("go", "Read{Path: a}"),
		"an assignment":          "call = " + jsonCall,
		"a quotation":            "The log has:\n> " + jsonCall,
		"a result":               `{"name": "Read", "calls": 3}`,
		"a record of a call":     `{"tool": "Bash", "input": "ls", "exit_code": 0}`,
		"a result with calls":    `{"failed": [` + jsonCall + `]}`,
		"a definition":           `{"name": "Read", "description": "Reads.", "parameters": {}}`,
		"another tool":           `{"name": "Other", "arguments": {"tool": "Read"}}`,
		"prose about tags":       "It opens with <function=Read> and ends with </function>",
		"a link":                 "See [Read](docs/read.md)",
	} {
		t.Run(name, func(t *testing.T) {
			if isCallAsText(reply, writtenTools) {
				t.Errorf("%q counts as a call", reply)
			}
		})
	}
}

func FuzzOnlyTheEndOfAReplyMakesItACall(f *testing.F) {
	for _, call := range writtenCalls {
		f.Add(call)
	}
	f.Fuzz(func(t *testing.T, reply string) {
		if isCallAsText(reply, writtenTools[:1]) && !strings.Contains(reply, "Read") && !strings.Contains(reply, `\u`) {
			t.Error("it counts without the tool's name")
		}
		if isCallAsText(reply+"\nThat is all.", writtenTools) {
			t.Error("it counts before prose")
		}
		if !isCallAsText(reply+"\nI will look:\n"+writtenCalls["Qwen"], writtenTools) {
			t.Error("it hides a call that follows prose")
		}
	})
}

func BenchmarkCallAsText(b *testing.B) {
	for _, part := range []string{"Plain prose. ", "</tool_call>", "<function=Read>", `\"}`, "Read()", fence} {
		reply := strings.Repeat(part, 1<<18/len(part))
		b.Run(part, func(b *testing.B) {
			b.SetBytes(int64(len(reply)))
			for b.Loop() {
				isCallAsText(reply, writtenTools)
			}
		})
	}
}
