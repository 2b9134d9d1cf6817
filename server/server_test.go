package server_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tmc/langchaingo/llms"
	"go.uber.org/goleak"

	"github.com/mcpsubagents/mcp-subagents/server"
	"github.com/mcpsubagents/mcp-subagents/store"
	"github.com/mcpsubagents/mcp-subagents/templates"
	"github.com/mcpsubagents/mcp-subagents/tools"
)

// TestMain keeps the settings of whoever runs the tests out of them, and fails if a closed server leaves a goroutine.
func TestMain(m *testing.M) {
	home, err := os.MkdirTemp("", "home")
	if err != nil {
		panic(err)
	}
	path := os.Getenv("PATH")
	os.Clearenv()
	for name, value := range map[string]string{"PATH": path, "HOME": home, "USERPROFILE": home, "MCP_SUBAGENTS_SANDBOX": "off"} {
		if err := os.Setenv(name, value); err != nil {
			panic(err)
		}
	}
	goleak.VerifyTestMain(m, goleak.Cleanup(func(code int) {
		_ = os.RemoveAll(home)
		os.Exit(code)
	}))
}

func options(t *testing.T, tool tools.Tool) server.Options {
	return server.Options{
		Tools: []tools.Tool{tool}, Model: scriptedModel{tool: tool.Name, arguments: "{}"},
		Workspace: t.TempDir(), StateDir: t.TempDir(), Settings: map[string]string{"mode": "bypass"},
	}
}

func open(t *testing.T, options server.Options) *server.Server {
	t.Helper()
	s, err := server.New(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	})
	return s
}

func toolOf(run func(context.Context) (string, error)) tools.Tool {
	return tools.New("Act", "Acts.", func(ctx context.Context, _ struct{}) (tools.Result, error) {
		text, err := run(ctx)
		return tools.Result{Text: text}, err
	})
}

func TestAToolWithSideEffectsIsRefusedWhenNobodyCanApprove(t *testing.T) {
	o := options(t, toolOf(func(context.Context) (string, error) {
		t.Error("it ran")
		return "", nil
	}))
	o.Settings = nil
	result, err := open(t, o).Run(t.Context(), server.Task{Prompt: "Act."})
	if err != nil || result.Status != "done" || len(result.Refused) != 1 || !strings.Contains(result.Response, "nobody") {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestAToolsErrorOrPanicGoesToTheModel(t *testing.T) {
	for want, run := range map[string]func(context.Context) (string, error){
		"out of paper": func(context.Context) (string, error) { return "", errors.New("out of paper") },
		"jammed":       func(context.Context) (string, error) { panic("jammed") },
		"(no output)":  func(context.Context) (string, error) { return " ", nil },
	} {
		result, err := open(t, options(t, toolOf(run))).Run(t.Context(), server.Task{Prompt: "Act."})
		if err != nil || result.Status != "done" || !strings.Contains(result.Response, want) {
			t.Errorf("got %+v, %v; want %q", result, err, want)
		}
	}
}

func TestCancellingARunStopsItsWorker(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan struct{})
	s := open(t, options(t, toolOf(func(call context.Context) (string, error) {
		defer close(ended)
		cancel()
		<-call.Done()
		return "", call.Err()
	})))
	if result, err := s.Run(ctx, server.Task{Prompt: "Act."}); !errors.Is(err, context.Canceled) || result.Status != "stopped" {
		t.Errorf("got %+v, %v", result, err)
	}
	<-ended
}

func TestANamedTaskGoesOnAfterARestartAndOnlyAReadIsRepeated(t *testing.T) {
	for readOnly, want := range map[bool]string{true: "call 2", false: "Outcome unknown"} {
		var calls atomic.Int32
		started := make(chan struct{})
		tool := toolOf(func(ctx context.Context) (string, error) {
			if n := calls.Add(1); n > 1 {
				return fmt.Sprint("call ", n), nil
			}
			close(started)
			<-ctx.Done()
			return "", ctx.Err()
		})
		tool.ReadOnly = readOnly
		o, task := options(t, tool), server.Task{Name: "job", Prompt: "Act."}
		first := open(t, o)
		go func() {
			<-started
			_ = first.Close() // its error is checked at the test's end
		}()
		if _, err := first.Run(t.Context(), task); err == nil {
			t.Error("a run outlived its server")
		}
		_ = first.Close()
		result, err := open(t, o).Run(t.Context(), task)
		if err != nil || !strings.Contains(result.Response, want) || result.Usage.Steps != 2 {
			t.Errorf("got %+v, %v; want %q", result, err, want)
		}
		if ids := storedIDs(t, o.StateDir); len(ids) != 1 || ids[0] != result.ID {
			t.Errorf("the store holds %v, want only %s", ids, result.ID)
		}
	}
}

func storedIDs(t *testing.T, dir string) (ids []string) {
	records, err := store.Open(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	defer records.Close()
	for record, err := range records.Records(t.Context()) {
		if err != nil {
			t.Fatal(err)
		}
		ids = append(ids, record.SubagentID)
	}
	return ids
}

func TestWrongOptionsAreNamed(t *testing.T) {
	act := toolOf(func(context.Context) (string, error) { return "", nil })
	for want, change := range map[string]func(*server.Options){
		"a b":    func(o *server.Options) { o.Tools[0].Name = "a b" },
		"Read":   func(o *server.Options) { o.Tools[0].Name = "Read" },
		"Act":    func(o *server.Options) { o.Tools = append(o.Tools, act) },
		"Run":    func(o *server.Options) { o.Tools[0].Run = nil },
		"Schema": func(o *server.Options) { o.Tools[0].Schema = []byte("[") },
		"nickname": func(o *server.Options) {
			o.Templates = []templates.Template{{Type: "t", SystemPromptTemplate: "{nickname}"}}
		},
		"moed": func(o *server.Options) { o.Settings["moed"] = "x" },
	} {
		o := options(t, act)
		change(&o)
		s, err := server.New(t.Context(), o)
		if err == nil {
			_ = s.Close()
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

type bearer string

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(b))
	r.Close = true
	return http.DefaultTransport.RoundTrip(r)
}

func TestTheHandlerServesTheProgramsTemplatesAndTools(t *testing.T) {
	o := options(t, toolOf(func(context.Context) (string, error) { return "acted", nil }))
	o.Templates = []templates.Template{{Type: "actor", Description: "Acts.", Tools: []string{"Act"}}}
	s := open(t, o)
	handler, err := s.Handler()
	if err != nil {
		t.Fatal(err)
	}
	site := httptest.NewServer(handler)
	defer site.Close()
	defer s.Close()
	token, err := os.ReadFile(filepath.Join(o.StateDir, "token"))
	if err != nil {
		t.Fatal(err)
	}
	transport := &mcp.StreamableClientTransport{Endpoint: site.URL + "/mcp", HTTPClient: &http.Client{Transport: bearer(strings.TrimSpace(string(token)))}}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), transport, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	answer, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "AgentCreate", Arguments: map[string]any{
		"name": "a", "prompt": "Act.", "subagent_type": "actor", "wait_seconds": 60,
	}})
	if err != nil || !strings.Contains(answer.Content[0].(*mcp.TextContent).Text, "The tool says: acted") {
		t.Errorf("got %+v, %v", answer, err)
	}
}

// longJob reads a page on each of its steps, and notes the live heap as it goes.
type longJob struct {
	scriptedModel
	steps, summaries int
	heap             map[int]uint64
}

func (m *longJob) GenerateContent(_ context.Context, messages []llms.MessageContent, _ ...llms.CallOption) (*llms.ContentResponse, error) {
	choice := &llms.ContentChoice{Content: "finished"}
	if text, ok := messages[len(messages)-1].Parts[0].(llms.TextContent); ok && text.Text == "Summarise." {
		m.summaries++
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		m.heap[m.summaries] = stats.HeapAlloc
	} else if m.steps++; m.steps <= 200 {
		choice = &llms.ContentChoice{ToolCalls: []llms.ToolCall{{Type: "function", FunctionCall: &llms.FunctionCall{Name: "Act", Arguments: "{}"}}}}
	}
	return &llms.ContentResponse{Choices: []*llms.ContentChoice{choice}}, nil
}

func TestMemoryStaysFlatAcrossCompactions(t *testing.T) {
	const page = 40_000 // 200 of them are 8 MB
	// Its requests add up to more than the default budget of tokens.
	const settings = "budget_tokens: 0\nmodels: {custom/default: {context_window: 128000}}"
	model := &longJob{heap: map[int]uint64{}}
	o := options(t, toolOf(func(context.Context) (string, error) { return fmt.Sprint(model.steps, strings.Repeat("x", page)), nil }))
	o.Model, o.Settings["config"] = model, filepath.Join(t.TempDir(), "config.yaml")
	if err := os.WriteFile(o.Settings["config"], []byte(settings), 0o600); err != nil {
		t.Fatal(err)
	}
	o.Templates = []templates.Template{{
		Type: "long", Tools: []string{"Act"},
		ReactConfig: templates.ReactConfig{MaxIters: 300}, ContextConfig: templates.ContextConfig{CompressionPrompt: "Summarise."},
	}}
	result, err := open(t, o).Run(t.Context(), server.Task{Type: "long", Prompt: "Read on."})
	if err != nil || result.Status != "done" || model.summaries < 15 {
		t.Fatalf("got %+v, %v, after %d summaries", result, err, model.summaries)
	}
	if early, late := model.heap[2], model.heap[model.summaries]; late > early+1<<20 {
		t.Errorf("the heap grew from %d to %d bytes", early, late)
	}
}

func TestRunTakesABatch(t *testing.T) {
	s := open(t, options(t, toolOf(func(context.Context) (string, error) { return "acted", nil })))
	result, err := s.Run(t.Context(), server.Task{Name: "all", Prompt: "Act on {item}.", Items: []string{"a", "b"}})
	if err != nil || result.Status != "done" || result.Batch == nil || *result.Batch != (server.BatchCounts{Total: 2, Done: 2}) {
		t.Fatalf("the result is %+v, with error %v", result, err)
	}
	const row = `{"item":%q,"agent":"all.%d","status":"done","response":"The tool says: acted"}` + "\n"
	if want := fmt.Sprintf(row+row, "a", 1, "b", 2); result.Response != want {
		t.Errorf("the table is %s, want %s", result.Response, want)
	}
	for want, task := range map[string]server.Task{"*.nothing": {ItemsFrom: "files:*.nothing"}, "needs a check": {Attempts: 2}} {
		task.Prompt = "Act."
		if _, err := s.Run(t.Context(), task); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error of %+v is %v", task, err)
		}
	}
}
