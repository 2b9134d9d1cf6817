package files

import (
	"bytes"
	"context"
	"iter"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"
)

// matcher is a regular expression with a prefilter. Package regexp is slow unless a pattern starts with a
// literal, and most searches, such as (?i)todo or open|close, do not.
type matcher struct {
	*regexp.Regexp
	// resumed matches any one character and then, as its first group, the pattern. It lets a search go on from the middle
	// of a text, where ^ and \b depend on the character before.
	resumed     *regexp.Regexp
	required    [][]byte // an ASCII line that matches holds one of these, in some letter case; nil if none are known
	beyondASCII bool     // the pattern names a character that each encoding writes in its own way
	lower       []byte   // a buffer for the line in lower case
}

func newMatcher(pattern string) (*matcher, error) {
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		return nil, err
	}
	m := &matcher{Regexp: compiled}
	m.beyondASCII = utf8.RuneCountInString(pattern) != len(pattern) || strings.Contains(pattern, `\x`) || strings.Contains(pattern, `\p`)
	tree, _ := syntax.Parse(pattern, syntax.Perl) // it has just compiled
	if prefix, _ := compiled.LiteralPrefix(); len(prefix) < 3 {
		m.required = literals(tree)
	}
	m.resumed, err = regexp.Compile(`(?s:.)(` + tree.String() + `)`)
	return m, err
}

// mayMiss reports whether data is in an encoding in which the pattern cannot find all that it names.
func (m *matcher) mayMiss(data []byte) bool {
	return m.beyondASCII && !utf8.Valid(data)
}

// span is where a match lies in a text, in bytes.
type span struct{ start, end int }

// all yields the matches that FindAllIndex returns. Unlike that, it holds only one at a time, and stops when ctx is done.
func (m *matcher) all(ctx context.Context, data []byte) iter.Seq[span] {
	return func(yield func(span) bool) {
		previousEnd := -1
		for from := 0; from <= len(data) && ctx.Err() == nil; {
			match, ok := m.findFrom(data, from)
			if !ok || (match.end != previousEnd && !yield(match)) { // an empty match straight after another does not count
				return
			}
			previousEnd = match.end
			from = match.end
			if match.start == match.end {
				_, size := utf8.DecodeRune(data[from:])
				from += max(size, 1)
			}
		}
	}
}

// findFrom returns the first match that starts at or after an offset.
func (m *matcher) findFrom(data []byte, from int) (span, bool) {
	if from == 0 {
		if found := m.FindIndex(data); found != nil {
			return span{found[0], found[1]}, true
		}
		return span{}, false
	}
	_, size := utf8.DecodeLastRune(data[:from])
	from -= size
	if found := m.resumed.FindSubmatchIndex(data[from:]); found != nil {
		return span{from + found[2], from + found[3]}, true
	}
	return span{}, false
}

// literals returns strings in lower case, one of which is in every match of tree, or nil if it knows of none.
func literals(tree *syntax.Regexp) (required [][]byte) {
	switch tree.Op {
	case syntax.OpLiteral:
		if slices.Max(tree.Rune) < utf8.RuneSelf {
			return [][]byte{[]byte(strings.ToLower(string(tree.Rune)))}
		}
	case syntax.OpCapture, syntax.OpPlus:
		return literals(tree.Sub[0])
	case syntax.OpConcat:
		for _, part := range tree.Sub {
			if other := literals(part); required == nil || (other != nil && len(other[0]) > len(required[0])) {
				required = other
			}
		}
	case syntax.OpAlternate:
		for _, choice := range tree.Sub {
			other := literals(choice)
			if other == nil {
				return nil
			}
			required = append(required, other...)
		}
	}
	return required
}

func (m *matcher) matches(line []byte) bool {
	if m.required == nil {
		return m.Match(line)
	}
	m.lower = append(m.lower[:0], line...)
	for i, c := range m.lower {
		if c >= utf8.RuneSelf {
			return m.Match(line)
		} else if 'A' <= c && c <= 'Z' {
			m.lower[i] = c + 'a' - 'A'
		}
	}
	return slices.ContainsFunc(m.required, func(need []byte) bool { return bytes.Contains(m.lower, need) }) && m.Match(line)
}
