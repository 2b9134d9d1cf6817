package chat

import (
	"encoding/json"

	"github.com/tidwall/gjson"
)

// chunk is one event of a stream, or a whole answer. Of its choices it has the first.
type chunk struct {
	hasChoice      bool
	delta, message members
	finishReason   string

	usage, groqUsage json.RawMessage
	groqError        string
}

// readChunk reports false for data of the wrong shape. A stream has a chunk for each token, so this does without reflection.
func readChunk(data string) (c chunk, ok bool) {
	if !json.Valid([]byte(data)) { // gjson's own check has no limit on depth
		return chunk{}, false
	}
	whole := gjson.Parse(data)
	ok = isObjectOrNull(whole)
	for name, value := range whole.ForEach {
		switch name.Str {
		case "choices":
			ok = ok && c.readChoices(value)
		case "usage":
			c.usage = []byte(value.Raw)
		case "x_groq":
			failure := value.Get("error")
			c.groqUsage, c.groqError = []byte(value.Get("usage").Raw), failure.Str
			ok = ok && isObjectOrNull(value) && isStringOrNull(failure)
		}
	}
	return c, ok
}

func (c *chunk) readChoices(choices gjson.Result) (ok bool) {
	if !choices.IsArray() {
		return choices.Type == gjson.Null
	}
	choice := choices.Get("0")
	c.hasChoice, ok = choice.Exists(), isObjectOrNull(choice)
	for name, value := range choice.ForEach {
		switch name.Str {
		case "delta":
			c.delta, ok = membersOf(value), ok && isObjectOrNull(value)
		case "message":
			c.message, ok = membersOf(value), ok && isObjectOrNull(value)
		case "finish_reason":
			c.finishReason, ok = value.Str, ok && isStringOrNull(value)
		}
	}
	return ok
}

// membersOf returns nil for anything but an object.
func membersOf(object gjson.Result) members {
	if !object.IsObject() {
		return nil
	}
	all := members{}
	for name, value := range object.ForEach {
		all[name.Str] = []byte(value.Raw)
	}
	return all
}

func isObjectOrNull(value gjson.Result) bool { return value.IsObject() || value.Type == gjson.Null }

func isStringOrNull(value gjson.Result) bool {
	return value.Type == gjson.String || value.Type == gjson.Null
}
