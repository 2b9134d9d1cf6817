// Package args derives a tool's schema from a struct, and reads arguments into it the way models really send them.
//
// A field is named by its json tag, and is required unless that tag has omitempty or omitzero. Its jsonschema tag
// is its description, and its enum tag lists its values, with commas. A required string may be empty.
package args

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// Spec describes the arguments of one tool. It is not changed once made.
type Spec[T any] struct {
	schema *jsonschema.Schema
}

// For returns the arguments that struct T describes. It panics if T has a field that JSON cannot hold.
func For[T any]() Spec[T] {
	schema, err := jsonschema.For[T](nil)
	if err != nil || schema.Type != "object" {
		panic(fmt.Sprintf("tool arguments must be a struct of JSON values, and %s is not: %v", reflect.TypeFor[T](), err))
	}
	flatten(schema)
	if kind := reflect.TypeFor[T](); kind.Kind() == reflect.Struct {
		for _, field := range reflect.VisibleFields(kind) {
			if values := field.Tag.Get("enum"); values != "" {
				name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
				schema.Properties[name].Enum = enum(strings.Split(values, ","))
			}
		}
	}
	return Spec[T]{schema}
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

// Describe returns a copy in which the named argument has this description and, if any are given, only these values.
func (s Spec[T]) Describe(name, description string, values ...string) Spec[T] {
	schema := s.schema.CloneSchemas()
	schema.Properties[name].Description = description
	schema.Properties[name].Enum = enum(values)
	return Spec[T]{schema}
}

// Without returns a copy that lacks the named optional arguments.
func (s Spec[T]) Without(names ...string) Spec[T] {
	schema := s.schema.CloneSchemas()
	for _, name := range names {
		delete(schema.Properties, name)
	}
	schema.PropertyOrder = slices.DeleteFunc(slices.Clone(schema.PropertyOrder), func(name string) bool {
		return slices.Contains(names, name)
	})
	return Spec[T]{schema}
}

// Schema returns the JSON Schema of the arguments.
func (s Spec[T]) Schema() json.RawMessage {
	if len(s.schema.Properties) == 0 {
		return json.RawMessage(`{"type":"object","properties":{}}`)
	}
	data, err := json.Marshal(s.schema)
	if err != nil {
		panic(err) // For made it, from plain values
	}
	return data
}
