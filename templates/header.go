package templates

import (
	"errors"
	"slices"
	"strings"
	"unicode"

	"github.com/mcpsubagents/mcp-subagents/internal/document"
)

// readMarkdown splits a Markdown file into its header, which may be absent, and its body.
func readMarkdown(source string) (header *document.Node, body string, err error) {
	start := skipPreamble(source)
	line := 1 + strings.Count(source[:len(source)-len(start)], "\n")
	first, rest, _ := strings.Cut(start, "\n")
	if !isFence(strings.TrimSpace(first)) {
		if key := keyOf(first); (key == "name" || key == "description" || isRestriction(key)) && strings.Contains(rest, "\n---") {
			return nil, "", document.Errorf(line, "the header has no opening line; put --- above this one")
		}
		return &document.Node{Line: 1}, trimBody(source), nil
	}
	length := 0
	for each := range strings.Lines(rest) {
		if isFence(each) {
			header, err = readHeader(rest[:length], line+1)
			return header, trimBody(rest[length+len(each):]), err
		}
		length += len(each)
	}
	return nil, "", document.Errorf(line, "the header that starts here never ends; close it with a line of ---")
}

func isFence(line string) bool {
	return strings.HasPrefix(line, "---") && strings.TrimSpace(strings.TrimLeft(line, "-")) == ""
}

// skipPreamble skips what people leave above a header: space, HTML comments and a pasted code fence.
func skipPreamble(source string) string {
	for {
		source = strings.TrimLeftFunc(source, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) })
		end := "-->"
		if strings.HasPrefix(source, "```") {
			end = "\n"
		} else if !strings.HasPrefix(source, "<!--") {
			return source
		}
		_, rest, found := strings.Cut(source, end)
		if !found {
			return source
		}
		source = rest
	}
}

func trimBody(body string) string {
	blank := len(body) - len(strings.TrimLeftFunc(body, unicode.IsSpace))
	return strings.TrimRightFunc(body[strings.LastIndex(body[:blank], "\n")+1:], unicode.IsSpace)
}

// readHeader reads YAML that starts at the given line. Many published agent files are not valid YAML, so what the
// strict reading rejects is read again key by key.
func readHeader(source string, line int) (*document.Node, error) {
	limits := document.Small()
	strict := &document.YAMLReader{Limits: limits}
	root, strictErr := strict.Parse(source, line)
	if isFinal(strictErr) || (strictErr == nil && !hasExamplesAsKeys(root)) {
		return root, strictErr
	}
	entries := splitEntries(source, line)
	if len(entries) == 0 {
		return root, strictErr
	}
	if len(entries) > limits.Values {
		return nil, limits.Exceeded(line)
	}
	lenient := &document.YAMLReader{Limits: limits}
	root = &document.Node{Kind: document.Map, Line: line}
	for _, each := range entries {
		items, err := each.read(lenient)
		if err != nil {
			return nil, err
		}
		root.Items = append(root.Items, items...)
	}
	return root, nil
}

// isFinal reports whether err is one that the lenient reading must not get around.
func isFinal(err error) bool {
	wrong, ok := errors.AsType[*document.Error](err)
	return ok && (wrong.Reason == document.TooDeep || wrong.Reason == document.TooLarge || wrong.Reason == document.SecondDocument)
}

// hasExamplesAsKeys reports whether a description's unindented examples were taken for keys.
func hasExamplesAsKeys(root *document.Node) bool {
	return root.Get("user").Kind != document.Null && root.Get("assistant").Kind != document.Null
}

// entry is the lines of one key of a header.
type entry struct {
	key   string // folded; empty for what comes before the first key
	line  int
	lines []string
}

// splitEntries starts an entry at each unindented key. A key that holds prose runs on to the next known key.
func splitEntries(source string, line int) []entry {
	var entries []entry
	for each := range strings.SplitSeq(source, "\n") {
		key := keyOf(each)
		last := len(entries) - 1
		switch {
		case key != "" && (last < 0 || !isProse(entries[last].key) || isKnownKey(key) || isRemoved(key)):
			entries = append(entries, entry{key: key, line: line, lines: []string{each}})
		case last >= 0:
			entries[last].lines = append(entries[last].lines, each)
		case strings.TrimSpace(each) != "" && !strings.HasPrefix(each, "#") && !isFence(each):
			entries = append(entries, entry{line: line, lines: []string{each}})
		}
		line++
	}
	return entries
}

// keyOf returns the folded key that a line starts with, if any.
func keyOf(line string) string {
	key, _, found := strings.Cut(line, ":")
	key = strings.Trim(strings.TrimRight(key, " \t"), `"'`)
	if !found || !isIdentifier(key) || key[0] == '-' {
		return ""
	}
	return document.Fold(key)
}

func isProse(key string) bool {
	return key == "description" || key == "prompt" || key == "systemprompttemplate" || key == "whentouse"
}

// isRestriction reports whether a key restricts the worker. Such a key must never be swallowed as prose.
func isRestriction(key string) bool {
	return slices.Contains([]string{"tools", "allowedtools", "disallowedtools", "permission", "permissions", "permissionmode",
		"permissioncontext", "readonly", "disablemodelinvocation"}, key)
}

// read parses the entry as YAML by itself. If that fails, it takes the value as plain text.
func (e entry) read(y *document.YAMLReader) ([]*document.Node, error) {
	source := strings.Join(e.lines, "\n")
	if e.key == "" {
		root, err := y.Parse(source, e.line)
		if err == nil {
			err = document.Errorf(root.Line, "expected a line like key: value")
		}
		return nil, err
	}
	key, value, _ := strings.Cut(source, ":")
	plain := withoutComments(value)
	if isProse(e.key) {
		plain = unquote(strings.TrimSpace(value))
	}
	root, err := y.Parse(key+": "+spacesForTabs(value), e.line)
	switch {
	case err == nil && root.Kind == document.Map && (len(root.Items) == 1 || !isProse(e.key)):
		return root.Items, nil
	case err != nil && (isFinal(err) || !e.isPlainText(plain)):
		return nil, err
	}
	for i, each := range e.lines[1:] {
		if isRestriction(keyOf(strings.TrimSpace(each))) {
			return nil, document.Errorf(e.line+1+i, "this key is indented under %s; move it to the start of its line",
				strings.TrimSpace(key))
		}
	}
	return []*document.Node{{Kind: document.String, Key: strings.Trim(key, "\"' \t"), Line: e.line, Text: plain}}, nil
}

// isPlainText tells text that lacks its quotes from a list or map that is broken.
func (e entry) isPlainText(value string) bool {
	switch {
	case isProse(e.key) || isSkillKey(e.key) || !isKnownKey(e.key):
		return true
	case strings.HasPrefix(value, "["):
		return strings.HasSuffix(value, "]")
	case strings.HasPrefix(value, "-"):
		return isRestriction(e.key) && !strings.Contains(value, ": ")
	}
	return !strings.HasPrefix(value, "{") && !strings.Contains(value, "\n")
}

func withoutComments(value string) string {
	lines := strings.Split(value, "\n")
	for i, line := range lines {
		line, _, _ = strings.Cut(" "+line, " #")
		lines[i] = strings.TrimSpace(line)
	}
	return strings.TrimSpace(strings.Join(lines, "\n"))
}

func spacesForTabs(value string) string {
	lines := strings.Split(value, "\n")
	for i, line := range lines {
		rest := strings.TrimLeft(line, "\t")
		lines[i] = strings.Repeat("  ", len(line)-len(rest)) + rest
	}
	return strings.Join(lines, "\n")
}

func unquote(s string) string {
	if len(s) >= 2 && (s[0] == '"' || s[0] == '\'') && s[len(s)-1] == s[0] {
		return s[1 : len(s)-1]
	}
	return s
}
