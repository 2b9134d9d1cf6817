package llm

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire/wiretest"
)

func counted(tokens int) http.HandlerFunc {
	usage := fmt.Sprintf(`{"choices":[],"usage":{"prompt_tokens":%d,"completion_tokens":1}}`, tokens)
	return ok(wiretest.Stream(`{"choices":[{"delta":{"content":"ok"},"finish_reason":"stop"}]}`, usage, "[DONE]"))
}

func ofBytes(size int) *Request {
	return &Request{Messages: []Message{{Role: User, Text: strings.Repeat("x", size)}}}
}

// scriptedOllama has a text model, qwen3, which it loads with a window of 4096 when asked to.
func scriptedOllama(chat *script) http.Handler {
	mux, running := http.NewServeMux(), ""
	mux.Handle("/v1/chat/completions", chat)
	mux.Handle("GET /v1/models", ok(`{"data":[{"id":"nomic-embed-text:latest"},{"id":"qwen3:latest"}]}`))
	mux.Handle("POST /api/show", ok(`{"capabilities":["completion","tools"]}`))
	mux.HandleFunc("GET /api/ps", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"models":[{"name":"other:latest","context_length":99}`+running+`]}`)
	})
	mux.HandleFunc("POST /api/generate", func(w http.ResponseWriter, _ *http.Request) {
		running = `,{"name":"qwen3:latest","context_length":4096}`
		_, _ = io.WriteString(w, `{"done":true,"prompt_eval_count":1600}`)
	})
	return mux
}

func TestOllamasWindowIsTheOneItHasLoaded(t *testing.T) {
	for configured, want := range map[int]int{0: 4096, 32768: 4096, 2000: 2000} {
		config := Config{Models: map[string]ModelInfo{"ollama/qwen3": {ContextWindow: configured}}}
		equal(t, "window", inProcess(scriptedOllama(scripted()), config, Options{}).Window(t.Context(), "ollama/qwen3"), want)
	}
	r := onLoopback(t, scriptedOllama(scripted()), Provider{API: "anthropic"})
	equal(t, "under another name and API", r.Window(t.Context(), "lab/qwen3"), 4096)
	contains(t, r.WindowSetting(t.Context(), "lab/qwen3"), "OLLAMA_CONTEXT_LENGTH")
}

func TestOllamaIsNeverSentWhatItWouldCut(t *testing.T) {
	chat := scripted(counted(2000))
	r := inProcess(scriptedOllama(chat), Config{}, Options{})
	contains(t, fails(t, r, fault.Overflow, *ofBytes(14000), "ollama").Message, "4096", "OLLAMA_CONTEXT_LENGTH")
	equal(t, "requests", chat.count(), 0)

	step(t, r, "ollama", ofBytes(2000)) // shows that this model takes a token for each byte
	holds(t, chat.last().body, "model", `"qwen3:latest"`)
	_ = fails(t, r, fault.Overflow, *ofBytes(4500), "ollama")
	equal(t, "requests", chat.count(), 1)

	resumed := ofBytes(4500) // with no reply to learn from, a sample is counted
	resumed.Messages = append(resumed.Messages, Message{Role: Assistant, Text: "ok"}, Message{Role: User, Text: "More."})
	_ = fails(t, inProcess(scriptedOllama(chat), Config{}, Options{}), fault.Overflow, *resumed, "ollama")
	equal(t, "requests", chat.count(), 1)

	r = inProcess(scriptedOllama(scripted(counted(4096))), Config{}, Options{})
	_ = fails(t, r, fault.Overflow, *ofBytes(5000), "ollama") // it was cut all the same
}

func TestOllamasTextModelIsToldOfAnImage(t *testing.T) {
	chat, request := scripted(ok(renderChat(twoCalls()))), task()
	r := inProcess(scriptedOllama(chat), Config{}, Options{})
	step(t, r, "ollama/qwen3", &request)
	request.Messages[2].Images = slices.Repeat([]Image{{MediaType: "image/png", Data: []byte("PNG")}}, 5) // they take no room
	step(t, r, "ollama/qwen3", &request)
	contains(t, chat.last().body.Raw, "cannot take it")
}

func TestLlamaServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const exceeded = `{"error":{"code":500,"message":"Context size has been exceeded.","type":"server_error"}}`
		full := status(500, exceeded)
		fullMidway := ok(wiretest.Stream(`{"choices":[{"delta":{"content":"Half"}}]}`, exceeded))
		mux, props := http.NewServeMux(), status(503, `{"error":{"message":"Loading model"}}`)
		mux.Handle("/v1/chat/completions", scripted(full, fullMidway, fine(), fullMidway))
		mux.HandleFunc("GET /props", func(w http.ResponseWriter, request *http.Request) { props(w, request) })
		r := inProcess(mux, Config{}, Options{Getenv: environment("OPENAI_BASE_URL", "http://llama.test/v1")})
		equal(t, "while loading", r.Window(t.Context(), "openai/tiny"), 0)
		for _, window := range []int{8192, 4096} {
			props = ok(fmt.Sprintf(`{"default_generation_settings":{"n_ctx":%d}}`, window))
			time.Sleep(windowTTL)
			equal(t, "window", r.Window(t.Context(), "openai/tiny"), window)
		}
		contains(t, r.WindowSetting(t.Context(), "openai/tiny"), "--ctx-size")

		step(t, r, "openai/tiny", ofBytes(100)) // other slots had filled the window, so it is retried
		_ = fails(t, r, fault.Overflow, *ofBytes(10000), "openai/tiny")
	})
}

func TestOnlyASelfHostedServerIsProbedAndOnlyOnce(t *testing.T) {
	for address, want := range map[string][]string{"https://a.test": nil, "http://a.test": {"GET /props", "GET /api/ps"}} {
		var probes []string
		mux := http.NewServeMux()
		mux.Handle("/v1/chat/completions", fine())
		mux.HandleFunc("/", func(w http.ResponseWriter, request *http.Request) {
			probes = append(probes, request.Method+" "+request.URL.Path)
			w.WriteHeader(http.StatusNotImplemented)
		})
		r := inProcess(mux, Config{}, Options{Getenv: environment("OPENAI_BASE_URL", address)})
		for range 2 {
			r.Window(t.Context(), "openai/m")
			step(t, r, "openai/m", new(task()))
		}
		equal(t, address, probes, want)
	}
}
