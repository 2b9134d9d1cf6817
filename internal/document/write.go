package document

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
)

// JSON returns n as compact JSON. A Literal that JSON has no form for, such as 0x1F, becomes a string.
func (n *Node) JSON() []byte { return n.appendJSON(nil, nil) }

// Excerpt returns n as a JSON file in which each value has the line and the spelling that it has in its own file. It
// lets a reader that takes only files read a part of a document, and give lines that hold for the whole.
func (n *Node) Excerpt() []byte { return n.appendJSON(nil, new(1)) }

// appendJSON writes an excerpt if line, the line that out has reached, is not nil.
func (n *Node) appendJSON(out []byte, line *int) []byte {
	switch n.Kind {
	case Null:
		return append(out, "null"...)
	case List:
		return append(n.appendItems(append(out, '['), line), ']')
	case Map:
		return append(n.appendItems(append(out, '{'), line), '}')
	case Literal:
		literal := n.Text
		if line == nil {
			literal = strings.ToLower(literal) // YAML also has True and TRUE.
		}
		if json.Valid([]byte(literal)) {
			return append(out, literal...)
		}
	}
	return appendJSONString(out, n.Text)
}

func (n *Node) appendItems(out []byte, line *int) []byte {
	for i, item := range n.Items {
		if i > 0 {
			out = append(out, ',')
		}
		for ; line != nil && *line < item.Line; *line++ {
			out = append(out, '\n')
		}
		if n.Kind == Map {
			out = append(appendJSONString(out, item.Key), ':')
		}
		out = item.appendJSON(out, line)
	}
	return out
}

func appendJSONString(out []byte, s string) []byte {
	quoted, _ := json.Marshal(s) // A string always encodes.
	return append(out, quoted...)
}

// YAML returns n in YAML's block style, with every string quoted that could be misread.
func (n *Node) YAML() []byte { return bytes.TrimLeft(n.appendYAML(nil, ""), " \n") }

// appendYAML writes what follows a key's colon or an item's dash.
func (n *Node) appendYAML(out []byte, indent string) []byte {
	switch {
	case n.Kind == String:
		return append(out, " "+yamlString(n.Text)...)
	case len(n.Items) == 0:
		return n.appendJSON(append(out, ' '), nil)
	}
	for _, item := range n.Items {
		marker := "-"
		if n.Kind == Map {
			marker = yamlString(item.Key) + ":"
		}
		out = item.appendYAML(append(out, "\n"+indent+marker...), indent+"  ")
	}
	return out
}

// yamlString quotes s, unless it is a lower-case word that every version of YAML reads as a string.
func yamlString(s string) string {
	special := []string{"", "null", "true", "false", "yes", "no", "on", "off", "y", "n"}
	if strings.Trim(s, "abcdefghijklmnopqrstuvwxyz_") == "" && !slices.Contains(special, s) {
		return s
	}
	return strconv.Quote(s)
}
