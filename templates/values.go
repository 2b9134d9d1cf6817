package templates

import (
	"encoding/json"
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/document"
)

// The methods here read one value as people write it. A wrong one is recorded, and gives a zero value.

func (r *reader) text(n *document.Node) string {
	if n.IsCollection() {
		r.fail(n, "must be text; put it in quotes")
	}
	return n.Text
}

func (r *reader) word(n *document.Node) string { return strings.TrimSpace(r.text(n)) }

// choice reads one of a few fixed words, which Validate then checks.
func (r *reader) choice(n *document.Node) string { return strings.ToLower(r.word(n)) }

// prose reads text, also where YAML took it for a list because it is in brackets, as in [TODO].
func (r *reader) prose(n *document.Node) string {
	if n.Kind == document.List {
		return strings.Join(r.texts(n), ", ")
	}
	return r.text(n)
}

func (r *reader) flag(n *document.Node) bool {
	on, ok := flagOf(r.text(n))
	if !ok {
		r.fail(n, "must be true or false")
	}
	return on
}

func flagOf(value string) (on, ok bool) {
	switch strings.ToLower(strings.TrimSpace(value)) {
	case "true", "yes", "on", "1":
		return true, true
	case "false", "no", "off", "0", "":
		return false, true
	}
	return false, false
}

func (r *reader) number(n *document.Node) float64 {
	value, err := strconv.ParseFloat(strings.ReplaceAll(r.word(n), "_", ""), 64)
	if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
		r.fail(n, "must be a number")
		return 0
	}
	return value
}

// ratio refuses 0, which in a Template would mean the default.
func (r *reader) ratio(n *document.Node) float64 {
	value := r.number(n)
	if value <= 0 {
		r.fail(n, "must be above 0 and below 1")
	}
	return value
}

func (r *reader) count(n *document.Node, least int) int {
	value := r.number(n)
	if value != math.Trunc(value) || value < float64(least) || value > math.MaxInt32 {
		r.fail(n, "must be a whole number from %d to %d", least, math.MaxInt32)
		return 0
	}
	return int(value)
}

// items returns a list's items. A single value is a list of one.
func items(n *document.Node) []*document.Node {
	if n.Kind == document.List || n.Kind == document.Null {
		return n.Items
	}
	return []*document.Node{n}
}

// readEach returns what read makes of each node, or nil if there are none.
func readEach[T any](nodes []*document.Node, read func(*document.Node) T) []T {
	var values []T
	for _, n := range nodes {
		values = append(values, read(n))
	}
	return values
}

// texts reads a list whose items are kept exactly.
func (r *reader) texts(n *document.Node) []string { return readEach(items(n), r.text) }

// names reads a list, or a string with commas.
func (r *reader) names(n *document.Node) []string { return readEach(r.nameNodes(n), r.text) }

// nameNodes is names with a node for each name, so that a mistake in one is reported at its own line.
func (r *reader) nameNodes(n *document.Node) []*document.Node {
	var names []*document.Node
	for _, item := range items(n) {
		list := r.word(item)
		if last := len(names) - 1; last >= 0 && continuesRule(names[last].Text, list) {
			names[last].Text += ", " + list // YAML split [Agent(a, b)] at the comma
			continue
		}
		for _, name := range splitOutsideBrackets(strings.Trim(list, "[]"), func(c rune) bool { return c == ',' || c == '\n' }) {
			if name = unquote(strings.TrimSpace(strings.TrimPrefix(name, "- "))); name != "" {
				names = append(names, &document.Node{Kind: document.String, Key: n.Key, Line: item.Line, Text: name})
			}
		}
	}
	if limit := document.Small().Values; len(names) > limit {
		r.fail(n, "has more than the limit of %d values", limit)
		return nil
	}
	return names
}

// continuesRule reports whether next is the rest of a rule whose bracket first has left open.
func continuesRule(first, next string) bool {
	return len(first) < 1024 && strings.Contains(first, "(") && !strings.HasSuffix(first, ")") && !strings.Contains(next, "(")
}

// splitOutsideBrackets splits s at separators that are not in round brackets, and trims the parts.
func splitOutsideBrackets(s string, separator func(rune) bool) []string {
	var parts []string
	var depth, start int
	for i, c := range s {
		switch {
		case c == '(':
			depth++
		case c == ')':
			depth = max(depth-1, 0)
		case depth == 0 && separator(c):
			parts = append(parts, strings.TrimSpace(s[start:i]))
			start = i + len(string(c))
		}
	}
	return append(parts, strings.TrimSpace(s[start:]))
}

// entries returns a map's entries.
func (r *reader) entries(n *document.Node) []*document.Node {
	if n.Kind != document.Map && (n.Text != "" || len(n.Items) > 0) {
		r.fail(n, "must be a map of keys and values")
		return nil
	}
	return n.Items
}

// addTexts adds the entries of the map n to texts, which may be nil, and returns it.
func (r *reader) addTexts(texts map[string]string, n *document.Node) map[string]string {
	for _, entry := range r.entries(n) {
		texts = setEntry(texts, entry.Key, r.text(entry))
	}
	return texts
}

func setEntry[V any](m map[string]V, key string, value V) map[string]V {
	if m == nil {
		m = map[string]V{}
	}
	m[key] = value
	return m
}

// rawJSON reads a value written in the file's own syntax, or as JSON text.
func (r *reader) rawJSON(n *document.Node) json.RawMessage {
	if n.Kind == document.String {
		parsed, err := document.ParseJSON(n.Text, document.Small())
		if wrong, ok := errors.AsType[*document.Error](err); ok {
			r.fail(n, "%s", wrong.Cause)
			return nil
		}
		n = parsed
	}
	return n.JSON()
}
