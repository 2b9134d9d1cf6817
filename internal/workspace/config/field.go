package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	yamlparser "github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"

	"github.com/mcpsubagents/mcp-subagents/internal/args"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/watch"
)

type nodeKind int

const (
	nullNode nodeKind = iota
	scalarNode
	listNode
	mapNode
)

// A node is a YAML value with its place in the file, so that an error can name both.
type node struct {
	kind     nodeKind
	line     int
	key      string // its key in the parent
	path     string // as in providers.local.api
	text     string // a scalar as it was written
	quoted   bool   // a string, and no number or boolean
	children []node
}

// A mistake is an error at a line of a file.
type mistake struct {
	line  int
	cause string
}

func (m *mistake) Error() string { return fmt.Sprintf("%d: %s", m.line, m.cause) }

func (n node) errorf(format string, a ...any) error {
	cause := fmt.Sprintf(format, a...)
	if n.path != "" {
		cause = n.path + ": " + cause
	}
	return &mistake{n.line, cause}
}

// parseYAML reads one document. Its errors quote nothing from the file, which may hold secrets.
func parseYAML(source string) (node, error) {
	tokens := lexer.Tokenize(source)
	if line, deep := tooDeep(tokens); deep {
		return node{}, &mistake{line, fmt.Sprintf("it passes the limit of %d levels of nesting", args.MaxDepth)}
	}
	file, err := yamlparser.Parse(tokens, 0, yamlparser.AllowDuplicateMapKey())
	if err != nil {
		wrong := &mistake{1, "this is not valid YAML: check the indentation, and put quotes around a value that holds : or # or starts with a symbol"}
		if syntax, ok := errors.AsType[yaml.Error](err); ok && syntax.GetToken() != nil {
			wrong.line = syntax.GetToken().Position.Line
		}
		return node{}, wrong
	}
	documents := slices.DeleteFunc(file.Docs, func(doc *ast.DocumentNode) bool {
		return doc.Body == nil || doc.Body.Type() == ast.DirectiveType
	})
	switch len(documents) {
	case 0:
		return node{}, nil
	case 1:
		b := builder{anchors: map[string]ast.Node{}, room: 4 * watch.MaxSize}
		return b.build(documents[0].Body, node{line: 1}, 0)
	}
	return node{}, &mistake{documents[1].Body.GetToken().Position.Line, "a second document starts here: remove the ---"}
}

// tooDeep spares the parser, whose cost grows with the square of the depth.
func tooDeep(tokens token.Tokens) (line int, deep bool) {
	brackets, dashes := 0, 0
	for _, t := range tokens {
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			brackets++
		case token.SequenceEndType, token.MappingEndType:
			brackets--
		case token.SequenceEntryType, token.MappingKeyType:
			dashes++
		}
		if t.Position.Line != line {
			line, dashes = t.Position.Line, 0
		}
		if brackets+dashes > args.MaxDepth {
			return line, true
		}
	}
	return 0, false
}

// A builder expands aliases as it goes, within room bytes.
type builder struct {
	anchors map[string]ast.Node
	room    int
}

// build fills in n, which has its place already.
func (b *builder) build(source ast.Node, n node, depth int) (node, error) {
	if b.room -= 32 + len(n.path); b.room < 0 || depth > args.MaxDepth {
		return n, &mistake{n.line, fmt.Sprintf("with its aliases expanded, it passes the limit of 1 MiB or of %d levels of nesting", args.MaxDepth)}
	}
	switch source := source.(type) {
	case nil, *ast.NullNode, *ast.CommentGroupNode:
	case *ast.AnchorNode:
		b.anchors[source.Name.String()] = source.Value
		return b.build(source.Value, n, depth+1)
	case *ast.AliasNode:
		if target, ok := b.anchors[source.Value.String()]; ok {
			return b.build(target, n, depth+1)
		}
		return n, n.errorf("a value that starts with * needs quotes, or an anchor before it")
	case *ast.TagNode:
		return b.build(source.Value, n, depth+1)
	case *ast.LiteralNode:
		return b.build(source.Value, n, depth+1)
	case *ast.MappingNode:
		return b.mapping(source.Values, n, depth)
	case *ast.SequenceNode:
		n.kind = listNode
		for _, value := range source.Values {
			item, err := b.build(value, node{line: value.GetToken().Position.Line, path: n.path}, depth+1)
			if err != nil {
				return n, err
			}
			n.children = append(n.children, item)
		}
	case *ast.StringNode:
		n.kind, n.text, n.quoted = scalarNode, source.Value, true
	default:
		n.kind, n.text = scalarNode, source.GetToken().Value
	}
	b.room -= len(n.text)
	return n, nil
}

func (b *builder) mapping(pairs []*ast.MappingValueNode, n node, depth int) (node, error) {
	n.kind = mapNode
	var inherited []node
	stated := map[string]bool{}
	for _, pair := range pairs {
		at := pair.Key.GetToken()
		child := node{line: at.Position.Line, key: at.Value, path: n.path}
		if !pair.Key.IsMergeKey() {
			child.path = joinPath(n.path, at.Value)
		}
		child, err := b.build(pair.Value, child, depth+1)
		switch {
		case err != nil:
			return n, err
		case pair.Key.IsMergeKey():
			inherited = append(inherited, child.mergedPairs()...)
		case stated[child.key]:
			return n, child.errorf("it is set twice: keep one")
		default:
			stated[child.key], n.children = true, append(n.children, child)
		}
	}
	for _, child := range inherited {
		if !stated[child.key] {
			stated[child.key], n.children = true, append(n.children, child)
		}
	}
	return n, nil
}

// mergedPairs returns what a << key brings: the pairs of a mapping, or of several.
func (n node) mergedPairs() (pairs []node) {
	if n.kind == mapNode {
		return n.children
	}
	for _, item := range n.children {
		pairs = append(pairs, item.mergedPairs()...)
	}
	return pairs
}

func joinPath(parent, key string) string {
	if parent == "" {
		return key
	}
	return parent + "." + key
}

// appendJSON writes n with each value on the line that it had, so that another reader's errors point into the file.
func (n node) appendJSON(out []byte, line *int) []byte {
	if n.kind == nullNode {
		return append(out, "null"...)
	}
	if n.kind == scalarNode {
		if !n.quoted && json.Valid([]byte(n.text)) {
			return append(out, n.text...)
		}
		return appendString(out, n.text)
	}
	brackets := map[nodeKind]string{listNode: "[]", mapNode: "{}"}[n.kind]
	out = append(out, brackets[0])
	for i, child := range n.children {
		if i > 0 {
			out = append(out, ',')
		}
		for ; *line < child.line; *line++ {
			out = append(out, '\n')
		}
		if n.kind == mapNode {
			out = append(appendString(out, child.key), ':')
		}
		out = child.appendJSON(out, line)
	}
	return append(out, brackets[1])
}

func appendString(out []byte, s string) []byte {
	quoted, _ := json.Marshal(s) // A string always can be.
	return append(out, quoted...)
}
