package dashboard

import (
	"encoding/json"
	"slices"

	"github.com/tidwall/gjson"
)

type argument struct{ name, value string }

// arguments returns a call's arguments in the model's order, with strings unquoted. If the call is not a JSON object,
// or has too many fields to read, it comes back whole as one argument.
func arguments(call string) (all []argument) {
	const limit = 20
	whole := []argument{{"arguments", call}}
	fields := gjson.Parse(call)
	if !fields.IsObject() || !json.Valid([]byte(call)) {
		return whole
	}
	for name, field := range fields.ForEach {
		if len(all) == limit {
			return whole
		}
		value := field.Raw
		_ = json.Unmarshal([]byte(value), &value) // changes only a string
		all = append(all, argument{name.Str, value})
	}
	return all
}

// languageOf returns the language, or the file, whose code an argument of a call holds.
func languageOf(name string, all []argument) string {
	file := slices.IndexFunc(all, func(a argument) bool { return a.name == "file_path" })
	switch {
	case name == "command":
		return "shell"
	case name == "arguments":
		return "json"
	case file >= 0 && slices.Contains([]string{"content", "old_string", "new_string"}, name):
		return all[file].value
	}
	return ""
}
