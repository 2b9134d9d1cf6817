package llm

import (
	"fmt"
	"strings"
	"testing"
)

// A thinkingReply is how one API spells a reply that thinks and calls Read, with the bytes that must be sent back.
type thinkingReply struct {
	api      api
	body     string
	sentBack []string
}

// Each reply takes 100 tokens in, 60 of them cached, and 30 out, 20 of them for thinking.
func thinkingReplies() []thinkingReply {
	const arguments = `{"limit":9007199254740993,"file_path":"file"}`
	quoted := fmt.Sprintf("%q", arguments)
	return []thinkingReply{{
		chatAPI,
		`{"choices":[{"finish_reason":"tool_calls","message":{"role":"assistant","content":null,"reasoning_content":"a <thought>",
		"tool_calls":[{"id":"c1","type":"function","function":{"name":"Read","arguments":` + quoted + `}}]}}],
		"usage":{"prompt_tokens":100,"completion_tokens":30,"prompt_tokens_details":{"cached_tokens":60},"completion_tokens_details":{"reasoning_tokens":20}}}`,
		[]string{`"reasoning_content":"a <thought>"`, quoted},
	}, {
		anthropicAPI,
		`{"type":"message","role":"assistant","stop_reason":"tool_use","content":[{"type":"thinking","thinking":"a <thought>","signature":"c2ln+/=="},
		{"type":"tool_use","id":"c1","name":"Read","input":` + arguments + `}],"usage":{"input_tokens":40,"cache_read_input_tokens":60,"output_tokens":30}}`,
		[]string{`"thinking":"a <thought>"`, `"signature":"c2ln+/=="`, arguments, `"cache_control"`},
	}, {
		responsesAPI,
		`{"status":"completed","output":[{"type":"reasoning","id":"rs_1","summary":[],"encrypted_content":"c2ln+/=="},
		{"type":"function_call","id":"fc_1","call_id":"c1","name":"Read","arguments":` + quoted + `}],
		"usage":{"input_tokens":100,"output_tokens":30,"input_tokens_details":{"cached_tokens":60},"output_tokens_details":{"reasoning_tokens":20}}}`,
		[]string{`"encrypted_content":"c2ln+/=="`, quoted, `"store":false`},
	}, {
		geminiAPI,
		`{"candidates":[{"finishReason":"STOP","content":{"role":"model","parts":[{"functionCall":{"name":"Read","args":` + arguments + `},"thoughtSignature":"c2ln+/=="}]}}],
		"usageMetadata":{"promptTokenCount":100,"cachedContentTokenCount":60,"candidatesTokenCount":10,"thoughtsTokenCount":20}}`,
		[]string{`"thoughtSignature":"c2ln+/=="`, arguments},
	}}
}

func TestAStoredReplyIsSentBackUnchangedAlsoByANewRegistry(t *testing.T) {
	for _, test := range thinkingReplies() {
		t.Run(string(test.api), func(t *testing.T) {
			config := labAt(test.api)
			config.Models = map[string]ModelInfo{
				"lab/m": {InputUSDPerMTok: new(1000.0), CachedUSDPerMTok: new(100.0), OutputUSDPerMTok: new(2000.0)},
			}
			provider := scripted(ok(test.body))
			r := inProcess(provider, config, Options{})
			request := task()
			usage := step(t, r, "lab/m", &request).Usage
			equal(t, "usage", usage, Usage{InputTokens: 100, CachedTokens: 60, OutputTokens: 30, CostUSD: new(0.106)})
			history := provider.last().body.Get(dialectOf(test.api).history).Raw
			history, _, _ = strings.Cut(strings.TrimSuffix(history, "]"), `,"cache_control":{"type":"ephemeral"}`)

			step(t, r, "lab/m", new(request))
			second := provider.last().body.Raw
			contains(t, second, append(test.sentBack, history)...)

			step(t, inProcess(provider, config, Options{}), "lab/m", new(request))
			equal(t, "the request of a new registry", provider.last().body.Raw, second)
		})
	}
}
