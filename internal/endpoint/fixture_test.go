package endpoint

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"go.uber.org/goleak"

	"github.com/mcpsubagents/mcp-subagents/internal/endpoint/auth"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

func TestMain(m *testing.M) {
	// Closing any httptest server closes the default transport's idle connections, which can fail a parallel test's request.
	http.DefaultTransport = struct{ http.RoundTripper }{http.DefaultTransport}
	goleak.VerifyTestMain(m)
}

const (
	modernVersion = "2026-07-28"
	legacyVersion = "2025-06-18"
	testTimeout   = 20 * time.Second // only a failing test waits this long
)

// scripted is a Backend with these tools: Echo answers with its arguments, Hold answers once it is released or
// cancelled, Ask ends with the approvals that are undecided, and Resume goes on with that wait.
type scripted struct {
	calls     chan Request
	undone    chan string // the tool of each answer taken back
	confirmed chan string // and of each that was confirmed
	changes   chan string
	release   chan struct{}
	listed    atomic.Int32

	mu        sync.Mutex
	undecided []string
	decisions []string
}

func newScripted(undecided ...string) *scripted {
	return &scripted{
		calls: make(chan Request, 10000), undone: make(chan string, 10000), confirmed: make(chan string, 10000),
		changes: make(chan string), release: make(chan struct{}), undecided: undecided,
	}
}

func (b *scripted) Tools(_ context.Context, user string) ([]tool.Tool, error) {
	schema := json.RawMessage(`{"type":"object"}`)
	return []tool.Tool{
		{Definition: tool.Definition{Name: "Zeta", Description: fmt.Sprintf("%s %d", user, b.listed.Add(1)), Schema: schema},
			Annotations: tool.Annotations{Title: "Last letter", ReadOnly: true}},
		{Definition: tool.Definition{Name: "Echo", Schema: schema}, Annotations: tool.Annotations{Destructive: true}},
	}, nil
}

func (b *scripted) Call(ctx context.Context, request Request) (Answer, error) {
	b.calls <- request
	answer := Answer{Structured: request.Arguments, Text: "for " + request.User, Undo: func() { b.undone <- request.Tool }}
	answer.Confirm = func() { b.confirmed <- request.Tool }
	switch request.Tool {
	case "Echo":
	case "Hold":
		select {
		case <-b.release:
		case <-ctx.Done():
		}
	case "Ask", "Resume":
		return b.wait(ctx, request, answer)
	case "Garble":
		answer.Structured = json.RawMessage("{")
	case "Panic":
		panic("on purpose")
	default:
		return Answer{}, fmt.Errorf("no tool %s: choose Echo", request.Tool)
	}
	return answer, nil
}

func (b *scripted) wait(ctx context.Context, request Request, answer Answer) (Answer, error) {
	var arguments struct {
		Wait   time.Duration
		Linger bool // with nothing to ask, use up the wait
		Singly bool // bring one approval at a time
	}
	if err := json.Unmarshal(request.Arguments, &arguments); err != nil {
		return Answer{}, err
	}
	b.mu.Lock()
	undecided := b.undecided
	b.mu.Unlock()
	answer.Text = fmt.Sprintf("%s: undecided %v", request.Tool, undecided)
	if arguments.Singly {
		undecided = undecided[:min(1, len(undecided))]
	}
	for _, id := range undecided {
		answer.Approvals = append(answer.Approvals, Approval{ID: id, Agent: "coder", Tool: "Bash", Summary: "run " + id + "\x1b[2J", Reason: "no rule"})
	}
	answer.WaitLeft = arguments.Wait
	answer.Resume = func(wait time.Duration) Request {
		next := arguments
		next.Wait = wait
		encoded, _ := json.Marshal(next)
		return Request{User: request.User, Tool: "Resume", Arguments: encoded}
	}
	if arguments.Linger && len(undecided) == 0 {
		select {
		case <-time.After(arguments.Wait):
		case <-ctx.Done():
			return Answer{}, ctx.Err()
		}
	}
	return answer, nil
}

func (b *scripted) Decide(_ context.Context, user, id, decision string) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	var rest []string
	for _, other := range b.undecided {
		if other != id {
			rest = append(rest, other)
		}
	}
	b.undecided = rest
	b.decisions = append(b.decisions, user+" "+id+" "+decision)
	return nil
}

func (b *scripted) decided() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return strings.Join(b.decisions, ", ")
}

func (b *scripted) WatchTools(ctx context.Context, changed func(string)) {
	for {
		select {
		case user := <-b.changes:
			changed(user)
		case <-ctx.Done():
			return
		}
	}
}

func receive[T any](t testing.TB, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(testTimeout):
		t.Fatal("nothing came")
		panic("unreachable")
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func contains(t testing.TB, got string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(got, want) {
			t.Errorf("%.600q lacks %q", got, want)
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func testOptions() Options { return Options{Name: "test", Version: "1", Instructions: "Delegate."} }

func twoUsers() auth.Options {
	return auth.Options{Tokens: map[string]string{"ada-token": "ada", "bob-token": "bob"}}
}

func newTestHandler(t testing.TB, backend Backend, access auth.Options) *Handler {
	page := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, "page of "+auth.IdentityOf(r.Context()).User)
	})
	handler := NewHandler(backend, testOptions(), HTTP{Auth: auth.New(access), Routes: map[string]http.Handler{"/": page}})
	t.Cleanup(handler.Close)
	return handler
}

// startHTTP returns the URL of a new server.
func startHTTP(t testing.TB, backend Backend, access auth.Options) string {
	handler := newTestHandler(t, backend, access)
	server := httptest.NewServer(handler)
	t.Cleanup(func() {
		handler.Close()
		server.Close()
	})
	return server.URL
}

// A stdioClient is the client's end of a stdio server.
type stdioClient struct {
	t     testing.TB
	in    *io.PipeWriter
	out   *io.PipeReader
	lines *bufio.Reader
	ended chan error
	stop  context.CancelFunc
}

func startStdio(t testing.TB, backend Backend, roots func([]string)) *stdioClient {
	serverIn, in := io.Pipe()
	out, serverOut := io.Pipe()
	ctx, stop := context.WithCancel(context.Background())
	p := &stdioClient{t: t, in: in, out: out, lines: bufio.NewReader(out), ended: make(chan error, 1), stop: stop}
	go func() {
		p.ended <- ServeStdio(ctx, backend, testOptions(), Stdio{In: serverIn, Out: serverOut, User: "ada", Roots: roots})
		_ = serverOut.Close()
		close(p.ended)
	}()
	t.Cleanup(func() {
		stop()
		_, _ = in.Close(), out.Close()
		for range p.ended {
			continue
		}
	})
	return p
}

func (p *stdioClient) write(line string) {
	p.t.Helper()
	_, err := io.WriteString(p.in, line+"\n")
	must(p.t, err)
}

func (p *stdioClient) read() string {
	p.t.Helper()
	line, err := p.lines.ReadString('\n')
	must(p.t, err)
	if !json.Valid([]byte(line)) {
		p.t.Fatalf("not JSON: %q", line)
	}
	return line
}

func (p *stdioClient) hello(capabilities string) {
	p.t.Helper()
	p.write(initialize(capabilities))
	contains(p.t, p.read(), legacyVersion)
}

func initialize(capabilities string) string {
	return `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"` + legacyVersion +
		`","capabilities":` + capabilities + `,"clientInfo":{"name":"raw","version":"1"}}}`
}

// toolCall spells a request. Each of more is a further member of its params.
func toolCall(id int, tool, arguments string, more ...string) string {
	params := append([]string{fmt.Sprintf(`"name":%q,"arguments":%s`, tool, arguments)}, more...)
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{%s}}`, id, strings.Join(params, ","))
}

func cancellation(id int) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%d}}`, id)
}

const (
	ping       = `{"jsonrpc":"2.0","id":"ping","method":"ping"}`
	modernMeta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"` + modernVersion +
		`","io.modelcontextprotocol/clientCapabilities":{"elicitation":{}}}`
)

type bearer struct {
	token string
	next  http.RoundTripper
}

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+b.token)
	return b.next.RoundTrip(r)
}

// A dialect is a transport and a protocol version.
type dialect struct{ transport, version string }

func eachDialect(t *testing.T, test func(*testing.T, dialect)) {
	for _, d := range []dialect{
		{"stdio", legacyVersion}, {"stdio", modernVersion},
		{"http", "2025-03-26"}, {"http", "2025-11-25"}, {"http", modernVersion},
		{"sse", "2024-11-05"}, {"sse", modernVersion},
	} {
		t.Run(d.transport+"-"+d.version, func(t *testing.T) {
			t.Parallel()
			test(t, d)
		})
	}
}

func (d dialect) modern() bool { return d.version == modernVersion && d.transport != "sse" }

// connect starts a server, and connects the official SDK to it as ada.
func (d dialect) connect(t *testing.T, backend Backend, options *sdk.ClientOptions) *sdk.ClientSession {
	if d.transport == "stdio" {
		p := startStdio(t, backend, nil)
		return d.over(t, newClient(options), &sdk.IOTransport{Reader: p.out, Writer: p.in})
	}
	return d.dial(t, startHTTP(t, backend, twoUsers()), "ada-token", options)
}

func (d dialect) dial(t *testing.T, url, token string, options *sdk.ClientOptions) *sdk.ClientSession {
	client := &http.Client{Transport: bearer{token, http.DefaultTransport}}
	if d.transport == "sse" {
		return d.over(t, newClient(options), &sdk.SSEClientTransport{Endpoint: url + "/sse", HTTPClient: client})
	}
	return d.over(t, newClient(options), &sdk.StreamableClientTransport{Endpoint: url + "/mcp", HTTPClient: client})
}

func (d dialect) over(t *testing.T, client *sdk.Client, transport sdk.Transport) *sdk.ClientSession {
	session, err := client.Connect(context.Background(), transport, &sdk.ClientSessionOptions{ProtocolVersion: d.version})
	must(t, err)
	t.Cleanup(func() { _ = session.Close() })
	return session
}

func newClient(options *sdk.ClientOptions) *sdk.Client {
	return sdk.NewClient(&sdk.Implementation{Name: "sdk", Version: "1"}, options)
}

func callText(t *testing.T, session *sdk.ClientSession, tool, arguments string) string {
	t.Helper()
	result, err := session.CallTool(t.Context(), &sdk.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
	must(t, err)
	if result.IsError {
		return "error: " + result.Content[0].(*sdk.TextContent).Text
	}
	return result.Content[0].(*sdk.TextContent).Text
}

// newRequest takes headers as "Name: value".
func newRequest(ctx context.Context, method, url, body string, headers ...string) *http.Request {
	r, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		panic(err)
	}
	r.Header.Set("Content-Type", "application/json")
	r.Header.Set("Accept", "application/json, text/event-stream")
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Set(name, value)
		if name == "Host" {
			r.Host = value
		}
	}
	return r
}

const (
	asAda = "Authorization: Bearer ada-token"
	asBob = "Authorization: Bearer bob-token"
)

func modernHeaders(who, tool string) []string {
	return []string{who, "Mcp-Protocol-Version: " + modernVersion, "Mcp-Method: tools/call", "Mcp-Name: " + tool}
}

type response struct {
	status int
	header http.Header
	body   string
}

// send makes one request and follows no redirect. It may be called from any goroutine.
func send(t testing.TB, method, url, body string, headers ...string) response {
	t.Helper()
	answer, err := http.DefaultTransport.RoundTrip(newRequest(t.Context(), method, url, body, headers...))
	if err != nil {
		t.Error(err)
		return response{}
	}
	defer func() { _ = answer.Body.Close() }()
	data, err := io.ReadAll(answer.Body)
	if err != nil {
		t.Error(err)
	}
	return response{answer.StatusCode, answer.Header, string(data)}
}

func post(t testing.TB, url, body string, headers ...string) response {
	t.Helper()
	return send(t, http.MethodPost, url, body, headers...)
}

// openSession returns the header that names a new session.
func openSession(t testing.TB, url, who string) string {
	return "Mcp-Session-Id: " + post(t, url+"/mcp", initialize("{}"), who).header.Get("Mcp-Session-Id")
}
