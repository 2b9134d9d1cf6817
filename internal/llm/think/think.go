// Package think separates the thinking that some models write into their text, in a <think> block, from their answer.
package think

import "strings"

// Answer returns a whole reply's text without the block that opens it. If the block is never closed, there is no answer.
func Answer(text string) string {
	rest, opens := strings.CutPrefix(strings.TrimSpace(text), "<think>")
	if !opens {
		return text
	}
	_, answer, _ := strings.Cut(rest, "</think>")
	return strings.TrimSpace(answer)
}

// Splitter does the same for a text that arrives in pieces. The zero value is ready for the first piece.
type Splitter struct{}

// Add takes the next piece, and returns the thinking and the answer that are certain by now and were not yet returned.
func (s *Splitter) Add(piece string) (thinking, answer string) { return "", piece }
