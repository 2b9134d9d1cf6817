package mcpclient

import (
	"reflect"
	"slices"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"
)

// plainObject returns a tool's schema as an object with properties and no choice at its top, since providers refuse the
// whole request for one tool that has another form. Every alternative's arguments stay, and the tool's server still
// checks how they are combined.
func plainObject(schema mcp.ToolInputSchema) mcp.ToolInputSchema {
	flat := flattener{definitions: schema.Defs, properties: map[string]any{}, visited: map[string]bool{}}
	for name, property := range schema.Properties {
		flat.add(name, property)
	}
	for _, name := range flat.compose(schema.AdditionalFields) {
		if !slices.Contains(schema.Required, name) {
			schema.Required = append(schema.Required, name)
		}
	}
	for _, keyword := range []string{"allOf", "anyOf", "oneOf", "$ref", "enum", "not"} {
		delete(schema.AdditionalFields, keyword)
	}
	schema.Type = "object"
	schema.Properties = flat.properties
	return schema
}

// A flattener gathers the properties of the schemas that make up a tool's.
type flattener struct {
	definitions map[string]any
	properties  map[string]any
	visited     map[string]bool // the references that have been followed, which may form a cycle
}

// add gathers a property. One that alternatives describe differently may have any of those forms.
func (f flattener) add(name string, property any) {
	if earlier, ok := f.properties[name]; ok && !reflect.DeepEqual(earlier, property) {
		property = map[string]any{"anyOf": []any{earlier, property}}
	}
	f.properties[name] = property
}

// compose gathers the properties of the schemas that schema refers to or combines. It returns the names that are required
// whichever alternative is taken.
func (f flattener) compose(schema map[string]any) (required []string) {
	if reference, ok := schema["$ref"].(string); ok && !f.visited[reference] {
		f.visited[reference] = true
		required = f.include(f.definitions[reference[strings.LastIndex(reference, "/")+1:]])
	}
	parts, _ := schema["allOf"].([]any)
	for _, part := range parts {
		required = append(required, f.include(part)...)
	}
	for _, keyword := range []string{"anyOf", "oneOf"} {
		alternatives, _ := schema[keyword].([]any)
		var common []string
		for i, alternative := range alternatives {
			names := f.include(alternative)
			if i == 0 {
				common = names
			} else {
				common = slices.DeleteFunc(common, func(name string) bool { return !slices.Contains(names, name) })
			}
		}
		required = append(required, common...)
	}
	return required
}

// include is compose for a part of a tool's schema, with that part's own properties and required names.
func (f flattener) include(part any) []string {
	schema, _ := part.(map[string]any)
	properties, _ := schema["properties"].(map[string]any)
	for name, property := range properties {
		f.add(name, property)
	}
	required := f.compose(schema)
	names, _ := schema["required"].([]any)
	for _, name := range names {
		if name, ok := name.(string); ok {
			required = append(required, name)
		}
	}
	return required
}
