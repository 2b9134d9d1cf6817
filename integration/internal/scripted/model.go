// Package scripted is a stand-in for a model provider. It answers Chat Completions, Anthropic Messages and, for
// agent CLIs, the Responses API. It does so on loopback from scripts, streamed or whole, and rejects the conversations that
// those APIs reject.
//
// A conversation finds its script through a cue in a user message, and its place in it by counting the replies since
// that cue. The model keeps no place of its own, so a request that is made again after a crash gets the same step.
package scripted

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
)

// Key is the API key that Environ hands out.
const Key = "sk-scripted-5d1e08c4b7a2"

// Model is a running provider.
type Model struct {
	// Forget stops scripts from keeping their requests, for long runs. Set it before the first request.
	Forget bool

	server  *httptest.Server
	callIDs atomic.Int64

	mu         sync.Mutex
	scripts    []*Script
	uncued     *Script
	rejections []error
}

// Start serves a model with no scripts on a free port.
func Start() *Model {
	m := &Model{}
	mux := http.NewServeMux()
	mux.Handle("POST /v1/chat/completions", m.handler(chat{}, m.answerServer))
	mux.Handle("POST /v1/messages", m.handler(anthropic{}, m.answerServer))
	mux.Handle("POST /cli/v1/chat/completions", m.handler(chat{}, m.answerCLI))
	mux.Handle("POST /cli/v1/messages", m.handler(anthropic{}, m.answerCLI))
	mux.Handle("POST /cli/v1/responses", m.handler(responses{}, m.answerCLI))
	mux.HandleFunc("POST /cli/v1/messages/count_tokens", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, http.StatusOK, object{"input_tokens": InputTokens})
	})
	m.server = httptest.NewServer(mux)
	return m
}

// Close drops the requests in flight and stops serving.
func (m *Model) Close() {
	m.server.Listener.Close()
	m.server.CloseClientConnections()
	m.server.Close()
}

// URL is the model's address, without /v1.
func (m *Model) URL() string { return m.server.URL }

// CLIURL is the address for an agent CLI, without /v1. It has the same scripts.
func (m *Model) CLIURL() string { return m.server.URL + "/cli" }

// Environ returns the variables that make openai/scripted and anthropic/scripted this model.
func (m *Model) Environ() []string {
	return []string{
		"OPENAI_BASE_URL=" + m.URL() + "/v1", "OPENAI_API_KEY=" + Key,
		"ANTHROPIC_BASE_URL=" + m.URL(), "ANTHROPIC_API_KEY=" + Key,
	}
}

// Rejections returns why each request that was malformed, or that no script provided for, was turned down.
func (m *Model) Rejections() []error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.rejections)
}

// An api is one wire format.
type api interface {
	// decode fills in the request from its body.
	decode(*Request) error
	// whole returns the body of a reply that is not streamed.
	whole(*Request, Reply) object
	stream(context.Context, *stream, Reply)
	// errorEvent names the event that carries an error in a stream.
	errorEvent() string
}

func (m *Model) handler(format api, answer func(context.Context, *Request) (Reply, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return // the client died while it sent this
		}
		request := &Request{Header: r.Header, Body: body, Ended: r.Context().Done()}
		var reply Reply
		if err = format.decode(request); err == nil {
			reply, err = answer(r.Context(), request)
		}
		if err != nil {
			m.mu.Lock()
			m.rejections = append(m.rejections, err)
			m.mu.Unlock()
			reply = Fail(http.StatusBadRequest, "invalid_request_error", err.Error())
		}
		switch {
		case reply.Failure != nil:
			for name, value := range reply.Failure.Header {
				w.Header().Set(name, value)
			}
			writeJSON(w, reply.Failure.Status, reply.Failure.body())
		case request.Stream:
			w.Header().Set("Content-Type", "text/event-stream")
			format.stream(r.Context(), &stream{w: w, request: request, format: format, midway: reply.midway}, reply)
		default:
			writeJSON(w, http.StatusOK, format.whole(request, reply))
		}
	}
}

func (m *Model) answerServer(ctx context.Context, request *Request) (Reply, error) {
	if err := request.validate(); err != nil {
		return Reply{}, err
	}
	return m.answer(ctx, request)
}

// answerCLI leaves the form of a conversation to the CLI. A request with no tools is one that the CLI makes on the side, such
// as for a title, and takes no step of a script.
func (m *Model) answerCLI(ctx context.Context, request *Request) (Reply, error) {
	if len(request.Tools) == 0 {
		return Say("A title"), nil
	}
	return m.answer(ctx, request)
}

func (m *Model) answer(ctx context.Context, request *Request) (Reply, error) {
	number, replies := request.place()
	script := m.script(number)
	if script == nil {
		return Reply{}, errors.New("no user message holds the cue of a script")
	}
	request.Step = replies
	script.record(request, m.Forget)
	step := script.step(replies)
	if step == nil {
		return Reply{}, fmt.Errorf("script %d has no step %d, asked for after %.200q", number, replies, request.Last().Text)
	}
	reply := step.Reply(ctx, request)
	reply.Calls = slices.Clone(reply.Calls)
	for i := range reply.Calls {
		reply.Calls[i].ID = fmt.Sprint("call_", m.callIDs.Add(1))
	}
	return reply, nil
}

type object = map[string]any

func writeJSON(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // a client that has gone needs no answer
}
