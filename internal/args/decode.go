package args

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// MaxDepth is how deeply JSON from outside may nest.
const MaxDepth = 64

// UnknownError reports an argument that the tool does not take.
type UnknownError struct {
	Name  string
	Valid []string
}

func (e *UnknownError) Error() string {
	if len(e.Valid) == 0 {
		return fmt.Sprintf("unknown argument %q: this tool takes none", e.Name)
	}
	return fmt.Sprintf("unknown argument %q: the arguments are %s", e.Name, strings.Join(e.Valid, ", "))
}

// Decode reads raw into a T. It takes null or "" for an absent option, a number or boolean in a string, one value or
// JSON text for an array, JSON text for an object, an object for a string, and an enum's values in any case.
// An error names the argument and what it may be.
func (s Spec[T]) Decode(raw json.RawMessage) (T, error) {
	var in T
	given, err := decodeObject(raw)
	if err != nil {
		return in, err
	}
	values := make(map[string]json.RawMessage, len(given))
	for _, spelled := range slices.Sorted(maps.Keys(given)) {
		name := cmp.Or(s.aliases[spelled], spelled)
		property, known := s.schema.Properties[name]
		if !known {
			return in, &UnknownError{Name: text.Shorten(spelled, 64), Valid: s.shown().PropertyOrder}
		}
		if isAbsent(given[spelled], slices.Contains(s.schema.Required, name)) {
			continue
		}
		value, err := coerce(given[spelled], property)
		if err != nil {
			return in, fmt.Errorf("argument %q %w, not %s", spelled, err, text.Line(string(given[spelled]), 80))
		}
		if other, twice := values[name]; twice && !bytes.Equal(other, value) {
			return in, fmt.Errorf("argument %q is given under two names, with different values: leave one out", name)
		}
		values[name] = value
	}
	for _, name := range s.schema.Required {
		if _, ok := values[name]; !ok {
			return in, fmt.Errorf("argument %q is required", name)
		}
	}
	clean, err := json.Marshal(values)
	if err != nil {
		return in, err
	}
	err = json.Unmarshal(clean, &in)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		err = fmt.Errorf("argument %q cannot be this %s", wrong.Field, text.Shorten(wrong.Value, 80))
	}
	return in, err
}

func isAbsent(value json.RawMessage, required bool) bool {
	return string(value) == "null" || (string(value) == `""` && !required)
}

func decodeObject(raw json.RawMessage) (map[string]json.RawMessage, error) {
	given := map[string]json.RawMessage{}
	if raw = bytes.TrimSpace(raw); len(raw) == 0 || string(raw) == "null" {
		return given, nil
	}
	if TooDeep(raw) {
		return nil, fmt.Errorf("the arguments pass the limit of %d levels of nesting", MaxDepth)
	}
	if err := json.Unmarshal(raw, &given); err != nil {
		return nil, fmt.Errorf("the arguments must be one JSON object, not %s", text.Line(string(raw), 80))
	}
	return given, nil
}

// TooDeep reports whether the JSON in data nests more than MaxDepth levels.
func TooDeep(data []byte) bool {
	depth := 0
	quoted := false
	for i := 0; i < len(data) && depth <= MaxDepth; i++ {
		switch c := data[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case !quoted && (c == '{' || c == '['):
			depth++
		case !quoted && (c == '}' || c == ']'):
			depth--
		}
	}
	return depth > MaxDepth
}

// coerce returns value as the JSON type that schema asks for. Its error says what the value must be.
func coerce(value json.RawMessage, schema *jsonschema.Schema) (json.RawMessage, error) {
	if schema.Type == "string" && schema.Enum == nil && value[0] == '"' {
		return value, nil
	}
	unquoted := string(value)
	if value[0] == '"' && json.Unmarshal(value, &unquoted) == nil {
		unquoted = strings.TrimSpace(unquoted)
	}
	switch schema.Type {
	case "string":
		return asString(unquoted, schema.Enum)
	case "integer", "number":
		return asNumber(unquoted, schema.Type == "integer")
	case "boolean":
		if unquoted = strings.ToLower(unquoted); unquoted != "true" && unquoted != "false" {
			return nil, errors.New("must be true or false")
		}
		return json.RawMessage(unquoted), nil
	case "array":
		return asArray(value, unquoted, schema.Items)
	case "object":
		if !strings.HasPrefix(unquoted, "{") || !json.Valid([]byte(unquoted)) {
			return nil, errors.New("must be an object")
		}
		return json.RawMessage(unquoted), nil
	}
	return value, nil
}

func asString(unquoted string, choices []any) (json.RawMessage, error) {
	if choices == nil {
		return json.Marshal(unquoted)
	}
	var names []string
	for _, choice := range choices {
		name := fmt.Sprint(choice)
		if strings.EqualFold(name, unquoted) {
			return json.Marshal(name)
		}
		names = append(names, name)
	}
	return nil, fmt.Errorf("must be one of %s", text.Shorten(strings.Join(names, ", "), 2000))
}

func asNumber(unquoted string, integer bool) (json.RawMessage, error) {
	if n, err := strconv.ParseInt(unquoted, 10, 64); err == nil {
		return strconv.AppendInt(nil, n, 10), nil
	}
	n, err := strconv.ParseFloat(unquoted, 64)
	if err != nil || math.IsNaN(n) || math.IsInf(n, 0) {
		return nil, errors.New("must be a number")
	}
	if integer && n != math.Trunc(n) {
		return nil, errors.New("must be a whole number")
	}
	return strconv.AppendFloat(nil, n, 'f', -1, 64), nil
}

func asArray(value json.RawMessage, unquoted string, item *jsonschema.Schema) (json.RawMessage, error) {
	var items []json.RawMessage
	if !strings.HasPrefix(unquoted, "[") || json.Unmarshal([]byte(unquoted), &items) != nil {
		items = []json.RawMessage{value}
	}
	for i := range items {
		if string(items[i]) == "null" && item.Type != "" {
			return nil, errors.New("must be an array with no null in it")
		}
		var err error
		if items[i], err = coerce(items[i], item); err != nil {
			return nil, fmt.Errorf("must be an array, and each item %w", err)
		}
	}
	return json.Marshal(items)
}
