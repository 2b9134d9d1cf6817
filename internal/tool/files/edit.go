package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"unicode/utf8"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/nofollow"
)

type editArgs struct {
	FilePath   string `json:"file_path"`
	OldString  string `json:"old_string"`
	NewString  string `json:"new_string"`
	ReplaceAll bool   `json:"replace_all,omitempty"`
}

func editTool() tool.Tool {
	const description = "Replace text in a file that you have Read. Copy old_string exactly, with its indentation and without " +
		"line numbers. It must occur once, unless replace_all is set."
	return tool.New("Edit", description, tool.Once, func(call tool.Call, in editArgs) (policy.Action, tool.Run, error) {
		in.OldString, in.NewString = strings.ReplaceAll(in.OldString, "\r\n", "\n"), strings.ReplaceAll(in.NewString, "\r\n", "\n")
		switch in.OldString {
		case "":
			return policy.Action{}, nil, errors.New(`argument "old_string" is empty; to create or fill a file, use Write`)
		case in.NewString:
			return policy.Action{}, nil, errors.New(`"old_string" and "new_string" are the same, so nothing would change`)
		}
		action, err := judge(call.Guard, policy.Write, "file_path", in.FilePath)
		return action, func(ctx context.Context) (tool.Result, error) { return edit(ctx, call, action.Target, in) }, err
	})
}

func edit(ctx context.Context, call tool.Call, path string, in editArgs) (tool.Result, error) {
	var lines []int
	result, err := update(ctx, call, path, func(old nofollow.Content) (data []byte, err error) {
		if old.Info == nil {
			return nil, fs.ErrNotExist
		}
		if old.Partial {
			return nil, errTooLarge
		}
		data, lines, err = replace(old.Data, in)
		return data, err
	})
	if err != nil {
		return result, failure("edit", in.FilePath, err)
	}
	result.Text = fmt.Sprintf("Edited %s: %s, from line %d.", in.FilePath, counted(len(lines), "replacement", "replacements"), lines[0])
	return result, nil
}

var errTooLarge = errors.New("it would pass Edit's limit of 16 MiB; use a command")

// replace returns the changed file, and the line of each change. Only the part in which the two strings differ is
// written anew, so the context around it keeps its own bytes and line ends.
func replace(data []byte, in editArgs) (changed []byte, lines []int, err error) {
	code := encodingOf(data)
	content, crlf := code.text(data)
	if err := checkMatch(content, in); err != nil {
		return nil, nil, err
	}
	lead, removed, added := difference(in.OldString, in.NewString)
	if code.order == nil && !utf8.Valid(data) && utf8.RuneCountInString(added) != len(added) {
		return nil, nil, errors.New("it is not UTF-8, so only ASCII can be put in: change a smaller part, or convert the file first")
	}
	changed, data = append(make([]byte, 0, len(data)+len(added)), data[:code.mark]...), data[code.mark:]
	for line, copied, from := 0, 0, 0; ; {
		found := strings.Index(content[from:], in.OldString)
		if found < 0 {
			return append(changed, data...), lines, nil
		}
		start := from + found + lead
		line += strings.Count(content[copied:start], "\n")
		lines = append(lines, line+1)
		kept := code.span(data, start-copied)
		changed = code.appendText(append(changed, data[:kept]...), added, len(crlf) > 0 && crlf[min(line, len(crlf)-1)])
		if len(changed) > nofollow.MaxWhole {
			return nil, nil, errTooLarge
		}
		data = data[kept+code.span(data[kept:], len(removed)):]
		line, copied, from = line+strings.Count(removed, "\n"), start+len(removed), from+found+len(in.OldString)
	}
}

func checkMatch(content string, in editArgs) error {
	first := strings.Index(content, in.OldString)
	if first < 0 {
		squeeze := func(s string) string { return strings.Join(strings.Fields(s), " ") }
		if strings.Contains(squeeze(content), squeeze(in.OldString)) {
			return errors.New("old_string was not found, but the file has it with other white space; copy its tabs, spaces and line breaks exactly")
		}
		return errors.New("old_string was not found; Read that part again and copy it exactly, without line numbers")
	}
	if last := strings.LastIndex(content, in.OldString); last != first && !in.ReplaceAll {
		return fmt.Errorf("old_string occurs %d times, first at line %d and last at line %d; add surrounding text to make it unique, or set replace_all",
			max(strings.Count(content, in.OldString), 2), strings.Count(content[:first], "\n")+1, strings.Count(content[:last], "\n")+1)
	}
	return nil
}

// difference strips the characters that both strings start and end with. lead is the length of that start.
func difference(before, after string) (lead int, removed, added string) {
	a, b := []rune(before), []rune(after)
	for len(a) > 0 && len(b) > 0 && a[0] == b[0] {
		lead, a, b = lead+utf8.RuneLen(a[0]), a[1:], b[1:]
	}
	for len(a) > 0 && len(b) > 0 && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return lead, string(a), string(b)
}
