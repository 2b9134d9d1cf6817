package doctor

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/cmd/mcp-subagents/internal/console"
	"github.com/mcpsubagents/mcp-subagents/internal/llm"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
)

func TestTheModelIsTriedWithATool(t *testing.T) {
	for _, test := range []struct {
		name              string
		withTool, without int // the provider's status
		health            console.Health
		says              string
		calls             int32
	}{
		{"it takes tools", 200, 400, console.OK, "lab/m answered", 1},
		{"it refuses tools", 400, 200, console.Failed, "workers need tools", 2},
		{"no route has tools", 404, 200, console.Failed, "workers need tools", 2},
		{"it does not exist", 404, 404, console.Failed, "model's name", 2},
		{"the key is wrong", 401, 401, console.Failed, "login lab", 1},
		{"it is down for a moment", 503, 200, console.Failed, "Check the network", 1},
	} {
		t.Run(test.name, func(t *testing.T) {
			var calls atomic.Int32
			provider := http.NewServeMux()
			provider.HandleFunc("POST /v1/chat/completions", func(w http.ResponseWriter, r *http.Request) {
				calls.Add(1)
				status := test.without
				if body, _ := io.ReadAll(r.Body); strings.Contains(string(body), `"tools"`) {
					status = test.withTool
				}
				answer := `{"choices":[{"message":{"role":"assistant","content":"ok"},"finish_reason":"stop"}]}`
				if status != http.StatusOK {
					answer = `{"error":{"message":"its own words"}}`
				}
				w.WriteHeader(status)
				_, _ = io.WriteString(w, answer)
			})
			server := httptest.NewServer(provider)
			defer server.Close()
			models := llm.New(llm.Config{Providers: map[string]llm.Provider{"lab": {BaseURL: server.URL}}}, llm.Options{})
			defer models.Close()

			got := tryModel(t.Context(), models, "lab/m")
			if got.Health != test.health || !strings.Contains(got.Detail+got.Remedy, test.says) || calls.Load() != test.calls {
				t.Errorf("got %+v after %d calls, want %q after %d", got, calls.Load(), test.says, test.calls)
			}
			if got.Health == console.Failed && !strings.Contains(got.Detail, "its own words") {
				t.Errorf("the provider's words are not in %q", got.Detail)
			}
		})
	}
}

func TestACloudsRefusalIsNotAnsweredWithLogin(t *testing.T) {
	if got := modelRemedy("bedrock", &fault.Error{Status: http.StatusForbidden}); !strings.Contains(got, "credentials and region") {
		t.Errorf("got %q", got)
	}
}
