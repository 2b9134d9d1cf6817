package config

import (
	"reflect"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/document"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// decode stores the value in target, and accepts it as people write it: keys in any case, a list as one string with
// commas, a number in quotes. An unset value leaves target alone. The keys of a struct are its json tags.
func (f field) decode(target reflect.Value) error {
	if f.unset() && (f.Kind == document.Null || target.Kind() != reflect.String) {
		return nil
	}
	switch kind := target.Kind(); {
	case kind == reflect.Pointer:
		target.Set(reflect.New(target.Type().Elem()))
		return f.decode(target.Elem())
	case kind == reflect.Slice:
		return f.decodeList(target)
	case (kind != reflect.Map && kind != reflect.Struct) || target.Type() == reflect.TypeFor[policy.Rule]():
		return f.decodeScalar(target)
	case f.Kind != document.Map:
		return f.errorf("expected keys with their values")
	case kind == reflect.Map:
		return f.decodeMap(target)
	}
	for _, child := range f.children() {
		if err := child.decodeField(target, nil); err != nil {
			return err
		}
	}
	return nil
}

// decodeField stores the value in the field of the struct target that has its key. If there is none, the error lists
// the struct's keys and others, which are the keys that the caller handles.
func (f field) decodeField(target reflect.Value, others []string) error {
	keys := slices.Clone(others)
	for member, value := range target.Fields() {
		key, _, _ := strings.Cut(member.Tag.Get("json"), ",")
		if key == f.name() {
			return f.decode(value)
		}
		keys = append(keys, key)
	}
	slices.Sort(keys)
	f.path = strings.TrimSuffix(strings.TrimSuffix(f.path, f.Key), ".")
	return f.errorf("unknown key %q: the keys are %s", text.Shorten(f.Key, 40), strings.Join(keys, ", "))
}

func (f field) decodeMap(target reflect.Value) error {
	target.Set(reflect.MakeMap(target.Type()))
	for _, child := range f.children() {
		value := reflect.New(target.Type().Elem()).Elem()
		if err := child.decode(value); err != nil {
			return err
		}
		if !child.unset() || !value.IsZero() {
			target.SetMapIndex(reflect.ValueOf(strings.TrimSpace(child.Key)), value)
		}
	}
	return nil
}

func (f field) decodeList(target reflect.Value) error {
	items := f.children()
	switch f.Kind {
	case document.Map:
		items = []field{f}
	case document.String, document.Literal:
		for _, item := range splitOutsideBrackets(f.Text) {
			items = append(items, field{&document.Node{Kind: document.String, Line: f.Line, Text: item}, f.path})
		}
	}
	list := reflect.MakeSlice(target.Type(), 0, len(items))
	for _, item := range items {
		if item.unset() {
			continue
		}
		list = reflect.Append(list, reflect.Zero(target.Type().Elem()))
		if err := item.decode(list.Index(list.Len() - 1)); err != nil {
			return err
		}
	}
	target.Set(list)
	return nil
}

// splitOutsideBrackets splits a list at its commas and line ends, but not inside a rule such as Edit({a,b}/**).
func splitOutsideBrackets(s string) (items []string) {
	var depth, start int
	for i, r := range s {
		switch {
		case r == '(' || r == '{':
			depth++
		case r == ')' || r == '}':
			depth--
		case (r == ',' || r == '\n') && depth <= 0:
			items = append(items, s[start:i])
			start = i + 1
		}
	}
	return append(items, s[start:])
}

func (f field) decodeScalar(target reflect.Value) (err error) {
	if f.IsCollection() {
		return f.errorf("expected one value; put quotes around one that holds a colon or brackets")
	}
	value := strings.TrimSpace(f.Text)
	switch target := target.Addr().Interface().(type) {
	case *string:
		// A command or a header may start with a variable that is filled in later.
		if !f.unset() || f.name() == "command" || f.name() == "api_key_command" || strings.Contains(f.path, ".headers.") {
			*target = value
		}
	case *policy.Rule:
		*target, err = policy.ParseRule(value)
	case *bool:
		*target, err = parseBool(value)
	case *float64:
		*target, err = parseNumber(value)
	case *int:
		var count int64
		count, err = parseCount(value)
		*target = int(count)
	}
	if err != nil {
		return f.errorf("%v", err)
	}
	return nil
}
