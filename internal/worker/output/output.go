// Package output checks a worker's final answer against a JSON Schema.
package output

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/mcpsubagents/mcp-subagents/internal/args"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

const location = "schema:///output_schema.json"

// Schema is a compiled JSON Schema.
type Schema struct {
	compiled *jsonschema.Schema
}

// Compile reads a schema. It must be self-contained, since no other document that it refers to is fetched.
func Compile(source []byte) (*Schema, error) {
	document, err := parse(source)
	if err != nil {
		return nil, err
	}
	if _, ok := document.(map[string]any); !ok {
		return nil, errors.New("it is not a JSON object")
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(noLoader{})
	if err := compiler.AddResource(location, document); err != nil {
		return nil, err
	}
	compiled, err := compiler.Compile(location)
	if err != nil {
		return nil, errors.New(text.Line(err.Error(), 600))
	}
	return &Schema{compiled}, nil
}

type noLoader struct{}

func (noLoader) Load(string) (any, error) {
	return nil, errors.New("other documents are never fetched; put it under $defs")
}

// Extract returns the JSON of an answer, bare or in its last fenced block, if it fits the schema.
func (s *Schema) Extract(answer string) (json.RawMessage, error) {
	data := []byte(lastJSONBlock(answer))
	value, err := parse(data)
	if err != nil {
		return nil, err
	}
	if err := s.compiled.Validate(value); err != nil {
		_, faults, _ := strings.Cut(err.Error(), "\n") // the first line names only the schema
		return nil, fmt.Errorf("it does not fit the schema:\n%s", text.Shorten(faults, 2000))
	}
	var compact bytes.Buffer
	err = json.Compact(&compact, data)
	return compact.Bytes(), err
}

func parse(data []byte) (any, error) {
	if args.TooDeep(data) {
		return nil, fmt.Errorf("it passes the limit of %d levels of nesting", args.MaxDepth)
	}
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("it is not JSON: %w", err)
	}
	return value, nil
}

// lastJSONBlock returns the last fenced block that holds JSON, or else the whole answer.
// No line of a JSON text starts with a backtick, so fences inside its strings do no harm.
func lastJSONBlock(answer string) string {
	found := answer
	inside := false
	var block strings.Builder
	for line := range strings.Lines(answer) {
		if !strings.HasPrefix(strings.TrimSpace(line), "```") {
			block.WriteString(line)
			continue
		}
		if inside && json.Valid([]byte(block.String())) {
			found = block.String()
		}
		inside = !inside
		block.Reset()
	}
	return found
}
