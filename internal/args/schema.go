// Package args derives a tool's schema from a struct, and reads arguments into it the way models really send them.
//
// A field is named by its json tag, and is required unless that tag has omitempty or omitzero. Its jsonschema tag
// is its description, and its enum tag lists its values, with commas. A required string may be empty.
//
// Two more tags serve the habits that models bring from other programs, at no cost to the schema. An alias tag lists other
// names for the argument, with commas. An optional argument with unlisted:"true" is read, but not shown.
package args

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// Spec describes the arguments of one tool. It is not changed once made.
type Spec[T any] struct {
	schema   *jsonschema.Schema // what is read
	unlisted []string
	aliases  map[string]string // the name of an argument, by each of its other names
	choices  map[string][]any  // values that are shown for an argument, and left to the tool to check
}

// For returns the arguments that struct T describes. It panics if T has a field that JSON cannot hold.
func For[T any]() Spec[T] {
	schema, err := jsonschema.For[T](nil)
	if err != nil || schema.Type != "object" {
		panic(fmt.Sprintf("tool arguments must be a struct of JSON values, and %s is not: %v", reflect.TypeFor[T](), err))
	}
	flatten(schema)
	s := Spec[T]{schema: schema, aliases: map[string]string{}, choices: map[string][]any{}}
	if kind := reflect.TypeFor[T](); kind.Kind() == reflect.Struct {
		for _, field := range reflect.VisibleFields(kind) {
			s.readTags(field.Tag)
		}
	}
	return s
}

func (s *Spec[T]) readTags(tag reflect.StructTag) {
	name, _, _ := strings.Cut(tag.Get("json"), ",")
	if values := tag.Get("enum"); values != "" {
		s.schema.Properties[name].Enum = enum(strings.Split(values, ","))
	}
	if aliases := tag.Get("alias"); aliases != "" {
		for alias := range strings.SplitSeq(aliases, ",") {
			s.aliases[alias] = name
		}
	}
	if tag.Get("unlisted") == "true" {
		s.unlisted = append(s.unlisted, name)
	}
}

// flatten removes what some clients and providers reject: list-valued types and additionalProperties: false.
func flatten(schema *jsonschema.Schema) {
	if schema == nil {
		return
	}
	if len(schema.Types) > 0 {
		schema.Type = schema.Types[len(schema.Types)-1] // the one after "null"
		schema.Types = nil
	}
	if extra := schema.AdditionalProperties; extra != nil && extra.Type == "" && extra.Types == nil {
		schema.AdditionalProperties = nil
	}
	flatten(schema.Items)
	flatten(schema.AdditionalProperties)
	for _, property := range schema.Properties {
		flatten(property)
	}
}

func enum(values []string) (list []any) {
	for _, value := range values {
		list = append(list, value)
	}
	return list
}

// Describe returns a copy in which the named argument has this description and, if any are given, lists these values.
// Decode leaves it to the tool to check them, since that may know more names for them.
func (s Spec[T]) Describe(name, description string, values ...string) Spec[T] {
	s.schema = withOwnProperties(s.schema)
	s.schema.Properties[name] = new(*s.schema.Properties[name])
	s.schema.Properties[name].Description = description
	s.choices = maps.Clone(s.choices)
	s.choices[name] = enum(values)
	return s
}

// Without returns a copy that lacks the named optional arguments.
func (s Spec[T]) Without(names ...string) Spec[T] {
	s.schema = withOwnProperties(s.schema)
	for _, name := range names {
		delete(s.schema.Properties, name)
	}
	s.schema.PropertyOrder = slices.DeleteFunc(slices.Clone(s.schema.PropertyOrder), func(name string) bool {
		return slices.Contains(names, name)
	})
	return s
}

// withOwnProperties returns a copy in which properties may be replaced. They are still shared, so none may be changed.
func withOwnProperties(schema *jsonschema.Schema) *jsonschema.Schema {
	schema = new(*schema)
	schema.Properties = maps.Clone(schema.Properties)
	return schema
}

// shown returns the schema as a model gets it.
func (s Spec[T]) shown() *jsonschema.Schema {
	schema := s.Without(s.unlisted...).schema
	for name, property := range schema.Properties {
		if values := s.choices[name]; values != nil {
			schema.Properties[name] = new(*property)
			schema.Properties[name].Enum = values
		}
	}
	return schema
}

// Schema returns the JSON Schema of the arguments.
func (s Spec[T]) Schema() json.RawMessage {
	schema := s.shown()
	if len(schema.Properties) == 0 {
		return json.RawMessage(`{"type":"object","properties":{}}`)
	}
	data, err := json.Marshal(schema)
	if err != nil {
		panic(err) // For made it, from plain values
	}
	return data
}
