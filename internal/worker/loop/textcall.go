package loop

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

const (
	fence = "```"
	// maxMarkup is the most that a tag, or a tool's name with the markers around it, takes up.
	maxMarkup = 200
	// calledName captures the name of the tool in a call.
	calledName = `(?:functions\.|default_api\.|tools\.)?([\w-]+)`
)

var (
	// closer matches a closing tag or a special token.
	closer = text.Regexp(`^(?:</[^<>\s]+>|<[|｜][^<>\s]+>|<\w+\|>|<end_\w+>|\[/[A-Z_]+\])$`)
	// callCloser matches a closer that ends a call or one of its arguments.
	callCloser = text.Regexp(`(?i)function|invoke|tool|call|param|arg_value`)

	// taggedHead matches the start of a call that a callCloser ends. What lies between may be malformed, which is often why
	// the model's server did not take it for a call.
	taggedHead = text.Regexp(strings.Join([]string{
		// Qwen, Llama, Seed
		`<function=` + calledName + `>\s*[<{]`,
		// Claude, MiniMax, DeepSeek
		`<[^<>\s]*(?:invoke|function|tool|tool_call) name=["']?` + calledName + `["']?>\s*[<{]`,
		// GLM
		`<tool_call>\s*` + calledName + `\s*[<{]`,
		`<tool_call>\s*\{\s*["']name["']:\s*["']` + calledName, // Hermes
		// The name as an element
		`<(?:tool_name|tool_call>\s*<name|tool_use>\s*<name)>` + calledName + `</`,
		// Gemma
		`call>call:` + calledName + `\{`,
	}, "|"))

	// objectHead matches the end of what precedes a call's arguments, where those are a JSON object.
	objectHead = text.Regexp(`(?:` + strings.Join([]string{
		// Mistral
		`(?:\A|\n|\[TOOL_CALLS\]\s*)` + calledName + `(?:\[CALL_ID\]\w+)?(?:\[ARGS\])?`,
		calledName + `\[ARGS\]\s*`,
		// DeepSeek
		`sep[|｜]>` + calledName + `\s*(?:` + fence + `json\s*)?`,
		`begin[|｜]>` + calledName + `<[|｜]tool.sep[|｜]>\s*`,
		calledName + `:\d+\s*<\|tool_call_argument_begin\|>\s*`, // Kimi
		// gpt-oss
		`\bto=` + calledName + `(?:\s|<\|\w+\|>|commentary|analysis|json|code)*`,
		// ReAct
		`Action: *` + calledName + `\s+Action Input:\s*`,
	}, "|") + `)\z`)

	// functionHead matches the end of what precedes a call's arguments, where those are in parentheses.
	functionHead = text.Regexp(`(?:\A|[\s>\[,])` + calledName + `\z`)
	// literalArgument matches a list of arguments whose first is named and has a literal value, and captures that name.
	literalArgument = text.Regexp(`^\(\s*\{?\s*["']?([\w-]+)["']?\s*[=:]\s*(?:["'\d\[{]|[Tt]rue|[Ff]alse)`)
	// looseArguments matches a list of arguments that a call may have, but so may ordinary code.
	looseArguments = text.Regexp(`^\(\s*(?:["'{]|[a-z_]+\s*=)`)
	// callsStart matches the start of a code block that holds calls, and no program around them.
	callsStart = text.Regexp(`^\s*(?:\z|[<\[{]|[\w.-]+\()`)
)

// isCallAsText reports whether a reply ends in a call to one of the tools, written out. Models do that when their server
// does not understand their syntax for calls. The reply is read from its end, a fixed number of times.
func isCallAsText(reply string, tools []tool.Definition) bool {
	body, closesCall := trimClosers(reply)
	if closesCall {
		heads := taggedHead().FindAllStringSubmatch(reply, -1)
		if heads != nil && offered(tools, captured(heads[len(heads)-1])) != nil {
			return true
		}
	}
	before, group := cutLastGroup(body)
	switch {
	case group == "":
		return false
	case group[0] == '(' && strings.HasSuffix(before, "print"): // Gemma and Gemini print their calls.
		return endsInFunctionCall(strings.TrimSuffix(before, "print"), group[1:len(group)-1], tools)
	case group[0] == '(':
		return endsInFunctionCall("", body, tools)
	case group[0] == '[' && endsInFunctionCall(before, group[1:len(group)-1], tools):
		return true
	}
	var value any
	if json.Unmarshal([]byte(strings.ReplaceAll(group, "\n", " ")), &value) != nil { // Models leave line breaks in strings.
		return false
	}
	name := captured(objectHead().FindStringSubmatch(text.Tail(before, maxMarkup)))
	isArguments := group[0] == '{' && offered(tools, name) != nil
	return (isArguments || isJSONCall(value, tools)) && !placeAfter(before).isQuoted
}

// trimClosers removes the fences, tags and special tokens from the end of s, and reports whether one of them ends a call.
func trimClosers(s string) (body string, closesCall bool) {
	for {
		s = strings.TrimRight(s, " \t\r\n;")
		if rest, ok := strings.CutSuffix(s, fence); ok {
			s = strings.TrimRight(rest, "`")
			continue
		}
		last := text.Tail(s, maxMarkup)
		last = last[max(0, strings.LastIndexAny(last, "<[")):]
		if !closer().MatchString(last) {
			return s, closesCall
		}
		closesCall = closesCall || callCloser().MatchString(last)
		s = strings.TrimSuffix(s, last)
	}
}

// cutLastGroup cuts s before the bracket that its last character closes. The group is "" if there is no such bracket.
func cutLastGroup(s string) (before, group string) {
	depth := 0
	quote := "" // what opens the string that is being passed over
	for i := len(s) - 1; i >= 0; i-- {
		switch c := s[i]; {
		case quote != "":
			if strings.HasSuffix(s[:i+1], quote) {
				start := i + 1 - len(quote)
				if backslashes := start - len(strings.TrimRight(s[:start], `\`)); backslashes%2 == 0 {
					i, quote = start, ""
				}
			}
		case c == ')' || c == ']' || c == '}':
			depth++
		case depth == 0:
			return s, ""
		case c == '(' || c == '[' || c == '{':
			if depth--; depth == 0 {
				return s[:i], s[i:]
			}
		case c == '"' || c == '\'':
			quote = s[i : i+1]
			if triple := strings.Repeat(quote, 3); strings.HasSuffix(s[:i+1], triple) {
				i, quote = i-2, triple
			}
		}
	}
	return s, ""
}

// A place is where in a reply something that looks like a call stands.
type place struct {
	isQuoted   bool // in a block quotation or as part of a program, where it is no call
	standsFree bool // at the start of a line or after a marker, and not in a block of ordinary code after prose
}

// placeAfter returns the place that follows the start of a reply.
func placeAfter(before string) place {
	line := strings.TrimSpace(before[strings.LastIndexByte(before, '\n')+1:])
	p := place{
		isQuoted:   strings.HasPrefix(line, ">") || strings.HasSuffix(line, "="),
		standsFree: line == "" || strings.HasSuffix(line, ">"),
	}
	if strings.Count(before, fence)%2 == 1 {
		start := strings.LastIndex(before, fence)
		language, code, _ := strings.Cut(before[start+len(fence):], "\n")
		p.isQuoted = p.isQuoted || !callsStart().MatchString(code)
		p.standsFree = p.standsFree && (strings.HasPrefix(language, "tool") || strings.TrimSpace(before[:start]) == "")
	}
	return p
}

// endsInFunctionCall reports whether code, which follows before in a reply, ends in a call in the style of Python.
// Programs and permission rules look much the same, so it must name an argument of the tool, or else stand free.
func endsInFunctionCall(before, code string, tools []tool.Definition) bool {
	head, arguments := cutLastGroup(strings.TrimRight(code, " \t\r\n,"))
	called := offered(tools, captured(functionHead().FindStringSubmatch(text.Tail(head, maxMarkup))))
	if called == nil {
		return false
	}
	var schema struct {
		Properties map[string]json.RawMessage
		Required   []string
	}
	_ = json.Unmarshal(called.Schema, &schema) // A tool without a schema has no argument to name.
	_, namesArgument := schema.Properties[captured(literalArgument().FindStringSubmatch(arguments))]
	mayBeCall := looseArguments().MatchString(arguments) || (arguments == "()" && len(schema.Required) == 0)
	p := placeAfter(before + head[:strings.LastIndexAny(head, " \t\n>[,")+1])
	return !p.isQuoted && (namesArgument || (mayBeCall && p.standsFree))
}

// isJSONCall reports whether a value is a call, or a list of calls that ends in one. An object with a key that no call
// has is something else, such as a tool's definition or a record of its use.
func isJSONCall(value any, tools []tool.Definition) bool {
	if list, ok := value.([]any); ok {
		return len(list) > 0 && isJSONCall(list[len(list)-1], tools)
	}
	object, _ := value.(map[string]any)
	var namesTool, hasArguments, holdsCall bool
	for key, field := range object {
		switch key {
		case "name", "tool", "tool_name", "action", "recipient_name",
			"function", "function_call", "functionCall", "tool_call", "tool_calls", "tool_uses":
			name, _ := field.(string)
			namesTool = namesTool || offered(tools, strings.TrimPrefix(name, "functions.")) != nil
			holdsCall = holdsCall || isJSONCall(field, tools)
		case "arguments", "args", "parameters", "params", "input", "action_input":
			hasArguments = true
		case "type", "id", "call_id", "tool_call_id", "index", "thought":
		default:
			return false
		}
	}
	return holdsCall || (namesTool && hasArguments)
}

// captured returns what a match has captured, of an expression whose alternatives have one group each.
func captured(match []string) string {
	if match == nil {
		return ""
	}
	return strings.Join(match[1:], "")
}

// offered returns the tool with that name, or nil.
func offered(tools []tool.Definition, name string) *tool.Definition {
	if i := slices.IndexFunc(tools, func(t tool.Definition) bool { return t.Name == name }); i >= 0 {
		return &tools[i]
	}
	return nil
}
