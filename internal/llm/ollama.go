package llm

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// A model's density is its tokens for a thousand bytes of text.
const (
	minDensity     = 1000 / bytesPerToken
	defaultDensity = 310 // source code is denser than prose
	minSampleBytes = 800 // a shorter request is mostly the chat template
)

// askOllama keeps a request within the window, since Ollama would silently drop its oldest messages.
func (m *model) askOllama(ctx context.Context, request Request) (Reply, error) {
	window := int64(m.windowOn(ctx, ollamaServer))
	tooLong := func(tokens int64) error {
		return newError(Overflow, "the request takes about %d tokens, and leaves no room in a window of %d; "+
			"raise OLLAMA_CONTEXT_LENGTH where Ollama is started", tokens, window)
	}
	size, images := measure(request)
	if images > 0 && !m.takesImagesInOllama(ctx) {
		images = 0
	}
	if m.density.Load() == 0 && window > 0 && int64(size) > window && len(request.Messages) > 1 {
		m.sampleDensity(ctx, request.Messages) // a conversation that is resumed, and might not fit
	}
	estimate := int64(size)*cmp.Or(m.density.Load(), defaultDensity)/1000 + int64(images)*tokensPerImage
	if window > 0 && estimate > window-window/20 {
		return Reply{}, tooLong(estimate)
	}
	reply, err := m.ask(ctx, request)
	if reply.Usage.inputEstimated {
		return reply, err
	}
	counted := reply.Usage.InputTokens
	if images == 0 {
		m.learnDensity(counted, size)
	}
	if window > 0 && counted >= window-1 { // the estimate was too low, and the prompt was cut to fit
		return Reply{}, tooLong(counted)
	}
	return reply, err
}

func (m *model) learnDensity(tokens int64, size int) {
	if tokens > 0 && size >= minSampleBytes {
		m.density.Store(max(tokens*1000/int64(size), minDensity))
	}
}

// sampleDensity has Ollama count the tokens in the start of the longest message.
func (m *model) sampleDensity(ctx context.Context, messages []Message) {
	longest := slices.MaxFunc(messages, func(a, b Message) int { return len(a.Text) - len(b.Text) })
	if sample := text.Head(longest.Text, 2*minSampleBytes); len(sample) >= minSampleBytes {
		counted, _ := m.callOllama(ctx, "generate", `"raw":true`, `"options":{"num_predict":1}`, `"prompt":`+jsonString(sample))
		m.learnDensity(counted.Get("prompt_eval_count").Int(), len(sample))
	}
}

// takesImagesInOllama reports whether the model takes images. Ollama would silently ignore them.
func (m *model) takesImagesInOllama(ctx context.Context) bool {
	if quirks(m.learned.Load()).has(noImages) {
		return false
	}
	shown, _ := m.callOllama(ctx, "show")
	if able := shown.Get("capabilities"); able.IsArray() && !able.Get(`#(=="vision")`).Exists() {
		m.learned.Or(uint32(noImages))
		return false
	}
	return true
}

// loadInOllama returns the model's window. Ollama tells it only once the model is loaded, which a request with no
// prompt does.
func (m *model) loadInOllama(ctx context.Context) (int, error) {
	if window, loaded, err := m.runningInOllama(ctx); loaded || err != nil {
		return window, err
	}
	if _, err := m.callOllama(ctx, "generate"); err != nil {
		return 0, err
	}
	window, _, err := m.runningInOllama(ctx)
	return window, err
}

func (m *model) runningInOllama(ctx context.Context) (window int, loaded bool, err error) {
	name, err := m.wireName(ctx)
	if err != nil {
		return 0, false, err
	}
	running, err := m.provider.probe(ctx, "../api/ps")
	for model := range running.Get("models").Values() {
		if listed := model.Get("name").Str; strings.EqualFold(listed, name) || strings.EqualFold(listed, name+":latest") {
			return int(model.Get("context_length").Int()), true, nil
		}
	}
	return 0, false, err
}

// callOllama posts a request about this model to Ollama's own API.
func (m *model) callOllama(ctx context.Context, method string, members ...string) (gjson.Result, error) {
	name, err := m.wireName(ctx)
	if err != nil {
		return gjson.Result{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, m.provider.timeout)
	defer cancel()
	request := jsonObject(append(members, `"stream":false`, `"model":`+jsonString(name)))
	return m.provider.send(ctx, apiRequest{path: "../api/" + method, body: []byte(request)})
}
