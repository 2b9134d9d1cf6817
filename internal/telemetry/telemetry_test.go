package telemetry

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

func TestWhenTracesAreOn(t *testing.T) {
	collector := httptest.NewServer(http.NotFoundHandler())
	defer collector.Close()
	const endpoint = "OTEL_EXPORTER_OTLP_ENDPOINT"
	type env = map[string]string
	for _, test := range []struct {
		name      string
		env       env
		on, warns bool
	}{
		{name: "no variable"},
		{name: "an endpoint", env: env{endpoint: collector.URL}, on: true},
		{name: "an endpoint for traces", env: env{"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": collector.URL}, on: true},
		{name: "the SDK disabled", env: env{endpoint: collector.URL, "OTEL_SDK_DISABLED": "TRUE"}},
		{name: "no exporter", env: env{endpoint: collector.URL, "OTEL_TRACES_EXPORTER": "none"}},
		{name: "another exporter", env: env{endpoint: collector.URL, "OTEL_TRACES_EXPORTER": "zipkin"}, warns: true},
		{name: "gRPC", env: env{endpoint: collector.URL, "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}, warns: true},
	} {
		t.Run(test.name, func(t *testing.T) {
			var log strings.Builder
			getenv := func(name string) string { return test.env[name] }
			telemetry, err := New(t.Context(), getenv, "v1", slog.New(slog.NewTextHandler(&log, nil)))
			if err != nil {
				t.Fatal(err)
			}
			defer telemetry.Close(t.Context())
			if telemetry.On() != test.on || strings.Contains(log.String(), "traces are off") != test.warns {
				t.Errorf("On is %v, with the log %q", telemetry.On(), log.String())
			}
		})
	}
}

func TestHowAToolCallIsCounted(t *testing.T) {
	for _, test := range []struct {
		name   string
		result tool.Result
		err    error
		want   string
	}{
		{name: "a result", want: `{outcome="ok",tool="Read"} 1`},
		{name: "a failed result", result: tool.Result{Failed: true}, want: `{outcome="failed",tool="Read"} 1`},
		{name: "an error", err: errors.New("no"), want: `{outcome="failed",tool="Read"} 1`},
		{name: "a call that is still waiting", result: tool.Result{WaitUntil: time.Now()}},
	} {
		t.Run(test.name, func(t *testing.T) {
			telemetry, err := New(t.Context(), func(string) string { return "" }, "v1", slog.New(slog.DiscardHandler))
			if err != nil {
				t.Fatal(err)
			}
			metrics := telemetry.Metrics(func(context.Context) (map[string]int, error) { return nil, nil })
			wrapped := telemetry.Tool(tool.Tool{
				Definition: tool.Definition{Name: "Read"},
				Prepare: func(context.Context, tool.Call) (policy.Action, tool.Run, error) {
					return policy.Action{}, func(context.Context) (tool.Result, error) { return test.result, test.err }, nil
				},
			})
			_, run, _ := wrapped.Prepare(t.Context(), tool.Call{})
			if _, err := run(t.Context()); !errors.Is(err, test.err) {
				t.Errorf("got the error %v", err)
			}
			page := httptest.NewRecorder()
			metrics.ServeHTTP(page, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil))
			_, rest, _ := strings.Cut(page.Body.String(), "\nmcp_subagents_tool_calls_total")
			if got, _, _ := strings.Cut(rest, "\n"); got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func TestAgentsAreCountedAtEachScrape(t *testing.T) {
	var queries int
	var broken error
	metrics := new(Telemetry).Metrics(func(context.Context) (map[string]int, error) {
		queries++
		if broken != nil {
			return nil, broken
		}
		return map[string]int{"running": queries}, nil
	})
	scrape := func() string {
		page := httptest.NewRecorder()
		metrics.ServeHTTP(page, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil))
		return page.Body.String()
	}
	for _, want := range []string{`mcp_subagents_agents{status="running"} 1`, `mcp_subagents_agents{status="running"} 2`} {
		if page := scrape(); !strings.Contains(page, want+"\n") {
			t.Errorf("no %s in %s", want, page)
		}
	}
	broken = errors.New("the store is down")
	page := scrape()
	if strings.Contains(page, "mcp_subagents_agents{") || !strings.Contains(page, "mcp_subagents_slots_in_use 0") {
		t.Errorf("a store that is down must cost only its own gauge: %s", page)
	}
}
