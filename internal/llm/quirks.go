package llm

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"
)

// quirks is a set of workarounds that one model needs in its requests. The same server software runs under many
// addresses and names, so most are learned from an error, after which the request is sent again at once.
type quirks uint32

const (
	noImages       quirks = 1 << iota
	noPatterns            // llama-server refuses a schema with an unanchored pattern
	strictTurns           // Mistral: only an assistant message may precede a user message, and call ids have 9 characters
	newTokenLimit         // OpenAI's reasoning models want max_completion_tokens; Ollama knows only max_tokens
	needsReasoning        // DeepSeek and Kimi want reasoning_content beside every call, even another model's
	noEncryption          // a Responses model that does not reason refuses to include encrypted reasoning
	noThinking            // the stored thinking was refused, as after a change of account
)

// permanent returns the quirks that are true of a model, and not just of the conversation that failed.
func (q quirks) permanent() quirks { return q &^ (noThinking | noImages) }

func (q quirks) has(quirk quirks) bool { return q&quirk != 0 }

// parameters returns a tool's schema in a form that the model accepts.
func (q quirks) parameters(schema json.RawMessage) json.RawMessage {
	if len(schema) == 0 {
		return json.RawMessage(`{"type":"object","properties":{}}`)
	}
	if !bytes.Contains(schema, []byte(`"properties"`)) { // OpenAI insists on it
		schema = json.RawMessage(patch(string(schema), "properties", "{}"))
	}
	if q.has(noPatterns) {
		return json.RawMessage(withoutUnanchoredPatterns(gjson.ParseBytes(schema)))
	}
	return schema
}

func withoutUnanchoredPatterns(schema gjson.Result) string {
	if schema.Type != gjson.JSON {
		return schema.Raw
	}
	var kept []string
	for key, value := range schema.All() {
		anchored := strings.HasPrefix(value.Str, "^") && strings.HasSuffix(value.Str, "$")
		switch {
		case schema.IsArray():
			kept = append(kept, withoutUnanchoredPatterns(value))
		case key.Str != "pattern" || value.Type != gjson.String || anchored:
			kept = append(kept, key.Raw+":"+withoutUnanchoredPatterns(value))
		}
	}
	if schema.IsArray() {
		return jsonArray(kept)
	}
	return jsonObject(kept)
}
