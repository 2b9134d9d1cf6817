package document

import (
	"fmt"
	"strings"
)

const (
	// MaxSize is the size in bytes of the largest file that is read.
	MaxSize = 1 << 20
	// MaxDepth is how deeply lists and maps may nest.
	MaxDepth = 64
)

// Limits bound the size of a document with its aliases expanded. Bytes counts keys and scalars.
type Limits struct{ Values, Bytes int }

// Small is the limits for a file of which thousands may be read at once.
func Small() Limits { return Limits{Values: 5000, Bytes: 2 * MaxSize} }

// Large is the limits for a file that may gather many small documents, or a long list of rules.
func Large() Limits { return Limits{Values: 1 << 17, Bytes: 4 * MaxSize} }

// Exceeded returns the error for a document that passes l at the given line.
func (l Limits) Exceeded(line int) error {
	cause := fmt.Sprintf("too large: with any aliases expanded, the limit is %d values and %d MiB", l.Values, l.Bytes>>20)
	return &Error{Line: line, Reason: TooLarge, Cause: cause}
}

func tooDeep(line int) error {
	return &Error{Line: line, Reason: TooDeep, Cause: fmt.Sprintf("nested deeper than the limit of %d levels", MaxDepth)}
}

// usage counts how much of its limits a document has used.
type usage struct{ values, bytes int }

// add counts n, which lies inside depth lists and maps, with all that it holds.
func (u *usage) add(limits Limits, n *Node, depth int) error {
	u.values++
	u.bytes += len(n.Key) + len(n.Text)
	switch {
	case n.IsCollection() && depth >= MaxDepth:
		return tooDeep(n.Line)
	case u.values > limits.Values || u.bytes > limits.Bytes:
		return limits.Exceeded(n.Line)
	}
	for _, item := range n.Items {
		if err := u.add(limits, item, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// checkBrackets refuses a long run of opening brackets before a parser spends time on it. It counts those in strings
// too, so it refuses only what is far beyond MaxDepth, and leaves the exact count to usage.add.
func checkBrackets(source string, firstLine int) error {
	depth := 0
	for i := range len(source) {
		switch source[i] {
		case '[', '{':
			depth++
		case ']', '}':
			depth = max(depth-1, 0)
		}
		if depth > 64*MaxDepth {
			return tooDeep(firstLine + strings.Count(source[:i], "\n"))
		}
	}
	return nil
}
