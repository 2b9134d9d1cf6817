package mcpclient

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// maxSteps bounds the work on a schema, whose references can make it exponentially larger than it is written.
const maxSteps = 20_000

var (
	jsonTypes = []string{"string", "number", "integer", "boolean", "object", "array", "null"}
	// constraints are the keywords that a model is told of in words. Each is refused by some provider, or in some form.
	constraints = []string{
		"format", "pattern", "minLength", "maxLength", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf",
		"minItems", "maxItems", "uniqueItems", "contains", "minProperties", "maxProperties", "propertyNames", "dependentRequired",
		"not", "contentEncoding", "contentMediaType", "default", "examples", "deprecated",
	}
)

// A shape is what a schema says of one value, with its references followed and its parts and alternatives merged.
// It may allow more than the schema does, since the tool's server still checks the arguments.
type shape struct {
	impossible bool     // no value fits
	types      []string // none means any
	values     []any    // the only values that fit, if it lists them
	notes      []string // its descriptions and constraints, as sentences
	required   []string

	// These are the schemas of the values within it, as JSON. A recursive schema has no end, so they are read when needed.
	properties map[string]any
	others     any // of an object's other keys
	items      any
}

func (s shape) allows(jsonType string) bool { return slices.Contains(s.types, jsonType) }

// A resolver finds the shapes of the parts of one schema.
type resolver struct {
	root      any
	steps     int
	following []string // the references that lead to the part being read, which may form a cycle
}

// resolve returns the shape of a part of the schema. What cannot be read allows any value.
func (r *resolver) resolve(part any) shape {
	schema, ok := part.(map[string]any)
	if r.steps++; !ok || r.steps > maxSteps {
		return shape{impossible: part == false}
	}
	s := ownShape(schema)
	if reference, ok := schema["$ref"].(string); ok && !slices.Contains(r.following, reference) {
		r.following = append(r.following, reference)
		s = both(s, r.resolve(r.target(reference)))
		r.following = r.following[:len(r.following)-1]
	}
	for _, part := range list(schema["allOf"]) {
		s = both(s, r.resolve(part))
	}
	for _, keyword := range []string{"anyOf", "oneOf"} {
		if alternatives := list(schema[keyword]); len(alternatives) > 0 {
			s = both(s, r.choice(alternatives))
		}
	}
	for _, part := range slices.Concat([]any{schema["then"], schema["else"]}, dependents(schema)) {
		if part != nil {
			s = both(s, sometimes(r.resolve(part)))
		}
	}
	return s
}

// target returns the part of the schema that a JSON pointer names, or nil. Nothing is ever fetched.
func (r *resolver) target(reference string) any {
	reference, _ = url.PathUnescape(reference)
	_, pointer, isLocal := strings.Cut(reference, "#")
	if !isLocal || (pointer != "" && pointer[0] != '/') {
		return nil
	}
	part := r.root
	for _, key := range strings.Split(pointer, "/")[1:] {
		if i, err := strconv.Atoi(key); err == nil && i >= 0 && i < len(list(part)) {
			part = list(part)[i]
		} else {
			part = object(part)[strings.ReplaceAll(strings.ReplaceAll(key, "~1", "/"), "~0", "~")]
		}
	}
	return part
}

// choice returns the shape that any of the alternatives fits, with a note on which keys go together.
func (r *resolver) choice(alternatives []any) shape {
	merged := shape{impossible: true}
	var forms []string
	for _, alternative := range alternatives {
		s := r.resolve(alternative)
		if len(s.values) == 1 && len(s.notes) > 0 {
			s.notes = []string{asJSON(s.values[0]) + ": " + strings.Join(s.notes, " ")}
		}
		if keys := keysOf(s); keys != "" {
			forms = union(forms, []string{keys})
		}
		merged = either(merged, s)
	}
	if len(forms) > 1 {
		merged.notes = append(merged.notes, "Give the keys of one of these forms: "+strings.Join(forms, " or ")+".")
	}
	return merged
}

// keysOf writes an object's keys as in {kind: "circle", radius, colour?}.
func keysOf(s shape) string {
	var keys []string
	for _, name := range union(slices.Sorted(maps.Keys(s.properties)), s.required) {
		key := portableKey(name)
		if !slices.Contains(s.required, name) {
			key += "?"
		}
		if values := valuesOf(object(s.properties[name])); len(values) == 1 {
			key += ": " + asJSON(values[0])
		}
		keys = append(keys, key)
	}
	if keys == nil {
		return ""
	}
	return "{" + strings.Join(keys, ", ") + "}"
}

// ownShape reads the keywords of a schema that refer to no other schema for the same value.
func ownShape(schema map[string]any) shape {
	s := shape{values: valuesOf(schema), properties: object(schema["properties"]), required: union(nil, stringsIn(schema["required"]))}
	description, _ := schema["description"].(string)
	title, _ := schema["title"].(string)
	if note := strings.TrimSpace(cmp.Or(description, title)); note != "" {
		s.notes = []string{note}
	}
	for _, keyword := range constraints {
		if value := schema[keyword]; value != nil {
			s.notes = append(s.notes, fmt.Sprintf("(%s: %s)", keyword, text.Shorten(asJSON(value), maxDescription)))
		}
	}
	s.impossible = asJSON(schema["not"]) == "{}"

	if others := schema["additionalProperties"]; others != false {
		s.others = others
	}
	patterns := object(schema["patternProperties"])
	for _, pattern := range slices.Sorted(maps.Keys(patterns)) {
		s.others = anyOf(s.others, patterns[pattern])
		s.notes = append(s.notes, "Keys may match "+pattern+".")
	}
	if positions := slices.Concat(list(schema["prefixItems"]), list(schema["items"])); len(positions) > 0 {
		s.items = map[string]any{"anyOf": positions}
		s.notes = append(s.notes, "Its items, in order: "+text.Shorten(asJSON(positions), maxDescription)+".")
	}
	if items := object(schema["items"]); items != nil {
		s.items = anyOf(s.items, items)
	}
	s.types = typesOf(schema, s)
	return s
}

func valuesOf(schema map[string]any) []any {
	if value, ok := schema["const"]; ok {
		return []any{value}
	}
	return list(schema["enum"])
}

// typesOf returns the types that a schema names, or else those that its other keywords imply.
func typesOf(schema map[string]any, s shape) []string {
	var types []string
	for _, name := range stringsIn(schema["type"]) {
		if name = strings.ToLower(name); slices.Contains(jsonTypes, name) {
			types = append(types, name)
		}
	}
	switch {
	case types != nil:
	case s.values != nil:
		for _, value := range s.values {
			types = append(types, typeOf(value))
		}
	case s.properties != nil || s.others != nil:
		types = []string{"object"}
	case s.items != nil:
		types = []string{"array"}
	default:
		return nil
	}
	if schema["nullable"] == true {
		types = append(types, "null")
	}
	return union(nil, types)
}

func typeOf(value any) string {
	switch value.(type) {
	case string:
		return "string"
	case json.Number:
		return "number"
	case bool:
		return "boolean"
	case map[string]any:
		return "object"
	case []any:
		return "array"
	}
	return "null"
}

// dependents returns the schemas that apply when an object has a certain key.
func dependents(schema map[string]any) (parts []any) {
	for _, keyword := range []string{"dependentSchemas", "dependencies"} {
		byKey := object(schema[keyword])
		for _, key := range slices.Sorted(maps.Keys(byKey)) {
			parts = append(parts, byKey[key])
		}
	}
	return parts
}

// both returns the shape of a value that fits a and b. Where they differ a decides, and b adds what a leaves open.
func both(a, b shape) shape {
	a.impossible = a.impossible || b.impossible
	if a.types == nil {
		a.types = b.types
	}
	if a.values == nil {
		a.values = b.values
	}
	a.notes = union(a.notes, b.notes)
	a.required = union(a.required, b.required)
	// What b says of a value within may hold in only one of its alternatives, so it must not narrow what a says.
	return mergeContents(a, b, func(first, second any) any { return map[string]any{"allOf": []any{first}, "then": second} })
}

// either returns the shape of a value that fits a or b.
func either(a, b shape) shape {
	if a.impossible {
		return b
	}
	if b.impossible {
		return a
	}
	isNull := func(s shape) bool { return slices.Equal(s.types, []string{"null"}) }
	switch {
	case isNull(a):
		a.values = b.values
	case isNull(b):
	case a.values != nil && b.values != nil:
		a.values = slices.Concat(a.values, b.values)
	case a.values != nil || b.values != nil:
		a.notes = union(a.notes, []string{"It may be one of " + asJSON(slices.Concat(a.values, b.values)) + "."})
		a.values = nil
	}
	mayBeObject := func(s shape) bool { return s.types == nil || s.allows("object") }
	if !mayBeObject(a) {
		a.required = b.required
	} else if mayBeObject(b) {
		a.required = slices.DeleteFunc(slices.Clone(a.required), func(name string) bool { return !slices.Contains(b.required, name) })
	}
	if a.types == nil || b.types == nil {
		a.types = nil
	} else {
		a.types = union(a.types, b.types)
	}
	a.notes = union(a.notes, b.notes)
	return mergeContents(a, b, anyOf)
}

// sometimes returns what can be said for certain of a shape that applies only under a condition.
func sometimes(s shape) shape {
	if s.values != nil {
		s.notes = union(s.notes, []string{"In some cases it must be one of " + asJSON(s.values) + "."})
	}
	return shape{types: s.types, notes: s.notes, properties: s.properties, others: s.others, items: s.items}
}

// mergeContents returns a with the schemas of the values within b. Two different ones for the same place are joined.
func mergeContents(a, b shape, join func(first, second any) any) shape {
	merge := func(first, second any) any {
		if first == nil {
			return second
		}
		if second == nil || reflect.DeepEqual(first, second) {
			return first
		}
		return join(first, second)
	}
	if len(b.properties) > 0 {
		properties := maps.Clone(b.properties)
		for name, property := range a.properties {
			properties[name] = merge(property, properties[name])
		}
		a.properties = properties
	}
	a.others = merge(a.others, b.others)
	a.items = merge(a.items, b.items)
	return a
}

// anyOf returns a schema that allows what either does. The first may be missing.
func anyOf(first, second any) any {
	if first == nil {
		return second
	}
	if alternatives := list(object(first)["anyOf"]); alternatives != nil && len(object(first)) == 1 {
		return map[string]any{"anyOf": append(slices.Clip(alternatives), second)}
	}
	return map[string]any{"anyOf": []any{first, second}}
}

// union returns a and the strings of b that it lacks, and changes neither.
func union(a, b []string) []string {
	a = slices.Clip(a)
	for _, s := range b {
		if !slices.Contains(a, s) {
			a = append(a, s)
		}
	}
	return a
}

func object(value any) map[string]any {
	o, _ := value.(map[string]any)
	return o
}

func list(value any) []any {
	l, _ := value.([]any)
	return l
}

// stringsIn returns the strings in a JSON value that is one, or a list.
func stringsIn(value any) (found []string) {
	for _, item := range append([]any{value}, list(value)...) {
		if s, ok := item.(string); ok {
			found = append(found, s)
		}
	}
	return found
}

func asJSON(value any) string {
	data, _ := text.JSON(value) // It holds only what was read from JSON.
	return string(data)
}
