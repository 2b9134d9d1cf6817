package install

import (
	"errors"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

type tomlSyntax struct{}

func (tomlSyntax) parse(source string, _ []string) (o outline, err error) {
	if err := toml.Unmarshal([]byte(source), &o.values); err != nil {
		line := 1
		if decode, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ = decode.Position()
		}
		return o, lineError{line, strings.TrimPrefix(err.Error(), "toml: ")}
	}
	var parser unstable.Parser
	parser.Reset([]byte(source))
	o.blocks = []block{{}}
	for table := 0; parser.NextExpression(); {
		node := parser.Expression()
		if node.Kind == unstable.KeyValue {
			o.addPair(source, table, node)
			continue
		}
		path, key := tomlKey(node)
		brackets := "]"
		if node.Kind == unstable.ArrayTable {
			brackets = "]]"
		}
		header := span{lineStart(source, key.start), key.end + strings.Index(source[key.end:], brackets) + len(brackets)}
		table = len(o.blocks)
		o.blocks = append(o.blocks, block{path: path, span: header})
	}
	return o, parser.Error()
}

// addPair adds a key and its value to the block with the index table.
func (o *outline) addPair(source string, table int, pair *unstable.Node) {
	keys, key := tomlKey(pair)
	end := tomlSpan(pair).end
	m := member{path: child(o.blocks[table].path, keys...), start: key.start}
	m.value = span{end - len(strings.TrimLeft(source[key.end:end], " \t=")), end}
	switch value := pair.Value(); value.Kind {
	case unstable.Array:
		for items := value.Children(); items.Next(); {
			if items.Node().Kind == unstable.String {
				m.items = append(m.items, tomlSpan(items.Node()))
			}
		}
	case unstable.InlineTable:
		inner := len(o.blocks)
		o.blocks = append(o.blocks, block{path: m.path, span: m.value, braces: true})
		for pairs := value.Children(); pairs.Next(); {
			o.addPair(source, inner, pairs.Node())
		}
	}
	o.blocks[table].members = append(o.blocks[table].members, m)
}

func tomlKey(node *unstable.Node) (keys []string, at span) {
	for parts := node.Key(); parts.Next(); {
		part := tomlSpan(parts.Node())
		if keys == nil {
			at.start = part.start
		}
		keys = append(keys, string(parts.Node().Data))
		at.end = part.end
	}
	return keys, at
}

func tomlSpan(node *unstable.Node) span {
	return span{int(node.Raw.Offset), int(node.Raw.Offset + node.Raw.Length)}
}

// add writes the key where its table already has keys, in the same form, and else under a new header.
func (tomlSyntax) add(d *document, path []string, value string) {
	b := d.innermost(path)
	table := path[:len(path)-1]
	pair := tomlPath(path[len(b.path):]) + " = " + value
	last := b.span
	if n := len(b.members); n > 0 {
		last = span{b.members[n-1].start, b.members[n-1].value.end}
	}
	switch {
	case b.braces && len(b.members) == 0:
		d.insert(b.start+1, pair)
	case b.braces:
		d.insert(last.end, ", "+pair)
	case len(b.path) == len(table) || slices.ContainsFunc(b.members, func(m member) bool { return under(m.path, table) }):
		d.insert(lineEnd(d.source, last.end), d.newline+indentAt(d.source, last.start)+pair)
	default:
		source := endLine(d.source, d.newline)
		if source != "" {
			source += d.newline
		}
		d.load(source + "[" + tomlPath(table) + "]" + d.newline + tomlPath(path[len(table):]) + " = " + value + d.newline)
	}
}

func tomlPath(path []string) string {
	keys := slices.Clone(path)
	for i, key := range keys {
		if strings.Trim(strings.ToLower(key), "abcdefghijklmnopqrstuvwxyz0123456789_-") != "" {
			keys[i] = literal(key)
		}
	}
	return strings.Join(keys, ".")
}
