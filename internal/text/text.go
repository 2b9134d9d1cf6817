// Package text holds the few operations on text that several packages must do the same way.
package text

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode reads a file that a person saved: UTF-8, or UTF-16 with a byte-order mark. Lines end in LF.
func Decode(data []byte) (string, error) {
	decoded, _, err := transform.Bytes(encoding.BOMOverride(encoding.UTF8.NewDecoder()), data)
	return strings.ReplaceAll(string(decoded), "\r\n", "\n"), err
}

// Head returns the longest start of s that has at most size bytes and ends between characters.
func Head(s string, size int) string {
	if len(s) <= size {
		return s
	}
	size = max(size, 0)
	for size > 0 && !utf8.RuneStart(s[size]) {
		size--
	}
	return s[:size]
}

// Tail returns the longest end of s that has at most size bytes and starts between characters.
func Tail(s string, size int) string {
	start := min(max(len(s)-size, 0), len(s))
	for start < len(s) && !utf8.RuneStart(s[start]) {
		start++
	}
	return s[start:]
}

// Shorten returns s, or its start and an ellipsis, in at most size bytes.
func Shorten(s string, size int) string {
	const ellipsis = "…"
	if len(s) <= size {
		return s
	}
	return Head(s, size-len(ellipsis)) + ellipsis
}

// Line shortens s to one line of at most size bytes.
func Line(s string, size int) string {
	return Shorten(strings.Join(strings.Fields(Head(s, 4*size)), " "), size)
}

// Storable makes s valid UTF-8 without NUL, which JSON and every database keep unchanged.
func Storable(s string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(s, "\uFFFD"), "\x00", "\uFFFD")
}

// Plain replaces the control characters that a terminal would act on with U+FFFD. Newlines and tabs stay.
func Plain(s string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			return unicode.ReplacementChar
		}
		return r
	}, strings.ReplaceAll(s, "\r\n", "\n"))
}

// JSON is json.Marshal without its escapes for HTML, so that a json.RawMessage inside the value keeps its bytes.
func JSON(value any) ([]byte, error) {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSpace(buffer.Bytes()), err
}

// Regexp returns a function that compiles an expression at its first call. Use it for a package's variables, which would
// otherwise cost every start of the program time and memory.
func Regexp(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}
