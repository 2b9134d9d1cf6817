// Package batch holds the items of a batch, and fills them into its prompt and its check.
package batch

import (
	"encoding/json"
	"strings"
)

// MaxItems is the most items that a batch can have.
const MaxItems = 10_000

// Item is what one member works on, as JSON text: a string, or a value with fields.
type Item string

// Text returns the item for a plain string.
func Text(s string) Item {
	data, _ := json.Marshal(s) // a plain value
	return Item(data)
}

// String returns what {item} stands for.
func (i Item) String() string {
	var s string
	if json.Unmarshal([]byte(i), &s) != nil {
		return string(i)
	}
	return s
}

// Prompt returns a member's prompt. One with no placeholder gets the item at its end.
func (i Item) Prompt(pattern string) string {
	if !strings.Contains(pattern, "{item}") {
		return pattern + "\n\n" + i.String()
	}
	return strings.ReplaceAll(pattern, "{item}", i.String())
}

// Check returns a member's check, in which the item is one word.
func (i Item) Check(pattern string) (string, error) {
	return strings.ReplaceAll(pattern, "{item}", "'"+strings.ReplaceAll(i.String(), "'", `'\''`)+"'"), nil
}
