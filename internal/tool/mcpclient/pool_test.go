package mcpclient

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"
	mcpserver "github.com/mark3labs/mcp-go/server"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/proc"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
	"github.com/mcpsubagents/mcp-subagents/templates"
)

type servers = map[string]templates.MCPServer

type fixture struct {
	*testing.T
	*Pool
	dir   string
	tools map[string]tool.Tool
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	variables := map[string]string{"WORD": "hello-world", "DOCS_TOKEN": "token-of-docs"}
	secrets := &secret.Set{}
	host := proc.NewHost(append(os.Environ(), "OPENAI_API_KEY=provider-key", "GORACE=atexit_sleep_ms=0"), secrets)
	pool := NewPool(host, func(name string) string { return variables[name] }, secrets, slog.New(slog.DiscardHandler))
	// No try or probe runs out of time unless a test wants that, however busy the machine is.
	pool.timeouts.tries, pool.timeouts.probe = [3]time.Duration{time.Minute, time.Minute, time.Minute}, time.Minute
	f := &fixture{T: t, Pool: pool, dir: fsx.RealPath(t.TempDir()), tools: map[string]tool.Tool{}}
	t.Cleanup(pool.Close)
	return f
}

func fake(behaviour string) templates.MCPServer {
	program, _ := os.Executable()
	return templates.MCPServer{Command: program, Args: []string{"fake-server", behaviour}}
}

// connect returns the notes, and keeps the tools for calls.
func (f *fixture) connect(holder string, all servers) string {
	tools, notes := f.Connect(f.Context(), holder, f.dir, all)
	for _, list := range tools {
		for _, tool := range list {
			f.tools[tool.Name] = tool
		}
	}
	return strings.Join(notes, "\n")
}

func (f *fixture) try(ctx context.Context, name, arguments string) (tool.Result, error) {
	found, ok := f.tools[name]
	if !ok {
		f.Fatalf("no tool %s", name)
	}
	_, run, err := found.Prepare(context.Background(), tool.Call{Arguments: json.RawMessage(arguments), Limit: 1000})
	if err != nil {
		return tool.Result{}, err
	}
	return run(ctx)
}

func (f *fixture) call(name, arguments string) tool.Result {
	f.Helper()
	result, err := f.try(f.Context(), name, arguments)
	if err != nil {
		f.Fatal(err)
	}
	return result
}

func (f *fixture) fails(name, arguments, want string) {
	f.Helper()
	if result, err := f.try(f.Context(), name, arguments); err == nil || !strings.Contains(err.Error(), want) {
		f.Fatalf("%s gave %q, %v; want an error with %q", name, result.Text, err, want)
	}
}

func (f *fixture) has(got string, wants ...string) {
	f.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			f.Errorf("%q lacks %q", got, want)
		}
	}
}

func (f *fixture) starts() []string {
	data, _ := os.ReadFile(filepath.Join(f.dir, "starts"))
	return strings.Fields(string(data))
}

// alive reports whether a process goes on running. One that was killed takes a moment to go, and may stay a zombie.
func alive(pid string) bool {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		n, _ := strconv.Atoi(pid)
		process, err := os.FindProcess(n)
		stat, _ := os.ReadFile("/proc/" + pid + "/stat")
		if err != nil || process.Signal(syscall.Signal(0)) != nil || strings.Contains(string(stat), ") Z ") {
			return false
		}
	}
	return true
}

func TestAServerIsSharedAndEndsWithItsLastHolder(t *testing.T) {
	f, all := newFixture(t), servers{"a": fake("ignores-eof")}
	var group sync.WaitGroup
	for _, holder := range []string{"x", "y", "y"} {
		group.Go(func() {
			if tools, notes := f.Connect(t.Context(), holder, f.dir, all); len(tools["a"]) != 10 || notes != nil {
				t.Errorf("%d tools, notes %q", len(tools["a"]), notes)
			}
		})
	}
	group.Wait()
	f.connect("y", all)
	f.Release("x")
	pid := f.call("a__pid", "").Text
	if !slices.Equal(f.Holders(), []string{"y"}) || !slices.Equal(f.starts(), []string{pid}) {
		t.Errorf("holders %q, starts %q", f.Holders(), f.starts())
	}
	if pid := f.tools["a__pid"]; pid.Effect != tool.Once || !strings.Contains(string(pid.Schema), `"properties":{}`) ||
		!strings.Contains(string(pid.Schema), `"type":"object"`) {
		t.Errorf("effect %d, schema %s", pid.Effect, pid.Schema)
	}
	f.Release("y")
	f.running.Wait()
	f.fails("a__pid", "", "closed")
	f.Close()
	f.has(f.connect("z", all), "closed")
	if alive(pid) || len(f.starts()) != 1 || len(f.Holders()) != 0 {
		t.Errorf("alive %v, starts %q, holders %q", alive(pid), f.starts(), f.Holders())
	}
}

func TestAProgramGetsItsVariablesAndNoKey(t *testing.T) {
	f, server := newFixture(t), fake("${env:WORD}")
	server.Env = map[string]string{"GIVEN": "${WORD} ${NONE:-usual} $WORD ${DOCS_TOKEN}"}
	f.connect("x", servers{"a": server})
	if got := f.call("a__env", "null").Text; got != "hello-world usual $WORD [redacted]|0|hello-world" {
		t.Errorf("got %q", got)
	}
}

func TestAServersOwnListsRestrictWhatIsOffered(t *testing.T) {
	f, some, none := newFixture(t), fake(""), fake("")
	some.Tools, some.ExcludeTools, none.Tools = []string{"PID", "en*"}, []string{"env"}, []string{}
	long := strings.Repeat("a", maxName)
	f.connect("x", servers{long: some, "none": none})
	if len(f.tools) != 1 {
		t.Errorf("%d tools are offered", len(f.tools))
	}
	for name, tool := range f.tools {
		if len(name) > maxName || tool.FullName != long+"__pid" {
			t.Errorf("%s has the full name %q", name, tool.FullName)
		}
	}
}

func TestAServerThatCannotStartCostsOnlyItself(t *testing.T) {
	f, crash := newFixture(t), fake("crash")
	crash.Env = map[string]string{"GIVEN": "${DOCS_TOKEN}${MISSING}"}
	all := servers{"crash": crash, "absent": {Command: "no-such-program"}, "good": fake(""), "old": fake("old"), "endless": fake("endless")}
	f.has(f.connect("x", all), `"crash"`, "MISSING is not set", "status 3. no database for [redacted]", `"absent"`,
		"no-such-program", `"endless" passes the limit`)
	f.call("good__pid", "{}")
	f.call("old__pid", "{}")
	if len(f.starts()) != 3+1+2+1 || len(f.tools) != 20+maxTools {
		t.Errorf("%d starts, %d tools", len(f.starts()), len(f.tools))
	}
}

func TestASilentServerIsWaitedForOnce(t *testing.T) {
	f := newFixture(t)
	f.timeouts.tries = [3]time.Duration{300 * time.Millisecond, 300 * time.Millisecond, 300 * time.Millisecond}
	began := time.Now()
	first := f.hold("x", "a", f.dir, fake("silent")).dial()
	<-first.done
	if spared := first.retryAt.Sub(began); spared < 3*900*time.Millisecond {
		t.Errorf("the next try is due %s after the first, and not twice its length after its end", spared)
	}
	first.retryAt = first.retryAt.Add(time.Hour) // however long the rest takes
	f.has(f.connect("x", servers{"a": fake("silent")}), `"a"`, "no answer within 300ms")
	f.has(f.connect("y", servers{"a": fake("silent")}), "no answer")
	if f.hold("x", "a", f.dir, fake("silent")).dial() != first || first.err == nil {
		t.Error("the second holder waited again")
	}
	f.Close()
	if slices.ContainsFunc(f.starts(), alive) {
		t.Error("a process is left")
	}
}

func TestAServerThatBreaksIsStartedAgain(t *testing.T) {
	for tool, want := range map[string]string{"die": "status 7", "freeze": "no answer", "flood": "8 MiB"} {
		t.Run(tool, func(t *testing.T) {
			f := newFixture(t)
			f.connect("x", servers{"a": fake("")})
			before, usual := f.call("a__pid", "").Text, f.timeouts
			if tool == "freeze" {
				f.timeouts.idle, f.timeouts.probe = 50*time.Millisecond, 50*time.Millisecond
			}
			f.fails("a__"+tool, "", want)
			f.timeouts = usual
			if f.call("a__last", "").Text == before {
				t.Error("it is the same process")
			}
		})
	}
}

func TestOneFailedCallLeavesTheServerToTheOthers(t *testing.T) {
	f := newFixture(t)
	f.connect("x", servers{"a": fake("")})
	f.fails("a__unknown", "", "no such thing")
	f.fails("a__echo", "[1]", "JSON object")
	f.fails("a__echo", `{"a": `, "JSON object")
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := f.try(ctx, "a__ignore", ""); !errors.Is(err, context.DeadlineExceeded) {
		t.Error(err)
	}
	f.timeouts.idle = 20 * time.Millisecond
	f.fails("a__ignore", "", "no answer")
	f.timeouts.idle = time.Minute
	if got := f.call("a__echo", "{\"n\":\n9007199254740993}").Text; got != `{"n":9007199254740993}` || len(f.starts()) != 1 {
		t.Errorf("got %q after %d starts", got, len(f.starts()))
	}
}

func TestReportsOfProgressKeepACallGoing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const idle = time.Minute
		conn := &connection{ctx: t.Context()}
		slow := mcpserver.NewMCPServer("slow", "1")
		slow.AddTool(mcp.NewTool("work"), func(_ context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			var report mcp.JSONRPCNotification
			report.Params.AdditionalFields = map[string]any{"progressToken": request.Params.Meta.ProgressToken}
			for range 3 {
				time.Sleep(idle - time.Second)
				conn.onNotification(report)
			}
			return mcp.NewToolResultText("done"), nil
		})
		conn.client = client.NewClient(transport.NewInProcessTransport(slow))
		defer conn.client.Close()
		if err := conn.initialize(t.Context()); err != nil {
			t.Fatal(err)
		}
		if _, err := conn.call(t.Context(), "work", json.RawMessage("{}"), timeouts{idle: idle, call: time.Hour}); err != nil {
			t.Error(err)
		}
	})
}

func TestResults(t *testing.T) {
	f := newFixture(t)
	f.connect("x", servers{"a": fake("")})
	for answer, want := range map[string]string{
		`{"content":[]}`: "The tool gave no output.",
		`{"content":[],"structuredContent":{"n":9007199254740993}}`:                       `{"n":9007199254740993}`,
		`{"content":[{"type":"text","text":"{ \"n\": 1 }"}],"structuredContent":{"n":1}}`: `{ "n": 1 }`,
		`{"content":[{"type":"text","text":"hi"}],"structuredContent":{"result":"hi"}}`:   "hi",
		`{"content":[{"type":"text","text":"1 row"}],"structuredContent":{"rows":[7]}}`:   "1 row\n" + `{"rows":[7]}`,
		`{"content":[{"type":"image","mimeType":"image/svg+xml","data":"PHN2Zz4="}]}`:     "[An image, left out: it is no PNG, JPEG, GIF or WebP image.]",
		`{"content":[{"type":"resource","resource":{"uri":"a:b","text":"inside"}}]}`:      "[Resource a:b]\ninside",
	} {
		if got := f.call("a__raw", answer); got.Text != want || got.Failed || got.Images != nil {
			t.Errorf("%s gave %+v", answer, got)
		}
	}
	long := f.call("a__raw", `{"isError":true,"content":[{"type":"text","text":"`+strings.Repeat("é", 2000)+`"}]}`)
	if f.has(long.Text, "é\n[Cut from 4000 bytes"); !long.Failed || len(long.Text) > 1000 {
		t.Errorf("failed %v, %d bytes", long.Failed, len(long.Text))
	}
}

func TestHTTPServersOfTheOfficialSDK(t *testing.T) {
	server := sdk.NewServer(&sdk.Implementation{Name: "sdk"}, nil)
	sdk.AddTool(server, &sdk.Tool{Name: "hello"},
		func(context.Context, *sdk.CallToolRequest, struct{}) (*sdk.CallToolResult, map[string]int, error) {
			return nil, map[string]int{"n": 1}, nil
		})
	get := func(*http.Request) *sdk.Server { return server }
	for name, start := range map[string]func() http.Handler{
		"sessions": func() http.Handler { return sdk.NewStreamableHTTPHandler(get, nil) },
		"stateless": func() http.Handler {
			return sdk.NewStreamableHTTPHandler(get, &sdk.StreamableHTTPOptions{Stateless: true})
		},
		"sse": func() http.Handler { return sdk.NewSSEHandler(get, nil) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			var handler atomic.Value
			handler.Store(start())
			site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Header.Get("Authorization") != "Bearer token-of-docs" {
					w.WriteHeader(http.StatusUnauthorized)
					return
				}
				handler.Load().(http.Handler).ServeHTTP(w, r)
			}))
			defer site.Close()
			defer f.Close()
			good := templates.MCPServer{URL: site.URL + "/${WORD}", Headers: map[string]string{"Authorization": "Bearer ${DOCS_TOKEN}"}}
			f.has(f.connect("x", servers{"a": good, "b": {URL: site.URL}}), `"b"`, "authorization")
			f.has(f.call("a__hello", "").Text, `{"n":1}`)
			handler.Store(start()) // a restart, which forgets the session
			f.has(f.call("a__hello", "").Text, `{"n":1}`)
		})
	}
}

func TestNames(t *testing.T) {
	a, ab := &server{alias: "a"}, &server{alias: "a__b"}
	var tools []serverTool
	for _, name := range []string{"plain", "files.read", "x_y", "x.y", "x/y", "b__c", "読", "書", strings.Repeat("n", 70),
		strings.Repeat("n", 71)} {
		tools = append(tools, serverTool{a, listedTool{Definition: tool.Definition{Name: name}}})
	}
	tools = append(tools, serverTool{ab, listedTool{Definition: tool.Definition{Name: "c"}}})
	got := uniqueNames(tools)
	if !slices.Equal(got[:3], []string{"a__plain", "a__files_read", "a__x_y"}) {
		t.Errorf("got %q", got)
	}
	slices.Reverse(tools)
	valid := regexp.MustCompile(`^a__[A-Za-z0-9_-]{1,61}$`)
	for i, name := range uniqueNames(tools) {
		if !valid.MatchString(name) || slices.Index(got, name) != len(got)-1-i {
			t.Errorf("%q is invalid, repeated or depends on the order", name)
		}
	}
}

func TestSubstitute(t *testing.T) {
	for given, want := range map[string]string{
		"a${B}c${D}": "a<B|>c<D|>", "${env:A}": "<A|>", "${A:-b:-c}": "<A|b:-c>", "${env:A:-}": "<A|>",
		"$A": "$A", "${}": "${}", "${A": "${A", "${A.b}": "${A.b}", "${${A}}": "${${A}}", "${env:}": "${env:}", "${env:-x}": "<env|x>",
	} {
		t.Run(given, func(t *testing.T) {
			if got := substitute(given, func(name, fallback string) string { return "<" + name + "|" + fallback + ">" }); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}

func FuzzSubstitute(f *testing.F) {
	for _, seed := range []string{"${A}${", "a${A:-b}c", "${}${#x}$A}", "${${A}}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		calls := 0
		got := substitute(s, func(string, string) string { calls++; return "${A}" })
		if (calls == 0 && got != s) || calls > strings.Count(s, "${") || strings.Count(got, "${A}") < calls {
			t.Errorf("%q became %q in %d steps", s, got, calls)
		}
	})
}

func TestAnIDEsServerThatIsThisProgramGivesNoTools(t *testing.T) {
	f := newFixture(t)
	all := servers{"wrapped": fake(ownName), "other": fake("other"), "chosen": fake(ownName)}
	tools, notes := f.Connect(f.Context(), "a", f.dir, all, "wrapped", "other")
	if len(tools["wrapped"]) > 0 || len(tools["other"]) == 0 || len(tools["chosen"]) == 0 {
		t.Errorf("the tools are %v", tools)
	}
	if len(notes) != 1 || !strings.Contains(notes[0], `"wrapped" is mcp-subagents itself`) {
		t.Errorf("the notes are %q", notes)
	}
}
