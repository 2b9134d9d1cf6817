package document

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// ParseTOML reads TOML. A table's entries are sorted by key. A node's line is the first on which a key of its name
// appears, or its parent's if that is later.
func ParseTOML(source string, limits Limits) (*Node, error) {
	if err := checkBrackets(source, 1); err != nil {
		return nil, err
	}
	lines, err := tomlKeyLines(source, limits)
	if err != nil {
		return nil, err
	}
	var table map[string]any
	if err := toml.Unmarshal([]byte(source), &table); err != nil {
		line := 1
		if decode, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ = decode.Position()
		}
		return nil, Errorf(line, "invalid TOML: %s", text.Line(strings.TrimPrefix(err.Error(), "toml: "), 120))
	}
	root := fromTOML(table, &Node{Line: 1}, lines)
	return root, new(usage).add(limits, root, 0)
}

// tomlKeyLines finds the first line of each key, which the decoder does not tell. It also refuses too many keys,
// because the decoder's time grows with the square of their number.
func tomlKeyLines(source string, limits Limits) (map[string]int, error) {
	var parser unstable.Parser
	parser.Reset([]byte(source))
	counter := lineCounter{source: source}
	lines := map[string]int{}
	keys := 0
	var walk func(*unstable.Node)
	walk = func(n *unstable.Node) {
		if n.Kind == unstable.Key {
			keys++
			lines[string(n.Data)] = cmp.Or(lines[string(n.Data)], counter.lineAt(int(n.Raw.Offset)))
		}
		for children := n.Children(); keys <= limits.Values && children.Next(); {
			walk(children.Node())
		}
	}
	for parser.NextExpression() {
		walk(parser.Expression())
		if keys > limits.Values {
			return nil, limits.Exceeded(counter.newlines + 1)
		}
	}
	return lines, nil
}

// fromTOML fills in and returns n, which has its key and line already.
func fromTOML(from any, n *Node, lines map[string]int) *Node {
	switch from := from.(type) {
	case map[string]any:
		n.Kind = Map
		for _, key := range slices.Sorted(maps.Keys(from)) {
			n.Items = append(n.Items, fromTOML(from[key], &Node{Key: key, Line: max(n.Line, lines[key])}, lines))
		}
	case []any:
		n.Kind = List
		for _, item := range from {
			n.Items = append(n.Items, fromTOML(item, &Node{Key: n.Key, Line: n.Line}, lines))
		}
	case string:
		n.Kind, n.Text = String, from
	default:
		n.Kind, n.Text = Literal, fmt.Sprint(from)
	}
	return n
}
