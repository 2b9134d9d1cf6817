package document

import (
	"fmt"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// ParseJSON reads JSON, with the comments and trailing commas that editors allow.
func ParseJSON(source string, limits Limits) (*Node, error) {
	if err := checkBrackets(source, 1); err != nil {
		return nil, err
	}
	value, err := hujson.Parse([]byte(source + "\n"))
	if err != nil {
		// hujson gives the position only as text. Without one, the error is put at line 1.
		line, column := 1, 0
		_, _ = fmt.Sscanf(err.Error(), "hujson: line %d, column %d", &line, &column)
		_, cause, _ := strings.Cut(strings.TrimPrefix(err.Error(), "hujson: "), ": ")
		if strings.HasPrefix(cause, "invalid literal") { // The rest quotes the value, which may be a secret.
			cause = "a value is malformed or lacks its double quotes"
		}
		return nil, Errorf(line, "invalid JSON at column %d: %s", column, text.Line(cause, 120))
	}
	root := fromJSON(value, "", &lineCounter{source: source})
	return root, new(usage).add(limits, root, 0)
}

func fromJSON(from hujson.Value, key string, lines *lineCounter) *Node {
	n := &Node{Key: key, Line: lines.lineAt(from.StartOffset)}
	switch value := from.Value.(type) {
	case *hujson.Object:
		n.Kind = Map
		for _, member := range value.Members {
			n.Items = append(n.Items, fromJSON(member.Value, member.Name.Value.(hujson.Literal).String(), lines))
		}
	case *hujson.Array:
		n.Kind = List
		for _, element := range value.Elements {
			n.Items = append(n.Items, fromJSON(element, key, lines))
		}
	case hujson.Literal:
		if value.Kind() == '"' {
			n.Kind, n.Text = String, value.String()
		} else if value.Kind() != 'n' {
			n.Kind, n.Text = Literal, string(value)
		}
	}
	return n
}

// A lineCounter turns ascending byte offsets into line numbers, in one pass over the source.
type lineCounter struct {
	source           string
	offset, newlines int
}

func (c *lineCounter) lineAt(offset int) int {
	if offset > c.offset {
		c.newlines += strings.Count(c.source[c.offset:offset], "\n")
		c.offset = offset
	}
	return c.newlines + 1
}
