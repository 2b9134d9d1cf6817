package chat

import (
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"testing"

	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire/wiretest"
)

const done = "[DONE]"

func delta(members string) string {
	return `{"created":1.5,"usage":null,"choices":[{"index":0,"delta":{` + members + `},"finish_reason":null}]}`
}

func finish(reason string) string {
	return `{"choices":[{"delta":{},"finish_reason":"` + reason + `"}]}`
}

// streamOf returns a whole stream with these deltas.
func streamOf(deltas ...string) string {
	var events []string
	for _, members := range deltas {
		events = append(events, delta(members))
	}
	return wiretest.Stream(append(events, finish("stop"), done)...)
}

func documentOf(members string) string { return `{"choices":[{"message":{` + members + `}}]}` }

func newModel(endpoint *wire.Endpoint) llms.Model { return New(endpoint, wire.Options{}) }

func ask(t *testing.T, answer string, options ...llms.CallOption) (wire.Reply, error) {
	return wiretest.Ask(t.Context(), newModel((&wiretest.Provider{Answer: answer}).Endpoint()), nil, options...)
}

func read(t *testing.T, answer string, options ...llms.CallOption) wire.Reply {
	t.Helper()
	reply, err := ask(t, answer, options...)
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

func sameJSON(t *testing.T, got []byte, want string) {
	t.Helper()
	var gotValue, wantValue any
	if err := errors.Join(json.Unmarshal(got, &gotValue), json.Unmarshal([]byte(want), &wantValue)); err != nil {
		t.Fatalf("comparing %s: %v", got, err)
	}
	if !reflect.DeepEqual(gotValue, wantValue) {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func namesAndArguments(reply wire.Reply) (made []string) {
	for _, call := range reply.Calls {
		made = append(made, call.FunctionCall.Name+call.FunctionCall.Arguments)
	}
	return made
}

func TestFragmentsAreJoinedIntoCalls(t *testing.T) {
	const (
		openA  = `"function":{"name":"A","arguments":"{\"n\":"}`
		openB  = `"function":{"name":"B","arguments":"{\"n\":"}`
		close1 = `"function":{"arguments":"1}"}`
		close2 = `"function":{"arguments":"2}"}`
		wholeA = `"function":{"name":"A","arguments":"{\"n\":1}"}`
		wholeB = `"function":{"name":"B","arguments":"{\"n\":2}"}`
		a, b   = `A{"n":1}`, `B{"n":2}`
	)
	for name, test := range map[string]struct{ fragments, want []string }{
		"interleaved indexes": {
			[]string{`"index":0,"id":"a",` + openA, `"index":1,"id":"b",` + openB, `"index":0,` + close1, `"index":1,` + close2},
			[]string{a, b},
		},
		"interleaved ids": {[]string{`"id":"a",` + openA, `"id":"b",` + openB, `"id":"a",` + close1, `"id":"b",` + close2}, []string{a, b}},
		"no index":        {[]string{`"id":"a",` + openA, close1, `"id":"b",` + openB, close2}, []string{a, b}},
		"no index or id":  {[]string{openA, close1, wholeB, wholeB}, []string{a, b, b}},
		"always index 0":  {[]string{`"index":0,"id":"a",` + wholeA, `"index":0,"id":"b",` + openB, `"index":0,` + close2}, []string{a, b}},
		"always one id":   {[]string{`"index":0,"id":"a",` + wholeA, `"index":0,"id":"a",` + wholeB}, []string{a, b}},
		"from index 1":    {[]string{`"index":1,"id":"a",` + wholeA, `"index":2,"id":"a",` + wholeA}, []string{a, a}},
		"id before name":  {[]string{`"index":0,"id":"a",` + wholeA, `"index":0,"id":"b"`, `"index":0,` + wholeB}, []string{a, b}},
		"a new id each":   {[]string{`"index":0,"id":"a",` + openA, `"index":0,"id":"b",` + close1, `"index":0,"id":"c"`}, []string{a}},
		"repeated id and name": {
			[]string{`"id":"a",` + openA, `"id":"a","function":{"name":"A","arguments":"{\"n\":"}`,
				`"id":"a","function":{"name":"A","arguments":"1}}"}`, `"id":"a","function":{"name":"A","arguments":""}`},
			[]string{`A{"n":{"n":1}}`},
		},
		"the whole call again":   {[]string{`"id":"a",` + openA, close1, `"id":"a",` + wholeA}, []string{a}},
		"a name in pieces":       {[]string{`"index":0,"function":{"name":"Re"}`, `"index":0,"function":{"name":"ad"}`}, []string{"Read"}},
		"opened with {}":         {[]string{`"function":{"name":"A","arguments":"{}"}`, `"function":{"arguments":"{\"n\":1}"}`}, []string{a}},
		"arguments as an object": {[]string{`"id":7,"function":{"name":"A","arguments":{"n":1}}`}, []string{a}},
		"arguments not JSON":     {[]string{openA}, []string{`A{"n":`}},
		"padding":                {[]string{`"index":0,"id":"","function":{"name":"","arguments":""}`}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			var deltas []string
			for _, fragment := range test.fragments {
				deltas = append(deltas, `"tool_calls":[{`+fragment+`}]`)
			}
			if got := namesAndArguments(read(t, streamOf(deltas...))); !slices.Equal(got, test.want) {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func TestHowAnAnswerEnds(t *testing.T) {
	hi := delta(`"content":"Hi"`)
	const halfCall = `"tool_calls":[{"function":{"name":"A","arguments":"{"}}]`
	for name, test := range map[string]struct {
		answer string
		stop   wire.Stop
		calls  int
	}{
		"no [DONE]":               {answer: wiretest.Stream(hi, finish("stop"))},
		"calls, no finish_reason": {answer: wiretest.Stream(hi, delta(`"tool_calls":[{"function":{"name":"A","arguments":"{}"}}]`), done), calls: 1},
		"empty choices":           {answer: wiretest.Stream(`{"choices":[]}`, hi, `{"choices":null}`, finish("stop"), `{"choices":[{}]}`)},
		"a message as events":     {answer: wiretest.Stream(documentOf(`"content":"Hi"`), done)},
		"length, then stop":       {answer: wiretest.Stream(hi, delta(halfCall), finish("length"), finish("stop")), stop: wire.Truncated},
		"Mistral's window":        {answer: wiretest.Stream(hi, finish("model_length")), stop: wire.Truncated},
		"refusal":                 {answer: streamOf(`"refusal":"H"`, `"refusal":"i"`, halfCall), stop: wire.Filtered},
		"a document": {
			answer: documentOf(`"content":"Hi","tool_calls":[{"function":{"name":"A","arguments":"{"}},{"function":{"name":"A"}}]`), calls: 2,
		},
	} {
		t.Run(name, func(t *testing.T) {
			if reply := read(t, test.answer); reply.Text != "Hi" || reply.Stop != test.stop || len(reply.Calls) != test.calls {
				t.Errorf("got %+v", reply)
			}
		})
	}
}

func TestTextWithoutAFinishReasonIsWholeOnlyFromAServerThatGivesNone(t *testing.T) {
	provider := &wiretest.Provider{}
	model := New(provider.Endpoint(), wire.Options{})
	bare := wiretest.Stream(delta(`"content":"Hi"`), done)
	for i, step := range []struct {
		answer string
		whole  bool
	}{{bare, false}, {bare, true}, {streamOf(`"content":"Hi"`), true}, {bare, false}, {bare, false}} {
		provider.Answer = step.answer
		if _, err := wiretest.Ask(t.Context(), model, nil); (err == nil) != step.whole {
			t.Errorf("answer %d gave %v", i, err)
		}
	}
}

func TestAnswersThatAreTriedAgain(t *testing.T) {
	hi := delta(`"content":"Hi"`)
	const again = fault.Unreachable
	wiretest.Failures{
		"no end":             {wiretest.Stream(hi), again, "ended early"},
		"only [DONE]":        {wiretest.Stream(`{"choices":[]}`, done), again, "ended early"},
		"[DONE] in a call":   {wiretest.Stream(delta(`"tool_calls":[{"function":{"name":"A","arguments":"{"}}]`), done), again, "ended early"},
		"error as a reason":  {wiretest.Stream(hi, finish("error"), done), again, "gave up"},
		"DeepSeek is busy":   {wiretest.Stream(hi, finish("insufficient_system_resource"), done), again, "insufficient"},
		"DeepSeek aborts":    {wiretest.Stream(hi, finish("aborted"), done), again, "aborted"},
		"Groq stops early":   {wiretest.Stream(hi, `{"x_groq":{"error":"over capacity"}}`, done), again, "over capacity"},
		"another document":   {`{"status":"ok"}`, again, "format"},
		"calls in bad shape": {streamOf(`"tool_calls":[{"function":"A"}]`), again, "format"},
	}.Check(t, newModel)
}

// nativeCase is an answer, what a person sees of it, and the members of the message that goes back.
type nativeCase struct{ answer, thinking, text, members string }

func nativeCases() map[string]nativeCase {
	return map[string]nativeCase{
		"nothing unusual": {answer: streamOf(`"role":"assistant","content":"Hi","reasoning":null,"annotations":[],"metadata":{},"index":0`), text: "Hi"},
		"DeepSeek": {
			streamOf(`"reasoning_content":"a"`, `"reasoning_content":"b"`, `"content":"Hi","reasoning_content":null`),
			"ab", "Hi", `"content":"Hi","reasoning_content":"ab"`,
		},
		"Groq": {
			streamOf(`"reasoning":"a","channel":"analysis"`, `"reasoning":"b","channel":"analysis"`, `"content":"Hi"`),
			"ab", "Hi", `"content":"Hi","reasoning":"ab"`,
		},
		"OpenRouter": {
			streamOf(`"reasoning":"a","reasoning_details":[{"type":"reasoning.text","index":0,"text":"a","signature":""}]`,
				`"reasoning":"b","reasoning_details":[{"type":"reasoning.text","index":0,"text":"b","format":"f"}]`,
				`"reasoning_details":[{"type":"reasoning.text","index":0,"signature":"s","format":null}]`,
				`"reasoning_details":[{"type":"reasoning.text","index":0,"text":"c"}]`,
				`"reasoning_details":[{"type":"reasoning.summary","index":0,"summary":"d"}]`,
				`"reasoning_details":[{"type":"reasoning.summary","index":1,"summary":"e"}]`,
				`"reasoning_details":[{"type":"reasoning.encrypted","data":"x"}]`,
				`"reasoning_details":[{"type":"reasoning.encrypted","data":"y"}]`, `"content":"Hi","reasoning_details":[]`),
			"abcde", "Hi", `"content":"Hi","reasoning":"ab","reasoning_details":[
				{"type":"reasoning.text","index":0,"text":"ab","signature":"s","format":"f"},{"type":"reasoning.text","index":0,"text":"c"},
				{"type":"reasoning.summary","index":0,"summary":"d"},{"type":"reasoning.summary","index":1,"summary":"e"},
				{"type":"reasoning.encrypted","data":"x"},{"type":"reasoning.encrypted","data":"y"}]`,
		},
		"LiteLLM": {
			streamOf(`"thinking_blocks":[{"type":"thinking","thinking":"a"}]`, `"thinking_blocks":[{"type":"thinking","thinking":"a"}]`,
				`"thinking_blocks":[{"type":"thinking","thinking":"aa","signature":"s"}]`),
			"aa", "", `"content":"","thinking_blocks":[{"type":"thinking","thinking":"aa","signature":"s"}]`,
		},
		"Mistral": {
			streamOf(`"content":""`, `"content":[{"type":"thinking","thinking":[{"type":"text","text":"a"}]}]`,
				`"content":[{"type":"thinking","thinking":[{"type":"text","text":"b"}]},{"type":"text","text":"H"}]`, `"content":"i"`),
			"ab", "Hi", `"content":[{"type":"thinking","thinking":[{"type":"text","text":"ab"}]},{"type":"text","text":"Hi"}]`,
		},
		"Gemini": {
			streamOf(`"tool_calls":[{"id":"a","function":{"name":"A","arguments":"oops"}}]`, `"tool_calls":[{"extra_content":{"signature":"s"}}]`),
			"", "", `"content":"","tool_calls":[
				{"id":"a","type":"function","function":{"name":"A","arguments":"{}"},"extra_content":{"signature":"s"}}]`,
		},
		"members that are not thinking": {
			streamOf(`"content":"H","label":"x"`, `"content":"i","label":"x","reasoning_opaque":"s"`),
			"", "Hi", `"content":"Hi","label":"x","reasoning_opaque":"s"`,
		},
		"a think block": {streamOf(`"content":"<think>a</think>"`, `"content":"Hi"`), "", "<think>a</think>Hi", `"content":"<think>a</think>Hi"`},
		"a document": {
			documentOf(`"content":[{"type":"text","text":"H"},{"type":"text","text":"i"}],"reasoning":"a"`),
			"a", "Hi", `"content":[{"type":"text","text":"H"},{"type":"text","text":"i"}],"reasoning":"a"`,
		},
	}
}

func TestWhatIsShownAndWhatGoesBack(t *testing.T) {
	for name, test := range nativeCases() {
		t.Run(name, func(t *testing.T) {
			var thinking, text string
			reply := read(t, test.answer, wiretest.Show(&thinking, &text)...)
			if thinking != test.thinking || text != test.text || reply.Text != test.text {
				t.Errorf("showed the thinking %q and the text %q, and returned %q", thinking, text, reply.Text)
			}
			if test.members != "" {
				sameJSON(t, reply.Native, `{"role":"assistant",`+test.members+`}`)
			} else if reply.Native != nil {
				t.Errorf("kept %s", reply.Native)
			}
		})
	}
}

func TestAnAnswerCutAtAnyByteIsWholeOrAnError(t *testing.T) {
	for name, test := range nativeCases() {
		t.Run(name, func(t *testing.T) { wiretest.CheckCuts(t, ask, test.answer) })
	}
}

func TestUsage(t *testing.T) {
	const counts = `"prompt_tokens":100,"completion_tokens":10`
	plain, cached := wire.Tokens{Input: 100, Output: 10}, wire.Tokens{Input: 100, Cached: 60, Output: 10}
	for name, test := range map[string]struct {
		members string
		tokens  wire.Tokens
		cost    *float64
	}{
		"OpenAI":         {`"usage":{` + counts + `,"prompt_tokens_details":{"cached_tokens":60}}`, cached, nil},
		"DeepSeek":       {`"usage":{` + counts + `,"prompt_cache_hit_tokens":60}`, cached, nil},
		"Mistral":        {`"usage":{` + counts + `,"num_cached_tokens":60,"prompt_tokens_details":null}`, cached, nil},
		"Groq":           {`"x_groq":{"usage":{` + counts + `}}`, plain, nil},
		"xAI":            {`"usage":{` + counts + `,"total_tokens":150}`, wire.Tokens{Input: 100, Output: 50}, nil},
		"only a total":   {`"usage":{"completion_tokens":10.0,"total_tokens":1.1e2}`, plain, nil},
		"odd types":      {`"usage":{"prompt_tokens_details":[],"cost":{"total":1},` + counts + `}`, plain, nil},
		"out of range":   {`"usage":{"prompt_tokens":1e30,"completion_tokens":-1,"cost":-1}`, wire.Tokens{Input: wire.MaxTokenCount}, nil},
		"free":           {`"usage":{` + counts + `,"cost":0}`, plain, new(0.0)},
		"the user's key": {`"usage":{` + counts + `,"cost":0.25,"is_byok":true,"cost_details":{"upstream_inference_cost":1}}`, plain, new(1.25)},
		"OpenRouter": {
			`"usage":{` + counts + `,"prompt_tokens_details":{"cache_write_tokens":5},"cost":0.25,"cost_details":{"upstream_inference_cost":1}}`,
			wire.Tokens{Input: 100, CacheWrite: 5, Output: 10}, new(0.25),
		},
	} {
		t.Run(name, func(t *testing.T) {
			reply := read(t, wiretest.Stream(finish("stop"), `{"choices":[],`+test.members+`}`, delta(""), done))
			if reply.Tokens != test.tokens || !reflect.DeepEqual(reply.CostUSD, test.cost) {
				t.Errorf("got %+v", reply)
			}
		})
	}
}

func FuzzReader(f *testing.F) {
	answers := []string{wiretest.Stream(finish("length"), `{"usage":{"prompt_tokens":1,"cost":1}}`)}
	for _, test := range nativeCases() {
		answers = append(answers, test.answer)
	}
	wiretest.Fuzz(f, func(endpoint *wire.Endpoint) llms.Model {
		return New(endpoint, wire.Options{Quirks: fault.NeedsReasoning})
	}, answers...)
}

func BenchmarkReadAThousandTokens(b *testing.B) {
	provider := &wiretest.Provider{Answer: streamOf(slices.Repeat([]string{`"content":" word"`}, 1000)...)}
	model := New(provider.Endpoint(), wire.Options{})
	for b.Loop() {
		if _, err := wiretest.Ask(b.Context(), model, nil); err != nil {
			b.Fatal(err)
		}
	}
}
