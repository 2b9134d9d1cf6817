package document

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// A YAMLReader reads one file of YAML, whole or in pieces. The pieces share their anchors and the Limits.
type YAMLReader struct {
	Limits Limits
	// UniqueKeys makes it an error for a map to have a key twice. Otherwise both entries are kept.
	UniqueKeys bool
	// MergedLast puts the entries that a << key brings after the map's own, instead of before them.
	MergedLast bool

	used       usage
	anchors    map[string]*Node // nil while an anchor's own value is being read
	lineOffset int              // how many of the file's lines come before the piece being read
}

// Parse reads source, which starts at the given line of the file. An empty source gives a Null node.
func (y *YAMLReader) Parse(source string, firstLine int) (*Node, error) {
	y.lineOffset = firstLine - 1
	if err := checkBrackets(source, firstLine); err != nil {
		return nil, err
	}
	tokens := lexer.Tokenize(source)
	if err := y.checkTokens(tokens); err != nil {
		return nil, err
	}
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		// The error's full text quotes the lines around it.
		if syntax, ok := errors.AsType[yaml.Error](err); ok && syntax.GetToken() != nil {
			cause, _, _ := strings.Cut(syntax.GetMessage(), "\n")
			return nil, Errorf(y.lineOf(syntax.GetToken()), "invalid YAML: %s", text.Line(cause, 120))
		}
		return nil, Errorf(firstLine, "invalid YAML")
	}
	var body ast.Node
	for _, doc := range file.Docs {
		if doc.Body == nil || doc.Body.Type() == ast.DirectiveType {
			continue
		}
		if body != nil {
			line := y.lineOf(doc.Body.GetToken())
			return nil, &Error{Line: line, Reason: SecondDocument, Cause: "a second YAML document starts here"}
		}
		body = doc.Body
	}
	return y.Convert(body, firstLine)
}

// Convert reads a value that the YAML library has already parsed, and that starts at the given line.
func (y *YAMLReader) Convert(from ast.Node, line int) (*Node, error) {
	if y.anchors == nil {
		y.anchors = map[string]*Node{}
	}
	root := &Node{Line: line}
	return root, y.fill(root, from, 0)
}

func (y *YAMLReader) lineOf(t *token.Token) int { return y.lineOffset + t.Position.Line }

// checkTokens applies the limits before the parser runs, whose time grows with the square of a map's depth and length.
func (y *YAMLReader) checkTokens(tokens token.Tokens) error {
	var brackets, dashes, keys, line int
	for i, t := range tokens {
		if t.Position.Line != line {
			line = t.Position.Line
			dashes = 0
		}
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			brackets++
		case token.SequenceEndType, token.MappingEndType:
			brackets = max(brackets-1, 0)
		case token.SequenceEntryType, token.MappingKeyType:
			dashes++
		case token.MappingValueType:
			keys++
		}
		if brackets+dashes > MaxDepth {
			return tooDeep(y.lineOf(t))
		}
		if keys > y.Limits.Values || i > 4*y.Limits.Values {
			return y.Limits.Exceeded(y.lineOf(t))
		}
	}
	return nil
}

// fill gives n, which has its key and line already, the value of from.
func (y *YAMLReader) fill(n *Node, from ast.Node, depth int) error {
	switch from := from.(type) {
	case nil, *ast.NullNode, *ast.CommentGroupNode:
	case *ast.TagNode:
		return y.fill(n, from.Value, depth)
	case *ast.AnchorNode:
		return y.fillAnchor(n, from, depth)
	case *ast.AliasNode:
		anchored, started := y.anchors[from.Value.GetToken().Value]
		if anchored == nil {
			err := &Error{Line: n.Line, Reason: UnknownAlias}
			err.Cause = "invalid YAML: an alias has no anchor; put a value that starts with * in quotes"
			if started {
				err.Reason = RecursiveAlias
			}
			return err
		}
		n.Kind, n.Text, n.Items = anchored.Kind, anchored.Text, anchored.Items
	case *ast.MappingNode:
		return y.fillMap(n, from.Values, depth)
	case *ast.MappingValueNode:
		return y.fillMap(n, []*ast.MappingValueNode{from}, depth)
	case *ast.SequenceNode:
		return y.fillList(n, from.Values, depth)
	case *ast.LiteralNode:
		n.Kind, n.Text = String, from.Value.Value
	case *ast.StringNode:
		n.Kind, n.Text = String, from.Value
		// The library takes 1e+30, and a number too large for it, for a string.
		if from.Token.Type == token.StringType && strings.IndexAny(n.Text, "-0123456789") == 0 && json.Valid([]byte(n.Text)) {
			n.Kind = Literal
		}
	default:
		n.Kind, n.Text = Literal, from.GetToken().Value
	}
	return y.used.add(y.Limits, n, depth)
}

func (y *YAMLReader) fillAnchor(n *Node, anchor *ast.AnchorNode, depth int) error {
	name := anchor.Name.GetToken().Value
	if _, defined := y.anchors[name]; !defined {
		y.anchors[name] = nil
	}
	if err := y.fill(n, anchor.Value, depth); err != nil {
		delete(y.anchors, name)
		return err
	}
	y.anchors[name] = n
	return nil
}

func (y *YAMLReader) fillList(n *Node, values []ast.Node, depth int) error {
	n.Kind = List
	if err := y.used.add(y.Limits, n, depth); err != nil {
		return err
	}
	for _, value := range values {
		item := &Node{Key: n.Key, Line: y.lineOf(value.GetToken())}
		if err := y.fill(item, value, depth+1); err != nil {
			return err
		}
		n.Items = append(n.Items, item)
	}
	return nil
}

func (y *YAMLReader) fillMap(n *Node, pairs []*ast.MappingValueNode, depth int) error {
	n.Kind = Map
	if err := y.used.add(y.Limits, n, depth); err != nil {
		return err
	}
	var merges []*Node // the values of << keys
	taken := make(map[string]bool, len(pairs))
	for _, pair := range pairs {
		key := pair.Key.GetToken()
		entry := &Node{Key: key.Value, Line: y.lineOf(key)}
		err := y.fill(entry, pair.Value, depth+1)
		if wrong, ok := errors.AsType[*Error](err); ok && !pair.Key.IsMergeKey() {
			wrong.Path = slices.Insert(wrong.Path, 0, entry.Key)
		}
		switch {
		case err != nil:
			return err
		case pair.Key.IsMergeKey():
			merges = append(merges, entry)
		case y.UniqueKeys && taken[entry.Key]:
			return &Error{Line: entry.Line, Reason: DuplicateKey, Path: []string{entry.Key}, Cause: "it is set twice: keep one"}
		default:
			n.Items = append(n.Items, entry)
			taken[entry.Key] = true
		}
	}
	if y.MergedLast {
		n.Items = append(n.Items, mergedEntries(merges, taken)...)
	} else {
		n.Items = append(mergedEntries(merges, taken), n.Items...)
	}
	return nil
}

// mergedEntries returns the entries of sources, which are maps or lists of them, whose keys are not yet taken.
func mergedEntries(sources []*Node, taken map[string]bool) (entries []*Node) {
	for _, source := range sources {
		if source.Kind == List {
			entries = append(entries, mergedEntries(source.Items, taken)...)
			continue
		}
		for _, entry := range source.Items {
			if !taken[entry.Key] {
				entries = append(entries, entry)
				taken[entry.Key] = true
			}
		}
	}
	return entries
}
