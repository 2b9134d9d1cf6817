package templates

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/goccy/go-yaml/ast"

	"github.com/mcpsubagents/mcp-subagents/internal/document"
)

// MarshalYAML writes t for github.com/goccy/go-yaml, with the keys and values of its JSON form.
// Left to itself, the library writes a JSON Schema as a list of bytes, and changes some strings.
func (t Template) MarshalYAML() ([]byte, error) {
	data, err := json.Marshal(t)
	if err != nil {
		return nil, err
	}
	root, err := document.ParseJSON(string(data), document.Small())
	if wrong, ok := errors.AsType[*document.Error](err); ok {
		return nil, fmt.Errorf("template %s: %s", t.Type, wrong.Cause)
	}
	return root.YAML(), nil
}

// UnmarshalYAML is the inverse of [Template.MarshalYAML]. To read what a person wrote, use [Parse].
func (t *Template) UnmarshalYAML(decode func(any) error) error {
	// The library's syntax tree is exact. As bytes it would garble escapes, and as Go values lose order and digits.
	var from ast.Node
	if err := decode(&from); err != nil || from == nil {
		return err
	}
	reader := document.YAMLReader{Limits: document.Small()}
	root, err := reader.Convert(from, from.GetToken().Position.Line)
	if err != nil {
		return fmt.Errorf("line %w", err)
	}
	return json.Unmarshal(root.JSON(), t)
}
