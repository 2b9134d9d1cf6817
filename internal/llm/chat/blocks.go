package chat

import (
	"encoding/json"
	"strings"
)

// blocks is a list of typed objects that a stream sends in pieces: Mistral's content, OpenRouter's reasoning_details or
// LiteLLM's thinking_blocks. A signature is of a whole block, so the pieces must be joined before they are sent back.
type blocks []*block

type block struct {
	kind   string
	fields members // the latest value of each that is not empty
	pieces strings.Builder
	nested blocks // Mistral's thinking is itself a list
}

// textField returns the member in which a kind of block has its text, or "" for a kind that never comes in pieces.
func textField(kind string) string {
	switch kind {
	case "text", "reasoning.text":
		return "text"
	case "reasoning.summary":
		return "summary"
	case "thinking":
		return "thinking"
	}
	return ""
}

// add takes the list of one delta. Only its first element can continue a block.
func (b *blocks) add(list json.RawMessage) (added writing, err error) {
	var pieces []members
	if err := json.Unmarshal(list, &pieces); err != nil {
		return writing{}, err
	}
	if *b == nil {
		*b = blocks{}
	}
	for i, piece := range pieces {
		kind := piece.text("type")
		if i > 0 || !b.continuedBy(kind, piece) {
			*b = append(*b, &block{kind: kind, fields: members{}})
		}
		written, err := (*b)[len(*b)-1].add(piece)
		if err != nil {
			return writing{}, err
		}
		if kind == "text" {
			added.text += written
		} else {
			added.thinking += written
		}
	}
	return added, nil
}

// addText takes content that came as a string.
func (b *blocks) addText(piece string) {
	if piece == "" {
		return
	}
	if !b.continuedBy("text", nil) {
		*b = append(*b, &block{kind: "text", fields: members{}})
	}
	(*b)[len(*b)-1].pieces.WriteString(piece)
}

// continuedBy reports whether a piece belongs to the last block. A signature ends a block.
func (b *blocks) continuedBy(kind string, piece members) bool {
	if len(*b) == 0 || textField(kind) == "" {
		return false
	}
	last := (*b)[len(*b)-1]
	differs := func(name string) bool {
		mine, other := spelling(last.fields[name]), spelling(piece[name])
		return mine != "" && other != "" && mine != other
	}
	return last.kind == kind && last.fields.text("signature") == "" && !differs("index") && !differs("id")
}

// add takes a piece, and returns its text.
func (b *block) add(piece members) (string, error) {
	for name, value := range piece {
		if b.fields[name] == nil || spelling(value) != "" {
			b.fields[name] = value
		}
	}
	field := textField(b.kind)
	if field == "" {
		return "", nil
	}
	if isArray(piece[field]) && b.kind == "thinking" {
		added, err := b.nested.add(piece[field])
		return added.text, err
	}
	written := piece.text(field)
	if written == b.pieces.String() && piece.text("signature") != "" {
		return "", nil // LiteLLM repeats the whole text beside its signature.
	}
	b.pieces.WriteString(written)
	return written, nil
}

func (b *blocks) values() []map[string]any {
	values := make([]map[string]any, len(*b))
	for i, block := range *b {
		value := map[string]any{}
		for name, member := range block.fields {
			value[name] = member
		}
		if field := textField(block.kind); block.nested != nil {
			value[field] = block.nested.values()
		} else if block.pieces.Len() > 0 {
			value["type"] = block.kind
			value[field] = block.pieces.String()
		}
		values[i] = value
	}
	return values
}
