package mcpclient

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

const (
	// maxNesting is how deep a portable schema goes. What lies deeper is written into a description.
	maxNesting   = 8
	maxEnum      = 250
	bytesPerStep = 32
	// jsonPrefix marks a string that stands for another JSON value.
	jsonPrefix = "json:"
)

// oddInKey matches what Anthropic refuses in a property's name.
var oddInKey = text.Regexp(`[^A-Za-z0-9_.-]+`)

// A portable is a schema in the part of JSON Schema that every provider takes. A provider refuses the whole request for one
// tool with more, and a worker's tools must also suit its fallback models. All else is said in the description.
type portable struct {
	Type        string               `json:"type"`
	Description string               `json:"description,omitempty"`
	Enum        []string             `json:"enum,omitempty"`
	Properties  map[string]*portable `json:"properties,omitempty"` // llama.cpp takes an empty map to allow no keys
	Required    []string             `json:"required,omitempty"`
	Items       *portable            `json:"items,omitempty"`
}

// An inputSchema is a tool's schema as its server wrote it.
type inputSchema struct {
	root  any
	order []string // of its properties
}

func newInputSchema(listed mcp.ToolInputSchema) inputSchema {
	listed.Type = "object"
	root, _ := decode(asJSON(listed))
	return inputSchema{root: root, order: listed.PropertyOrder}
}

// portable returns the schema that a model is given, with as many of its levels as fit in maxSchema bytes.
// It returns nil if not even the first does.
func (s inputSchema) portable() json.RawMessage {
	for _, levels := range []int{3 * maxNesting, 8, 6, 4, 3, 2, 1} {
		c := converter{resolver: resolver{root: s.root}, levels: levels}
		top := c.convert(c.resolve(s.root), 0)
		schema := mcp.ToolInputSchema{Type: "object", Properties: map[string]any{}, Required: top.Required}
		for key, property := range top.Properties {
			schema.Properties[key] = property
		}
		for _, name := range s.order {
			schema.PropertyOrder = append(schema.PropertyOrder, portableKey(name))
		}
		if top.Description != "" {
			schema.AdditionalFields = map[string]any{"description": top.Description}
		}
		if data, err := json.Marshal(schema); err == nil && len(data) <= maxSchema && c.steps <= maxSteps {
			return data
		}
	}
	return nil
}

// A converter makes the portable form of one schema.
type converter struct {
	resolver
	levels    int     // of objects and arrays, past which their contents are only named
	enclosing []shape // the objects and arrays around the value that is being converted
}

// convert returns the portable form of a shape that lies nesting levels deep.
func (c *converter) convert(s shape, nesting int) *portable {
	p := &portable{Type: s.soleType()}
	notes := slices.Clone(s.notes)
	switch p.Type {
	case "":
		p.Type = "string"
		notes = append(notes, c.describeMixed(s)...)
	case "object":
		notes = append(notes, c.addProperties(p, s, nesting)...)
	case "array":
		p.Items = c.items(s, nesting)
	}
	if p.Enum = s.enum(); p.Enum == nil && s.values != nil {
		notes = append(notes, "One of "+asJSON(s.values)+".")
	}
	// Text counts as work too, since a schema within a description within a schema is escaped again at each level.
	description := strings.Join(notes, " ")
	if c.steps += len(description) / bytesPerStep; c.steps <= maxSteps {
		p.Description = description
	}
	return p
}

// within returns the portable form of a value inside another.
func (c *converter) within(outer, inner shape, nesting int) *portable {
	c.enclosing = append(c.enclosing, outer)
	p := c.convert(inner, nesting)
	c.enclosing = c.enclosing[:len(c.enclosing)-1]
	return p
}

// recurs reports whether a shape has the same contents as one around it.
func (c *converter) recurs(s shape) bool {
	return slices.ContainsFunc(c.enclosing, func(outer shape) bool {
		return reflect.DeepEqual([]any{outer.properties, outer.others, outer.items}, []any{s.properties, s.others, s.items})
	})
}

// addProperties gives an object its properties, and returns notes on those that it cannot hold.
func (c *converter) addProperties(p *portable, s shape, nesting int) (notes []string) {
	switch {
	case len(s.properties) == 0 && len(s.required) == 0 && s.others == nil:
		return nil
	case c.recurs(s):
		return []string{strings.TrimSpace("It has the same form as an object around it. " + keysOf(s))}
	case len(c.enclosing) >= c.levels:
		return []string{strings.TrimSpace("Its schema is too large to show. " + keysOf(s))}
	case nesting >= maxNesting:
		return []string{"Its schema: " + asJSON(c.convert(s.as("object"), 0))}
	}
	p.Properties = map[string]*portable{}
	// The required ones come first, in the server's order.
	for _, name := range union(s.required, slices.Sorted(maps.Keys(s.properties))) {
		property := c.resolve(s.properties[name])
		if property.impossible {
			continue
		}
		if s.properties[name] == nil { // Gemini and Moonshot refuse a required name that is no property.
			notes = append(notes, fmt.Sprintf("It must have the key %q.", name))
			continue
		}
		key := portableKey(name)
		if key != name {
			property.notes = union([]string{fmt.Sprintf("It stands for %q.", name)}, property.notes)
		}
		if s.isNullIfAbsent(name, property) {
			property.notes = union(property.notes, []string{"Leave it out for null."})
		} else if slices.Contains(s.required, name) {
			p.Required = append(p.Required, key)
		} else if _, hasDefault := object(s.properties[name])["default"]; !hasDefault && property.isTextOrNull() {
			property.notes = union(property.notes, []string{"For null, write " + jsonPrefix + "null."})
		}
		p.Properties[key] = c.within(s, property, nesting+1)
	}
	if len(object(s.others)) > 0 {
		notes = append(notes, "It may have other keys, whose values fit "+asJSON(c.within(s, c.resolve(s.others), 0))+".")
	} else if s.others != nil {
		notes = append(notes, "It may have any other keys.")
	}
	return notes
}

// items returns the schema of an array's items, without which OpenAI and Gemini refuse it.
func (c *converter) items(s shape, nesting int) *portable {
	item := c.resolve(s.items)
	if item.items != nil && (c.recurs(s) || len(c.enclosing) >= c.levels) {
		item = shape{types: item.types, notes: []string{"An array here is like the one around it."}}
	}
	return c.within(s, item, nesting+1)
}

// describeMixed returns the notes for a value that has no one type, and so is offered as a string.
func (c *converter) describeMixed(s shape) []string {
	notes := []string{"It may be any JSON value."}
	if s.types != nil {
		notes = []string{"Its type is " + strings.Join(s.types, " or ") + "."}
	}
	notes = append(notes, "Write a value that is not a string as "+jsonPrefix+" and then its JSON.")
	if len(s.properties) > 0 || s.others != nil {
		notes = append(notes, "As an object: "+asJSON(c.convert(s.as("object"), 0)))
	}
	if s.items != nil {
		notes = append(notes, "As an array: "+asJSON(c.convert(s.as("array"), 0)))
	}
	return notes
}

// as returns the contents of a shape, for a value of one type.
func (s shape) as(jsonType string) shape {
	return shape{types: []string{jsonType}, required: s.required, properties: s.properties, others: s.others, items: s.items}
}

// soleType returns the one type, null aside, that all the values of a shape have, or "".
func (s shape) soleType() string {
	types := slices.DeleteFunc(slices.Clone(s.types), func(name string) bool {
		return name == "null" || (name == "integer" && s.allows("number"))
	})
	if len(types) != 1 {
		return ""
	}
	return types[0]
}

// enum returns the shape's values if they can be an enum. Gemini takes only strings that are not empty, and xAI no slash.
func (s shape) enum() []string {
	values := stringsIn(s.values)
	isOdd := func(value string) bool { return value == "" || strings.Contains(value, "/") }
	if s.soleType() != "string" || len(values) > maxEnum || slices.ContainsFunc(values, isOdd) {
		return nil
	}
	return union(nil, values)
}

// isTextOrNull reports whether a value may be any string or null. Servers often clear a field that is given as null.
func (s shape) isTextOrNull() bool {
	return s.soleType() == "string" && s.values == nil && s.allows("null")
}

// isNullIfAbsent reports whether a property is required but may be null. A portable schema has no null, so it is optional there.
func (s shape) isNullIfAbsent(name string, property shape) bool {
	return property.allows("null") && slices.Contains(s.required, name)
}

// portableKey returns a property's name in a form that providers take. One that must change ends in a hash, to stay unique.
func portableKey(name string) string {
	if name != "" && len(name) <= maxName && !oddInKey().MatchString(name) {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%s_%x", text.Head(strings.Trim(oddInKey().ReplaceAllString(name, "_"), "_"), maxName-7), sum[:3])
}
