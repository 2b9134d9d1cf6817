package mcpclient

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/args"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// arguments turns arguments that fit the portable schema into those that the server expects, on one line. It undoes only
// what the portable form changes, and checks nothing: only the server knows what they mean.
func (s inputSchema) arguments(given json.RawMessage) (json.RawMessage, error) {
	given, err := compactObject(given)
	if err != nil {
		return nil, err
	}
	value, _ := decode(string(given))
	r := restorer{root: s.root}
	if value = r.restore(value, r.resolve(s.root)); !r.changed {
		return given, nil
	}
	return compactObject(json.RawMessage(asJSON(value)))
}

// compactObject returns the arguments on one line.
func compactObject(given json.RawMessage) (json.RawMessage, error) {
	if given = bytes.TrimSpace(given); len(given) == 0 || string(given) == "null" {
		return json.RawMessage("{}"), nil
	}
	var compact bytes.Buffer
	if given[0] != '{' || args.TooDeep(given) || json.Compact(&compact, given) != nil {
		return nil, fmt.Errorf("the arguments must be one JSON object of at most %d levels, not %s",
			args.MaxDepth, text.Line(string(given), 80))
	}
	return compact.Bytes(), nil
}

// decode reads one JSON value, and keeps its numbers as they are written.
func decode(data string) (value any, ok bool) {
	decoder := json.NewDecoder(strings.NewReader(data))
	decoder.UseNumber()
	ok = json.Valid([]byte(data)) && decoder.Decode(&value) == nil
	return value, ok
}

// A restorer gives one call's arguments the form that their schema asks for.
type restorer struct {
	root    any
	changed bool
}

// resolve gives each value an allowance of steps of its own, so that long arguments are restored to their end.
func (r *restorer) resolve(part any) shape { return (&resolver{root: r.root}).resolve(part) }

func (r *restorer) restore(value any, s shape) any {
	if written, ok := value.(string); ok && (s.soleType() == "" || (s.isTextOrNull() && written == jsonPrefix+"null")) {
		// A string that the server would take stands for another value only if it says so.
		encoded, marked := strings.CutPrefix(written, jsonPrefix)
		if marked || (s.types != nil && !s.allows("string")) {
			if decoded, ok := decode(encoded); ok {
				value = decoded
				r.changed = true
			}
		}
	}
	switch value := value.(type) {
	case map[string]any:
		r.restoreProperties(value, s)
	case []any:
		if s.allows("array") || s.items != nil {
			item := r.resolve(s.items)
			for i := range value {
				value[i] = r.restore(value[i], item)
			}
		}
	}
	return value
}

func (r *restorer) restoreProperties(given map[string]any, s shape) {
	for name, schema := range s.properties {
		if key := portableKey(name); key != name {
			if value, ok := given[key]; ok {
				delete(given, key)
				given[name] = value
				r.changed = true
			}
		}
		if value, ok := given[name]; ok {
			given[name] = r.restore(value, r.resolve(schema))
		} else if s.isNullIfAbsent(name, r.resolve(schema)) {
			given[name] = nil
			r.changed = true
		}
	}
	if len(object(s.others)) == 0 {
		return
	}
	other := r.resolve(s.others)
	for name, value := range given {
		if s.properties[name] == nil {
			given[name] = r.restore(value, other)
		}
	}
}
