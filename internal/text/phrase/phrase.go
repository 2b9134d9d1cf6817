// Package phrase finds a phrase in a text, whatever its letter case. No character of a phrase has a special meaning.
package phrase

import (
	"encoding/json"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// A Phrase is what is looked for.
type Phrase struct{ folded string }

// New returns the phrase s.
func New(s string) Phrase { return Phrase{fold(s)} }

// fold maps each character to one that stands for all its cases, so a text keeps its count of characters.
func fold(s string) string {
	folded := make([]byte, 0, len(s))
	for _, r := range s {
		switch {
		case r >= utf8.RuneSelf:
			folded = utf8.AppendRune(folded, unicode.ToLower(unicode.ToUpper(r)))
		case 'A' <= r && r <= 'Z':
			folded = append(folded, byte(r)+'a'-'A')
		default:
			folded = append(folded, byte(r))
		}
	}
	return string(folded)
}

// In reports whether s has the phrase.
func (p Phrase) In(s string) bool { return strings.Contains(fold(s), p.folded) }

// A Snippet is a match with what surrounds it, on one line.
type Snippet struct{ Before, Match, After string }

// Find returns the first match in s.
func (p Phrase) Find(s string) (snippet Snippet, found bool) {
	const before, after = 80, 160 // bytes
	head, _, found := strings.Cut(fold(s), p.folded)
	if !found {
		return snippet, false
	}
	start := offset(s, utf8.RuneCountInString(head))
	end := start + offset(s[start:], utf8.RuneCountInString(p.folded))
	snippet = Snippet{oneLine(text.Tail(s[:start], before)), s[start:end], oneLine(text.Head(s[end:], after))}
	if start > before {
		snippet.Before = "…" + snippet.Before
	}
	if len(s)-end > after {
		snippet.After += "…"
	}
	return snippet, true
}

// offset returns the size of the first n characters of s.
func offset(s string, n int) int {
	for at := range s {
		if n == 0 {
			return at
		}
		n--
	}
	return len(s)
}

func oneLine(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) {
			return ' '
		}
		return r
	}, s)
}

// Values returns the strings and numbers of a JSON text, without their escapes and without the names of fields.
// A text that is not JSON is its own only value.
func Values(s string) (values []string) {
	if !json.Valid([]byte(s)) { // which also bounds the depth
		return []string{s}
	}
	var walk func(_, value gjson.Result) bool
	walk = func(_, value gjson.Result) bool {
		switch value.Type {
		case gjson.String, gjson.Number:
			values = append(values, value.String())
		case gjson.JSON:
			value.ForEach(walk)
		}
		return true
	}
	walk(gjson.Result{}, gjson.Parse(s))
	return values
}
