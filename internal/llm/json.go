package llm

import (
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

func jsonString(text string) string { return string(gjson.AppendJSONString(nil, text)) }

func jsonArray(items []string) string { return "[" + strings.Join(items, ",") + "]" }

func jsonObject(members []string) string { return "{" + strings.Join(members, ",") + "}" }

// objectOrEmpty returns a call's arguments if they are a JSON object, and else {}. Providers reject anything else in
// the history, some of them with a 500 on every later request.
func objectOrEmpty(arguments string) string {
	if strings.HasPrefix(strings.TrimSpace(arguments), "{") && json.Valid([]byte(arguments)) {
		return arguments
	}
	return "{}"
}

// compact removes the indentation that some providers send, which would be stored and sent again at every step.
func compact(document string) string { return gjson.Get(document, "@ugly").Raw }

// patch sets one value in valid JSON, and keeps every other byte.
func patch(document, path, value string) string {
	patched, err := sjson.SetRaw(document, path, value)
	if err != nil {
		return document
	}
	return patched
}
