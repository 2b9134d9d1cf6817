package files

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html/charset"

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

func (in editArgs) path() string { return in.FilePath }

func (in editArgs) apply(old nofollow.Content) ([]byte, error) {
	data, _, err := in.withLF().replaceIn(old)
	return data, err
}

func (in editArgs) texts() (removed, added string) { return in.OldString + "\n", in.NewString + "\n" }

// withLF returns the arguments with their lines ending as Read shows them.
func (in editArgs) withLF() editArgs {
	in.OldString = strings.ReplaceAll(in.OldString, "\r\n", "\n")
	in.NewString = strings.ReplaceAll(in.NewString, "\r\n", "\n")
	return in
}

func editTool() tool.Tool {
	const description = "Replace text in a file that you have Read. Copy old_string exactly, with its indentation and without " +
		"line numbers. It must occur once, unless replace_all is set."
	return withPreview[editArgs](tool.New("Edit", description, tool.Once, func(call tool.Call, in editArgs) (policy.Action, tool.Run, error) {
		in = in.withLF()
		switch in.OldString {
		case "":
			return policy.Action{}, nil, errors.New(`argument "old_string" is empty; to create or fill a file, use Write`)
		case in.NewString:
			return policy.Action{}, nil, errors.New(`"old_string" and "new_string" are the same, so nothing would change`)
		}
		action, err := pathAction(call.Guard, policy.Write, "file_path", in.FilePath)
		return action, explainErrors("edit", in.FilePath, func(ctx context.Context) (tool.Result, error) {
			return edit(ctx, call, action, in)
		}), err
	}))
}

var errTooLarge = errors.New("it would pass Edit's limit of 16 MiB; use a command")

func edit(ctx context.Context, call tool.Call, file policy.Action, in editArgs) (tool.Result, error) {
	var done replacements
	result, err := update(ctx, call, file, func(old nofollow.Content) (data []byte, err error) {
		data, done, err = in.replaceIn(old)
		return data, err
	})
	result.Text = fmt.Sprintf("Edited %s: %s, from line %d.", in.FilePath, plural(done.count, "replacement"), done.firstLine)
	return result, err
}

type replacements struct{ count, firstLine int }

// replaceIn returns a file's content after the edit.
func (in editArgs) replaceIn(old nofollow.Content) ([]byte, replacements, error) {
	if old.Info == nil {
		return nil, replacements{}, fs.ErrNotExist
	}
	if old.Partial {
		return nil, replacements{}, errTooLarge
	}
	data, done, err := replaceEncoded(old.Data, in)
	if len(data) > nofollow.MaxWhole {
		return nil, done, errTooLarge
	}
	return data, done, err
}

// replaceEncoded is replace for a file that may be UTF-16. It refuses one whose bytes would not survive being converted.
func replaceEncoded(data []byte, in editArgs) ([]byte, replacements, error) {
	// UTF-32 would pass for UTF-16 or for UTF-8, and the new text would be written in the wrong width.
	if bytes.HasPrefix(data, []byte("\xff\xfe\x00\x00")) || bytes.HasPrefix(data, []byte("\x00\x00\xfe\xff")) {
		return nil, replacements{}, errors.New("it is marked as UTF-32; convert the file first")
	}
	code, name, _ := charset.DetermineEncoding(data, "text/plain; charset=utf-8") // only a byte-order mark overrides this
	if name == "utf-8" {
		return replace(data, in)
	}
	decoded, _ := code.NewDecoder().Bytes(data) // what is invalid becomes U+FFFD
	if encoded, _ := code.NewEncoder().Bytes(decoded); !bytes.Equal(encoded, data) {
		return nil, replacements{}, errors.New("it is marked as UTF-16 but is not valid UTF-16; repair or convert the file first")
	}
	changed, done, err := replace(decoded, in)
	if err == nil {
		changed, err = code.NewEncoder().Bytes(changed)
	}
	return changed, done, err
}

// replace finds old_string in data as Read shows it, and returns the changed data. Only the part in which the two strings
// differ is written anew, with the line ending of its place, so the context around it keeps its own bytes.
func replace(data []byte, in editArgs) (changed []byte, done replacements, err error) {
	rest := bytes.TrimPrefix(data, []byte("\uFEFF"))
	content := strings.ReplaceAll(string(toValidUTF8(rest)), "\r\n", "\n")
	if err := checkMatch(content, in); err != nil {
		return nil, done, err
	}
	prefix, removed, added := difference(in.OldString, in.NewString)
	isUTF8 := utf8.Valid(data)
	if !isUTF8 && utf8.RuneCountInString(added) != len(added) {
		return nil, done, errors.New("it is not UTF-8, so only ASCII can be put in: change a smaller part, or convert the file first")
	}
	done = replacements{strings.Count(content, in.OldString), lineAt(content, strings.Index(content, in.OldString)+len(prefix))}
	if done.count*len(added) > 2*nofollow.MaxWhole { // too large in any encoding, so spare the memory
		return nil, done, errTooLarge
	}
	endings := lineEndings{data: rest}
	take := func(shown string) (raw []byte) { // consumes the bytes that Read shows as this text
		n := rawLength(rest, len(shown))
		raw, rest = rest[:n], rest[n:]
		return raw
	}
	changed = append(make([]byte, 0, len(data)+done.count*len(added)), data[:len(data)-len(rest)]...)
	for range done.count {
		var between string
		between, content, _ = strings.Cut(content, in.OldString)
		changed = append(append(changed, take(between)...), take(prefix)...)
		changed = append(changed, strings.ReplaceAll(added, "\n", endings.at(len(endings.data)-len(rest)))...)
		start := len(data) - len(rest)
		if end := start + len(take(removed)); !isUTF8 && (maySplit(data, start) || maySplit(data, end)) {
			return nil, done, errMaySplit
		}
		changed = append(changed, take(in.OldString[len(prefix)+len(removed):])...)
	}
	return append(changed, rest...), done, nil
}

var errMaySplit = errors.New("it is not UTF-8, and this change starts or ends beside a byte that is not ASCII, so it might split a " +
	"character: change only text that stands apart from such bytes, or convert the file first")

// maySplit reports whether an offset could lie inside a character of some encoding. In Shift-JIS, GBK, Big5 and their
// like, a character starts with a byte that is not ASCII, and its next byte can look like ASCII from "0" up. GB18030
// also has characters of four bytes, whose second is a digit.
func maySplit(data []byte, offset int) bool {
	if offset == 0 || offset == len(data) {
		return false
	}
	previous, next := data[offset-1], data[offset]
	if previous >= utf8.RuneSelf {
		return next >= '0'
	}
	return offset > 1 && data[offset-2] >= utf8.RuneSelf && '0' <= previous && previous <= '9' && next >= utf8.RuneSelf
}

// rawLength returns how many bytes at the start of data Read shows as n bytes. CRLF shows as LF, and a bad byte as U+FFFD.
func rawLength(data []byte, n int) (length int) {
	for n > 0 {
		if bytes.HasPrefix(data[length:], []byte("\r\n")) {
			length++
		}
		r, size := utf8.DecodeRune(data[length:])
		length += size
		n -= utf8.RuneLen(r)
	}
	return length
}

// lineEndings tells how the lines of a text end, for offsets that only grow.
type lineEndings struct {
	data   []byte
	ending string
	until  int // the offset up to which that holds
}

// at returns the ending of the line at an offset. For a last line without one it returns that of the line before, or else LF.
func (e *lineEndings) at(offset int) string {
	if offset < e.until {
		return e.ending
	}
	lineFeed := offset + bytes.IndexByte(e.data[offset:], '\n')
	if e.until = lineFeed + 1; lineFeed < offset {
		lineFeed, e.until = bytes.LastIndexByte(e.data, '\n'), len(e.data)+1
	}
	if e.ending = "\n"; lineFeed > 0 && e.data[lineFeed-1] == '\r' {
		e.ending = "\r\n"
	}
	return e.ending
}

// squeeze returns the words of s with one space between them.
func squeeze(s string) string {
	var words strings.Builder
	words.Grow(len(s) + 1)
	for word := range strings.FieldsSeq(s) {
		words.WriteString(word)
		words.WriteByte(' ')
	}
	return strings.TrimSuffix(words.String(), " ")
}

// checkMatch returns an error if old_string is not in content, or is there twice without replace_all.
func checkMatch(content string, in editArgs) error {
	first, last := strings.Index(content, in.OldString), strings.LastIndex(content, in.OldString)
	switch {
	case first < 0 && strings.Contains(squeeze(content), squeeze(in.OldString)):
		return errors.New("old_string was not found, but the file has it with other white space; " +
			"copy its tabs, spaces and line breaks exactly")
	case first < 0:
		return errors.New("old_string was not found; Read that part again and copy it exactly, without line numbers")
	case last != first && !in.ReplaceAll:
		return fmt.Errorf("old_string occurs %d times, first at line %d and last at line %d; "+
			"add surrounding text to make it unique, or set replace_all",
			max(strings.Count(content, in.OldString), 2), lineAt(content, first), lineAt(content, last))
	}
	return nil
}

func lineAt(content string, offset int) int { return strings.Count(content[:offset], "\n") + 1 }

// difference returns the start that two strings share, and what is left of each without that and their common end.
func difference(before, after string) (prefix, removed, added string) {
	a, b := []rune(before), []rune(after)
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	for n < min(len(a), len(b)) && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return string(a[:n]), string(a[n:]), string(b[n:])
}
