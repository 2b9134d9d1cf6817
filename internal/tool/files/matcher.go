package files

import (
	"bytes"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"
)

// matcher is a regular expression with a quick test before it. Package regexp is slow unless a pattern starts with a
// literal, and most searches, such as (?i)todo or open|close, do not.
type matcher struct {
	*regexp.Regexp
	needs [][]byte // an ASCII line that matches holds one of these, in some letter case; nil if none are known
	lower []byte
}

func newMatcher(pattern string) (*matcher, error) {
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		return nil, err
	}
	m := &matcher{Regexp: compiled}
	if prefix, _ := compiled.LiteralPrefix(); len(prefix) < 3 {
		tree, _ := syntax.Parse(pattern, syntax.Perl) // it has just compiled
		m.needs = literals(tree)
	}
	return m, nil
}

// literals returns texts in lower case, one of which is in every match of tree, or nil.
func literals(tree *syntax.Regexp) (needs [][]byte) {
	switch tree.Op {
	case syntax.OpLiteral:
		if slices.Max(tree.Rune) < utf8.RuneSelf {
			return [][]byte{[]byte(strings.ToLower(string(tree.Rune)))}
		}
	case syntax.OpCapture, syntax.OpPlus:
		return literals(tree.Sub[0])
	case syntax.OpConcat:
		for _, part := range tree.Sub {
			if other := literals(part); needs == nil || other != nil && len(other[0]) > len(needs[0]) {
				needs = other
			}
		}
	case syntax.OpAlternate:
		for _, choice := range tree.Sub {
			other := literals(choice)
			if other == nil {
				return nil
			}
			needs = append(needs, other...)
		}
	default:
	}
	return needs
}

func (m *matcher) matches(line []byte) bool {
	if m.needs == nil {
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
	return slices.ContainsFunc(m.needs, func(need []byte) bool { return bytes.Contains(m.lower, need) }) && m.Match(line)
}
