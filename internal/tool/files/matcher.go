package files

import (
	"bytes"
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
	if prefix, _ := compiled.LiteralPrefix(); len(prefix) < 3 {
		tree, _ := syntax.Parse(pattern, syntax.Perl) // it has just compiled
		m.required = literals(tree)
	}
	return m, nil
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
