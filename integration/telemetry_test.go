package integration

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/leader"
	"github.com/mcpsubagents/mcp-subagents/integration/internal/scripted"
)

func TestMetricsCountTheWorkAndNameNobody(t *testing.T) {
	w := newWorld(t)
	w.configure("models: {openai/scripted: {input_usd_per_mtok: 1000, output_usd_per_mtok: 0}}")
	s := w.serve()
	c := w.connect(leader.HTTP(s.url, token), leader.Options{})
	c.run("lookout", w.model.Script(scripted.Call("Read", args{"file_path": "absent"}), scripted.Say("ok")))
	c.run("asker", w.model.Script(scripted.Call("Write", args{"file_path": "x", "content": "y"})))

	broken := scripted.Say("half way").Midway(scripted.BreakOff)
	c.run("retrier", w.model.Script(scripted.Tries(broken, scripted.Fail(http.StatusBadRequest, "invalid", "No."))), args{"model": "anthropic/scripted"})

	scrape := func(token string) (int, string) {
		request, err := http.NewRequestWithContext(w.patiently(), http.MethodGet, s.url+"/metrics", nil)
		must(t, err)
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := http.DefaultClient.Do(request)
		must(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		must(t, err)
		return response.StatusCode, string(body)
	}
	if status, _ := scrape("wrong"); status != http.StatusUnauthorized {
		t.Errorf("a wrong token got %d", status)
	}
	_, page := scrape(token)
	for _, want := range []string{
		`agents{status="needs_approval"} 1`, `agents{status="running"} 0`, `agent_changes_total{reason="completed",status="done"} 1`,
		`model_calls_total{outcome="ok",provider="openai"} 3`, `tokens_total{kind="input",model="openai/scripted"} 360`,
		`cost_usd_total{model="openai/scripted"} 0.36`, `tool_calls_total{outcome="failed",tool="Read"} 1`,
		`tokens_total{kind="output",model="anthropic/scripted"} 1`,
	} {
		if !strings.Contains(page, "\nmcp_subagents_"+want) {
			t.Errorf("no %s", want)
		}
	}
	for line := range strings.Lines(page) {
		foreign := !strings.HasPrefix(line, "#") && !strings.HasPrefix(line, "mcp_subagents_")
		if foreign || strings.Contains(line, "lookout") || strings.Contains(line, `"kim"`) {
			t.Errorf("a foreign or personal metric: %s", line)
		}
	}
}

func attribute(s *tracepb.Span, key string) string {
	for _, a := range s.GetAttributes() {
		if a.Key == key {
			return cmp.Or(a.Value.GetStringValue(), fmt.Sprint(a.Value.GetIntValue()))
		}
	}
	return ""
}

func TestTracesFollowTheGenAIConventionsAndHoldNoContent(t *testing.T) {
	w := newWorld(t)
	var mu sync.Mutex
	spans := map[string]*tracepb.Span{}
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var export tracepb.TracesData
		equal(t, "the header", r.Header.Get("X-Tenant"), "a b")
		body, _ := io.ReadAll(r.Body)
		if err := proto.Unmarshal(body, &export); err != nil || r.URL.Path != "/v1/traces" || strings.Contains(string(body), "confidential") {
			t.Errorf("the collector got %s: %v: %s", r.URL.Path, err, body)
			return
		}
		mu.Lock()
		defer mu.Unlock()
		for _, s := range export.ResourceSpans[0].ScopeSpans[0].Spans {
			spans[s.Name] = s
		}
	}))
	defer collector.Close()
	w.env = append(w.env, "OTEL_EXPORTER_OTLP_ENDPOINT="+collector.URL, "OTEL_EXPORTER_OTLP_HEADERS=x-tenant=a%20b", "OTEL_BSP_SCHEDULE_DELAY=10")
	w.write("confidential.txt", "confidential")

	a := w.stdio().run("scout", w.model.Script(scripted.Call("Read", args{"file_path": "confidential.txt"}), scripted.Say("confidential")))
	eventually(t, "the spans arrive", func() bool {
		mu.Lock()
		defer mu.Unlock()
		return len(spans) == 3
	})
	mu.Lock()
	defer mu.Unlock()
	turn, chat, tool := spans["invoke_agent scout"], spans["chat scripted"], spans["execute_tool Read"]
	if turn == nil || !bytes.Equal(chat.GetParentSpanId(), turn.SpanId) || !bytes.Equal(tool.GetParentSpanId(), turn.SpanId) {
		t.Errorf("the calls are not children of the turn: %+v", spans)
	}
	got := []string{attribute(turn, "gen_ai.agent.id"), attribute(chat, "gen_ai.provider.name"), attribute(chat, "gen_ai.usage.input_tokens"), attribute(tool, "gen_ai.tool.name")}
	if want := a.ID + " openai 120 Read"; strings.Join(got, " ") != want {
		t.Errorf("attributes %q, want %q", got, want)
	}
}
