package llm

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

const (
	testKey    = "sk-test-0123456789"
	readSchema = `{"type":"object","properties":{"file_path":{"type":"string"}}}`
)

// exchange is a request that a scripted provider took.
type exchange struct {
	*http.Request
	body gjson.Result
	at   time.Time
}

// script is a provider that gives its answers in turn, and then repeats the last. It takes only POST.
type script struct {
	mu       sync.Mutex
	answers  []http.HandlerFunc
	requests []exchange
}

func scripted(answers ...http.HandlerFunc) *script { return &script{answers: answers} }

func (s *script) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if request.Method != http.MethodPost {
		http.NotFound(w, request)
		return
	}
	body, _ := io.ReadAll(request.Body)
	if !json.Valid(body) {
		http.Error(w, "the request is not JSON: "+string(body), http.StatusBadRequest)
		return
	}
	s.mu.Lock()
	answer := s.answers[min(len(s.requests), len(s.answers)-1)]
	s.requests = append(s.requests, exchange{request, gjson.ParseBytes(body), time.Now()})
	s.mu.Unlock()
	answer(w, request)
}

func (s *script) count() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.requests)
}

func (s *script) last() exchange {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests[len(s.requests)-1]
}

// status answers with a status, a body, and headers as names and values.
func status(code int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(headers); i += 2 {
			w.Header().Set(headers[i], headers[i+1])
		}
		w.WriteHeader(code)
		_, _ = io.WriteString(w, body)
	}
}

func ok(body string) http.HandlerFunc { return status(http.StatusOK, body) }

func environment(pairs ...string) func(string) string {
	return func(name string) string {
		for i := 0; i < len(pairs); i += 2 {
			if pairs[i] == name {
				return pairs[i+1]
			}
		}
		return ""
	}
}

// onLoopback returns a Registry whose provider lab is a real server.
func onLoopback(t testing.TB, handler http.Handler, lab Provider) *Registry {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	lab.BaseURL, lab.APIKeyEnv = server.URL, "LAB_KEY"
	r := New(Config{Providers: map[string]Provider{"lab": lab}}, Options{Getenv: environment("LAB_KEY", testKey)})
	t.Cleanup(r.Close)
	return r
}

// inProcess returns a Registry that opens no socket: whatever the address, the handler answers.
// So it works on fake time, and with the built-in providers' addresses.
func inProcess(handler http.Handler, config Config, options Options) *Registry {
	r := New(config, options)
	r.client.Transport = direct{handler}
	return r
}

type direct struct{ http.Handler }

func (d direct) RoundTrip(request *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	d.ServeHTTP(recorder, request)
	return recorder.Result(), request.Context().Err()
}

func labAt(a api) Config {
	return Config{Providers: map[string]Provider{"lab": {API: string(a), BaseURL: "https://lab.test"}}}
}

func task() Request {
	return Request{
		System:   "Be brief.",
		Tools:    []tool.Definition{{Name: "Read", Description: "Reads a file.", Schema: json.RawMessage(readSchema)}},
		Messages: []Message{{Role: User, Text: "Go."}},
		Session:  &Session{},
	}
}

// step asks a model, and appends its reply, after a round trip through JSON, and a result for each call.
func step(t testing.TB, r *Registry, model string, request *Request) Reply {
	t.Helper()
	reply, err := r.Complete(t.Context(), []string{model}, *request)
	if err != nil {
		t.Fatal(err)
	}
	var stored Reply
	data, err := text.JSON(reply)
	if err := errors.Join(err, json.Unmarshal(data, &stored)); err != nil {
		t.Fatal(err)
	}
	request.Messages = append(request.Messages, Message{Role: Assistant, Text: stored.Text, Calls: stored.Calls, Model: stored.Model, Raw: stored.Raw})
	for _, call := range stored.Calls {
		request.Messages = append(request.Messages, Message{Role: ToolResult, CallID: call.ID, ToolName: call.Name, Text: "done"})
	}
	return reply
}

func fails(t testing.TB, r *Registry, kind fault.Kind, request Request, models ...string) *fault.Error {
	t.Helper()
	reply, err := r.Complete(t.Context(), models, request)
	failed, isError := errors.AsType[*fault.Error](err)
	if !isError || failed.Kind != kind {
		t.Fatalf("got %+v and %#v, want an error of kind %d", reply, err, kind)
	}
	return failed
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %#v\nwant %#v", what, got, want)
	}
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in %s", part, text)
		}
	}
}

func lacks(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q is in %s", part, text)
		}
	}
}
