package config

import (
	"reflect"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// decode stores n in target as people write it: keys in any case, a list as one string with commas, a number in
// quotes. A key that is empty or a placeholder leaves target alone. The keys of a struct are its json tags.
func (n node) decode(target reflect.Value) error {
	if n.unset() && (n.kind == nullNode || target.Kind() != reflect.String) {
		return nil
	}
	switch kind := target.Kind(); {
	case kind == reflect.Pointer:
		target.Set(reflect.New(target.Type().Elem()))
		return n.decode(target.Elem())
	case kind == reflect.Slice:
		return n.decodeList(target)
	case kind != reflect.Map && kind != reflect.Struct || target.Type() == reflect.TypeFor[policy.Rule]():
		return n.decodeScalar(target)
	case n.kind != mapNode:
		return n.errorf("expected keys with their values")
	case kind == reflect.Map:
		return n.decodeMap(target)
	}
	for _, child := range n.children {
		if err := child.decodeField(target, nil); err != nil {
			return err
		}
	}
	return nil
}

func (n node) unset() bool {
	return n.kind == nullNode || n.kind == scalarNode && pasted(n.text) == ""
}

// name is the key in the form in which we spell keys.
func (n node) name() string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimSpace(n.key)), "-", "_")
}

// decodeField stores n in the field of target that has its key. others are the keys that the caller handles.
func (n node) decodeField(target reflect.Value, others []string) error {
	keys := slices.Clone(others)
	for field, value := range target.Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if key == n.name() {
			return n.decode(value)
		}
		keys = append(keys, key)
	}
	slices.Sort(keys)
	n.path = strings.TrimSuffix(strings.TrimSuffix(n.path, n.key), ".")
	return n.errorf("unknown key %q: the keys are %s", text.Shorten(n.key, 40), strings.Join(keys, ", "))
}

func (n node) decodeMap(target reflect.Value) error {
	target.Set(reflect.MakeMap(target.Type()))
	for _, child := range n.children {
		value := reflect.New(target.Type().Elem()).Elem()
		if err := child.decode(value); err != nil {
			return err
		}
		if !child.unset() || !value.IsZero() {
			target.SetMapIndex(reflect.ValueOf(strings.TrimSpace(child.key)), value)
		}
	}
	return nil
}

func (n node) decodeList(target reflect.Value) error {
	items := n.children
	switch n.kind {
	case mapNode:
		items = []node{n}
	case scalarNode:
		for _, item := range splitOutsideBrackets(n.text) {
			items = append(items, node{kind: scalarNode, line: n.line, path: n.path, text: item})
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
	depth, start := 0, 0
	for i, r := range s {
		switch {
		case r == '(' || r == '{':
			depth++
		case r == ')' || r == '}':
			depth--
		case (r == ',' || r == '\n') && depth <= 0:
			items, start = append(items, s[start:i]), i+1
		}
	}
	return append(items, s[start:])
}

func (n node) decodeScalar(target reflect.Value) (err error) {
	if n.kind != scalarNode {
		return n.errorf("expected one value; put quotes around one that holds a colon or brackets")
	}
	value := strings.TrimSpace(n.text)
	switch target := target.Addr().Interface().(type) {
	case *string:
		// A command or a header may start with a variable that is filled in later.
		if !n.unset() || n.name() == "command" || n.name() == "api_key_command" || strings.Contains(n.path, ".headers.") {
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
		return n.errorf("%v", err)
	}
	return nil
}
