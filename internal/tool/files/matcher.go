package files

import (
	"bytes"
	"context"
	"iter"
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode/utf8"
)

// matcher is a regular expression with two quicker ways to rule a text out. Package regexp only says where a match lies.
// It is not safe for concurrent use.
type matcher struct {
	*automaton
	needles needles
	exact   *regexp.Regexp
	// resumed matches any one character and then, as its first group, the pattern. It lets a search go on from the middle
	// of a text, where ^ and \b depend on the character before.
	resumed     *regexp.Regexp
	beyondASCII bool // the pattern names a character that each encoding writes in its own way
}

func newMatcher(pattern string) (*matcher, error) {
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		return nil, err
	}
	tree, _ := syntax.Parse(pattern, syntax.Perl) // it has just compiled
	m := &matcher{exact: compiled, needles: needlesOf(tree)}
	m.beyondASCII = utf8.RuneCountInString(pattern) != len(pattern) || strings.Contains(pattern, `\x`) || strings.Contains(pattern, `\p`)
	if m.resumed, err = regexp.Compile(`(?s:.)(` + tree.String() + `)`); err != nil {
		return nil, err
	}
	m.automaton, err = newAutomaton(tree)
	return m, err
}

// matches reports whether text holds a match.
func (m *matcher) matches(text []byte) bool {
	return (m.needles == nil || m.needles.index(text) >= 0) && m.automaton.matches(text)
}

// misses returns those of some whole lines that come before the first that matches.
func (m *matcher) misses(lines []byte) []byte {
	for start := 0; start < len(lines); {
		if m.needles != nil {
			found := m.needles.index(lines[start:])
			if found < 0 {
				break
			}
			start += bytes.LastIndexByte(lines[start:start+found], '\n') + 1
		}
		end := start + bytes.IndexByte(lines[start:], '\n')
		if m.automaton.matches(bytes.TrimSuffix(lines[start:end], []byte{'\r'})) {
			return lines[:start]
		}
		start = end + 1
	}
	return lines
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
		if found := m.exact.FindIndex(data); found != nil {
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
