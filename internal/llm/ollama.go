package llm

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// A model's density is its tokens for a thousand bytes of text.
const (
	minDensity     = 1000 / bytesPerToken
	defaultDensity = 310 // source code is denser than prose
	minSampleBytes = 800 // a shorter request is mostly the chat template
)

// ollamaRequest is a request to /api/generate or /api/show.
type ollamaRequest struct {
	Model   string        `json:"model"`
	Stream  bool          `json:"stream"`
	Raw     bool          `json:"raw,omitempty"`
	Prompt  string        `json:"prompt,omitempty"`
	Options ollamaOptions `json:"options,omitzero"`
}

type ollamaOptions struct {
	NumPredict int `json:"num_predict"`
}

// ollamaAnswer is the answer to either.
type ollamaAnswer struct {
	PromptTokens int64    `json:"prompt_eval_count"`
	Capabilities []string `json:"capabilities"`
}

// ollamaProcesses is the answer at /api/ps.
type ollamaProcesses struct {
	Models []struct {
		Name   string `json:"name"`
		Window int    `json:"context_length"`
	} `json:"models"`
}

// askOllama keeps a request within the window, since Ollama would silently drop its oldest messages.
// The size is estimated from earlier text, so a sudden run of much denser text can slip through.
func (m *model) askOllama(ctx context.Context, request Request) (Reply, error) {
	window := int64(m.windowOn(ctx, ollamaServer))
	tooLong := func(tokens int64) error {
		return fault.New(fault.Overflow, "the request takes about %d tokens, and leaves no room in a window of %d; "+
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
		counted, _ := m.callOllama(ctx, "generate", ollamaRequest{Raw: true, Prompt: sample, Options: ollamaOptions{NumPredict: 1}})
		m.learnDensity(counted.PromptTokens, len(sample))
	}
}

// takesImagesInOllama reports whether the model takes images. Ollama would silently ignore them.
func (m *model) takesImagesInOllama(ctx context.Context) bool {
	if m.quirks().Has(fault.NoImages) {
		return false
	}
	shown, _ := m.callOllama(ctx, "show", ollamaRequest{})
	if shown.Capabilities != nil && !slices.Contains(shown.Capabilities, "vision") {
		m.learn(fault.NoImages)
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
	if _, err := m.callOllama(ctx, "generate", ollamaRequest{}); err != nil {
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
	var running ollamaProcesses
	err = m.provider.probe(ctx, "../api/ps", &running)
	for _, model := range running.Models {
		if strings.EqualFold(model.Name, name) || strings.EqualFold(model.Name, name+":latest") {
			return model.Window, true, nil
		}
	}
	return 0, false, err
}

// callOllama posts a request about this model to Ollama's own API.
func (m *model) callOllama(ctx context.Context, method string, request ollamaRequest) (answer ollamaAnswer, err error) {
	if request.Model, err = m.wireName(ctx); err != nil {
		return answer, err
	}
	body, err := text.JSON(request)
	if err != nil {
		return answer, err
	}
	err = m.provider.endpoint.JSON(ctx, wire.Request{Path: "../api/" + method, Body: wire.NewBody(body)}, &answer)
	return answer, err
}
