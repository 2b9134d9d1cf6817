package fault

import (
	"fmt"
	"strings"
	"testing"
)

// refusal is what an error says to change in a request.
type refusal struct {
	quirk   Quirks
	setting Setting
}

// holdRefusals checks that each message, or whole body, means the refusal under every status that gateways give to one.
func holdRefusals(t *testing.T, want refusal, messages map[string]string) {
	t.Helper()
	for name, body := range messages {
		t.Run(name, func(t *testing.T) {
			if !strings.HasPrefix(body, "{") {
				body = fmt.Sprintf(`{"error":{"message":%q}}`, body)
			}
			for _, status := range []int{200, 400, 422, 429, 500} {
				got := FromResponse(status, nil, body)
				if (refusal{got.Quirk, got.Setting}) != want || (want != refusal{} && got.Kind != Rejected) {
					t.Fatalf("under %d, got %+v", status, *got)
				}
			}
		})
	}
}

func TestARefusedTemperature(t *testing.T) {
	holdRefusals(t, refusal{setting: Temperature}, map[string]string{
		"OpenAI parameter":   "Unsupported parameter: 'temperature' is not supported with this model.",
		"OpenAI value":       "Unsupported value: 'temperature' does not support 0.2 with this model. Only the default (1) value is supported.",
		"OpenAI range":       "Invalid 'temperature': decimal above maximum value.",
		"only as param":      `{"error":{"message":"Not with this model.","param":"temperature"}}`,
		"Anthropic":          "`temperature` is deprecated for this model.",
		"Anthropic thinking": "`temperature` may only be set to 1 when thinking is enabled.",
		"Anthropic range":    "temperature: range: 0..1",
		"Bedrock":            "Malformed input request: #: extraneous key [temperature] is not permitted",
		"Gemini":             "* GenerateContentRequest.generation_config.temperature: temperature must be in the range [0.0, 2.0].",
		"Vertex":             "Unable to submit request because it has a temperature value of 3 but the supported range is from 0 to 2.",
		"Mistral":            `{"object":"error","message":{"detail":[{"loc":["body","temperature"],"msg":"Too high","input":3}]}}`,
		"Groq":               "'temperature' : number must be at most 2",
		"Kimi":               "invalid temperature: only 1 is allowed for this model",
		"LiteLLM":            "litellm.UnsupportedParamsError: O-series models don't support temperature=0.2.",
		"OpenRouter":         `{"error":{"message":"Provider returned error","metadata":{"raw":"{\"message\":\"temperature is not supported\"}"}}}`,
	})
}

func TestARefusedEffort(t *testing.T) {
	holdRefusals(t, refusal{setting: Effort}, map[string]string{
		"OpenAI parameter":   "Unsupported parameter: 'reasoning.effort' is not supported with this model.",
		"OpenAI value":       "Unsupported value: 'minimal' is not supported with the 'm' model. Supported values are: 'low' and 'high'.",
		"Azure":              "Unrecognized request argument supplied: reasoning_effort",
		"Anthropic level":    "This model does not support effort level 'xhigh'. Supported levels: high, low, max, medium.",
		"Anthropic none":     "This model does not support the effort parameter.",
		"Anthropic adaptive": "adaptive thinking is not supported on this model",
		"Anthropic disabled": `"thinking.type.disabled" is not supported for this model.`,
		"Anthropic off":      `To turn thinking off on this model, send "thinking": {"type": "between_tools"} instead.`,
		"Anthropic budget":   "`max_tokens` must be greater than `thinking.budget_tokens`.",
		"Anthropic schema":   "output_config.effort: Input should be 'low', 'medium' or 'high'",
		"Gemini level":       "Thinking level MINIMAL is not supported for this model.",
		"Gemini thoughts":    "thinking_config.include_thoughts is only enabled when thinking is enabled.",
		"Gemini enum":        "Invalid value at 'generation_config.thinking_config.thinking_level'",
		"Gemini budget":      "Budget 0 is invalid. This model only works in thinking mode.",
		"Vertex":             "Unable to submit request because The model does not support setting thinking_budget to 0",
		"Mistral":            "reasoning_effort='low' is not supported for this model. Supported values: high, none",
		"Mistral none":       "reasoning_effort is not enabled for this model",
		"Groq":               "`reasoning_effort` must be one of `none` or `default`",
		"xAI":                `{"code":"Client specified an invalid argument","error":"Model m does not support parameter reasoningEffort."}`,
		"DeepSeek":           "Failed to deserialize the JSON body into the target type: reasoning_effort: unknown variant `huge`",
		"Ollama":             `"llama3" does not support thinking`,
		"Ollama value":       `invalid think value: "max" (must be "high", "medium", "low", true, or false)`,
		"OpenRouter":         "Reasoning is mandatory for this endpoint and cannot be disabled.",
		"LiteLLM":            "openai does not support parameters: ['reasoning_effort'], for model=m.",
	})
}

func TestRefusedThinking(t *testing.T) {
	holdRefusals(t, refusal{quirk: NoThinking}, map[string]string{
		"Anthropic signature": "messages.3.content.0: Invalid `signature` in `thinking` block. The block is bound to a different conversation.",
		"Anthropic redacted":  "messages.1.content.0: Invalid `data` in `redacted_thinking` block",
		"Anthropic changed":   "`thinking` or `redacted_thinking` blocks in the latest assistant message cannot be modified.",
		"Gemini":              "Corrupted thought signature.",
		"OpenAI encrypted":    `{"error":{"code":"invalid_encrypted_content","message":"no"}}`,
		"OpenAI item":         "Item 'rs_1' of type 'reasoning' was provided without its required following item.",
		"xAI":                 "Could not decrypt the provided encrypted_content.",
		"Groq":                "'messages.2' : property 'reasoning_content' is unsupported",
	})
}

func TestARefusedStream(t *testing.T) {
	holdRefusals(t, refusal{quirk: NoStreamUsage}, map[string]string{
		"usage: Azure":   "Unknown parameter: 'stream_options'.",
		"usage: Mistral": `{"detail":[{"loc":["body","stream_options"],"msg":"Extra inputs are not permitted","input":{}}]}`,
	})
	holdRefusals(t, refusal{quirk: NoStream}, map[string]string{
		"unverified":  "Your organization must be verified to stream this model.",
		"OpenAI":      "Unsupported value: 'stream' does not support true with this model.",
		"as param":    `{"error":{"message":"Not here.","param":"stream"}}`,
		"gateway":     "Streaming is not supported by this gateway",
		"other order": "This deployment does not support streaming.",
		"with tools":  "streaming is not supported with tools",
	})
	if got := FromResponse(400, nil, "streaming is disabled").Message; !strings.Contains(got, "stream: false") {
		t.Errorf("no remedy in %q", got)
	}
}

func TestOtherRefusals(t *testing.T) {
	for quirk, messages := range map[Quirks]map[string]string{
		NoImages: {"images": "image input is not supported", "a bad image": `{"code":"invalid_base64_image"}`,
			"DeepSeek's images": "unknown variant `image_url`, expected `text`"},
		NoPatterns:     {"patterns": "Pattern must start with '^' and end with '$'"},
		StrictTurns:    {"turns": "Unexpected role 'user' after role 'tool'"},
		NewTokenLimit:  {"token limit": "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."},
		NeedsReasoning: {"reasoning": "The `reasoning_content` in the thinking mode must be passed back to the API."},
		NoEncryption:   {"encryption": "Encrypted content is not supported with this model."},
	} {
		holdRefusals(t, refusal{quirk: quirk}, messages)
	}
}

func TestAnErrorThatOnlyHasTheWordRefusesNothing(t *testing.T) {
	holdRefusals(t, refusal{}, map[string]string{
		"OpenAI schema":     "Invalid schema for function 'oven': 'temperature' must be an object.",
		"Anthropic schema":  "tools.0.custom.input_schema: temperature is not supported",
		"Gemini schema":     `Unknown name "effort" at 'tools[0].function_declarations[0].parameters'`,
		"a tool's name":     "The name get_temperature is invalid",
		"echo in JSON":      `{"detail":[{"loc":["body","model"],"msg":"Field required","input":"the temperature must be low"}]}`,
		"echo in Python":    "[{'msg': 'Field required', 'input': {'stream_options': {}, 'text': 'streaming is not supported'}}]",
		"quoted prompt":     `Invalid message: "what is the temperature in Oslo?"`,
		"flagged prompt":    "Your text was flagged: the temperature must be raised",
		"a model's name":    "kimi-k2-thinking is not available",
		"best effort":       "This tier is served with best effort. It is not available now.",
		"a broken stream":   "invalid stream id, and unexpected end of stream",
		"a stream is asked": "Non-streaming requests are not supported",
		"tools on Chat":     "Function tools with reasoning_effort are not supported for m in /v1/chat/completions.",
	})
}
