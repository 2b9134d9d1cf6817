package llm

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
)

// serverKind is the software behind a provider's address. Ollama and llama-server need special handling.
type serverKind int

const (
	otherServer serverKind = iota
	ollamaServer
	llamaServer
)

const (
	probeTimeout = 3 * time.Second
	// A local server can be restarted with another window at any time.
	windowTTL = 5 * time.Second
	serverTTL = time.Hour
)

// llamaProps is llama-server's answer at /props.
type llamaProps struct {
	Settings struct {
		Window int `json:"n_ctx"`
	} `json:"default_generation_settings"`
}

// Window returns a model's context window in tokens, or 0 if it is unknown. It may have Ollama load the model.
func (r *Registry) Window(ctx context.Context, name string) int {
	// A worker asks several times in each step, and resolving a name checks its provider's keys and programs.
	r.mu.Lock()
	m := r.models[unalias(r.aliases, name)]
	r.mu.Unlock()
	if m == nil {
		var err error
		if m, err = r.model(name); err != nil {
			return 0
		}
	}
	return m.windowOn(ctx, m.provider.identify(ctx))
}

// WindowSetting names the setting that makes a model's window larger, for an error message.
func (r *Registry) WindowSetting(ctx context.Context, name string) string {
	m, err := r.model(name)
	if err != nil {
		return "context_window under models"
	}
	kind := m.provider.identify(ctx)
	if window := m.windowOn(ctx, kind); kind == otherServer || window == m.Window {
		return "context_window of " + m.id + " under models"
	}
	if kind == ollamaServer {
		return "OLLAMA_CONTEXT_LENGTH where Ollama is started"
	}
	return "llama-server's --ctx-size"
}

// windowOn returns the smaller of the configured window and the one that a local server has loaded.
func (m *model) windowOn(ctx context.Context, kind serverKind) int {
	if kind == otherServer {
		return m.Window
	}
	loaded, _ := m.loadedWindow.Get(ctx, func() (int, time.Duration, error) {
		if kind == ollamaServer {
			window, err := m.loadInOllama(ctx)
			return window, windowTTL, err
		}
		var props llamaProps
		err := m.provider.probe(ctx, "../props", &props)
		return props.Settings.Window, windowTTL, err
	})
	return min(cmp.Or(loaded, m.Window), cmp.Or(m.Window, loaded))
}

// identify finds out what a self-hosted server is. Hosted services, which use https, are not asked.
func (p *provider) identify(ctx context.Context) serverKind {
	switch {
	case p.custom != nil || p.cloud != nil || p.plan:
		return otherServer
	case p.name == ollama:
		return ollamaServer
	case p.endpoint.Base.Scheme != "http":
		return otherServer
	}
	kind, _ := p.server.Get(ctx, func() (serverKind, time.Duration, error) {
		var props llamaProps
		err := p.probe(ctx, "../props", &props)
		if props.Settings.Window > 0 {
			return llamaServer, serverTTL, nil
		}
		if failed, ok := errors.AsType[*fault.Error](err); ok && (failed.Status == 0 || failed.Status == http.StatusServiceUnavailable) {
			return otherServer, windowTTL, nil // down, or still loading
		}
		var running ollamaProcesses
		if p.probe(ctx, "../api/ps", &running) == nil && running.Models != nil {
			return ollamaServer, serverTTL, nil
		}
		return otherServer, serverTTL, nil
	})
	return kind
}

// probe makes a GET request with a short timeout, and decodes the answer into value.
func (p *provider) probe(ctx context.Context, path string, value any) error {
	if _, err := p.key.get(ctx); err != nil { // loaded first, since its command may take longer than probeTimeout
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	return p.endpoint.JSON(ctx, wire.Request{Path: path}, value)
}

// wireName returns the name to send. For a provider that was named alone, that is the first model that its server lists.
func (m *model) wireName(ctx context.Context) (string, error) {
	switch {
	case m.name != defaultName:
		return m.name, nil
	case m.provider.custom != nil || m.provider.program != nil:
		return "", nil
	case m.provider.cloud != nil || m.provider.endpoint.Base.Scheme != "http":
		return defaultName, nil // a hosted service lists many models, and a guess could be a costly one
	}
	return m.servedName.Get(ctx, func() (string, time.Duration, error) {
		var list struct{ Data []struct{ ID string } }
		_ = m.provider.probe(ctx, "models", &list) // The call that follows reports a server that is down.
		for _, served := range list.Data {
			if !strings.Contains(served.ID, "embed") {
				return served.ID, serverTTL, nil
			}
		}
		return defaultName, 0, nil
	})
}

// askLlama retries an overflow of a short request. It means that llama-server's other slots had filled the shared window.
func (m *model) askLlama(ctx context.Context, request Request) (Reply, error) {
	reply, err := m.ask(ctx, request)
	failed, ok := errors.AsType[*fault.Error](err)
	if ok && failed.Kind == fault.Overflow && failed.Status == http.StatusInternalServerError &&
		Estimate(request) < m.windowOn(ctx, llamaServer)/4 {
		failed.Kind = fault.Unreachable
	}
	return reply, err
}
