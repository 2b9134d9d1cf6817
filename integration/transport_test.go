package integration

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/leader"
	"github.com/mcpsubagents/mcp-subagents/integration/internal/scripted"
)

func TestAWorkerDoesAJobOnRealFiles(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ transport, protocol string }{
		{"stdio", "2026-07-28"}, {"stdio", "2025-06-18"}, {"http", "2026-07-28"}, {"http", "2025-06-18"}, {"sse", "2024-11-05"},
	} {
		t.Run(c.transport+"_"+c.protocol, func(t *testing.T) {
			w := newWorld(t)
			var transport mcp.Transport
			switch c.transport {
			case "stdio":
				transport = w.spawn(w.command()).Stdio()
			case "http":
				transport = leader.HTTP(w.serve().url, token)
			case "sse":
				transport = leader.SSE(w.serve().url, token)
			}
			ide := w.connect(transport, leader.Options{Protocol: c.protocol})
			equal(t, "protocol", ide.client.InitializeResult().ProtocolVersion, c.protocol)

			w.write("harbour.txt", "high tide at 06:40\n")
			a := is(t, ide.run("scout", w.script(call("Read", args{"file_path": "harbour.txt"}), echo())), done)
			contains(t, a.Response, "high tide at 06:40")
			want := leader.Usage{Steps: 2, InputTokens: 2 * scripted.InputTokens, OutputTokens: 2 * scripted.OutputTokens}
			equal(t, "usage", a.Usage, want)
		})
	}
}

func TestManyWaitsBlockNoOtherCall(t *testing.T) {
	w := newWorld(t)
	ide := w.connect(leader.HTTP(w.serve().url, token), leader.Options{})
	_, slow := ide.busy("slow", say("worth the wait"))
	var waits []func() report
	for range 40 {
		waits = append(waits, ide.begin("AgentWait", args{"agents": "slow", "wait_seconds": longWait}))
	}
	is(t, ide.run("quick", w.script(say("ok"))), done)
	slow.Release()
	for _, wait := range waits {
		equal(t, "response", ide.entry(wait(), "slow").Response, "worth the wait")
	}
}

func TestAWaitSendsProgress(t *testing.T) {
	w := newWorld(t)
	held := w.hold(say("ok")) // only progress releases it
	options := mcp.ClientOptions{ProgressNotificationHandler: func(_ context.Context, r *mcp.ProgressNotificationClientRequest) {
		if r.Params.ProgressToken == "mine" {
			held.Release()
		}
	}}
	ide := w.connect(leader.HTTP(w.serve().url, token), leader.Options{ClientOptions: options})
	params := &mcp.CallToolParams{Name: "AgentCreate", Arguments: args{"name": "a", "prompt": w.script(held), "wait_seconds": longWait}}
	params.SetProgressToken("mine")
	_, err := ide.client.CallTool(w.patiently(), params)
	must(t, err)
	is(t, ide.peek("a"), done)
}

func TestCancellingAWaitLeavesTheWorker(t *testing.T) {
	w := newWorld(t)
	ide := w.stdio()
	held := w.hold(say("all the same"))
	job := w.script(held)
	ctx, cancel := context.WithCancel(w.patiently())
	go func() {
		<-held.Reached()
		cancel()
	}()
	if _, err := ide.client.Call(ctx, "AgentCreate", args{"name": "a", "prompt": job, "wait_seconds": longWait}); err == nil {
		t.Fatal("the cancelled call was answered")
	}
	is(t, ide.entry(ide.call("AgentWait", args{"agents": "a", "wait_seconds": 1}), "a"), "running")
	held.Release()
	equal(t, "response", ide.wait("a").Response, "all the same")
	equal(t, "model calls", job.Count(), 1)
}

func TestATeamOutlivesItsConnection(t *testing.T) {
	w := newWorld(t)
	url := w.serve().url
	first := w.connect(leader.SSE(url, token), leader.Options{})
	job, held := first.busy("a", say("still here"))
	must(t, first.client.Close())
	held.Release()
	second := w.connect(leader.HTTP(url, token), leader.Options{})
	equal(t, "response", second.entry(second.call("AgentWait", nil), "a").Response, "still here")
	equal(t, "model calls", job.Count(), 1)
}

func TestTheEndpointChecksTokenOriginAndHost(t *testing.T) {
	w := newWorld(t)
	url := w.serve().url
	const hello = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"c","version":"1"}}}`
	for _, c := range []struct {
		name, method, path, token, origin, host string
		want                                    int
	}{
		{name: "health needs no token", method: "GET", path: "/healthz", want: 200},
		{name: "the right token", method: "POST", path: "/mcp", token: token, want: 200},
		{name: "its own origin", method: "POST", path: "/mcp", token: token, origin: url, want: 200},
		{name: "no token", method: "POST", path: "/mcp", want: 401},
		{name: "a wrong token", method: "POST", path: "/mcp", token: token + "x", want: 401},
		{name: "SSE with no token", method: "GET", path: "/sse", want: 401},
		{name: "metrics with no token", method: "GET", path: "/metrics", want: 401},
		{name: "a foreign origin", method: "POST", path: "/mcp", token: token, origin: "https://other.example", want: 403},
		{name: "a foreign host", method: "POST", path: "/mcp", token: token, host: "other.example", want: 403},
	} {
		r, err := http.NewRequestWithContext(w.patiently(), c.method, url+c.path, strings.NewReader(hello))
		must(t, err)
		r.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
		r.Host = c.host
		if c.token != "" {
			r.Header.Set("Authorization", "Bearer "+c.token)
		}
		if c.origin != "" {
			r.Header.Set("Origin", c.origin)
		}
		response, err := http.DefaultClient.Do(r)
		must(t, err)
		response.Body.Close()
		equal(t, c.name, response.StatusCode, c.want)
	}
}

// A wire is a stdio connection with no SDK in between, for what an SDK would not send, or not in a known order.
type wire struct {
	w       *world
	process *leader.Process
	lines   chan string
}

func (w *world) wire() *wire {
	w.t.Helper()
	c := &wire{w, w.spawn(w.command()), make(chan string, 2000)}
	go func() {
		defer close(c.lines)
		scanner := bufio.NewScanner(c.process.Out)
		scanner.Buffer(nil, 1<<20)
		for scanner.Scan() {
			c.lines <- scanner.Text()
		}
	}()
	c.send("hello", "initialize", args{"protocolVersion": "2025-06-18", "capabilities": args{}, "clientInfo": args{"name": "wire", "version": "1"}})
	c.await("hello")
	c.send("", "notifications/initialized", args{})
	return c
}

func (c *wire) write(line string) {
	c.w.t.Helper()
	_, err := io.WriteString(c.process.In, line+"\n")
	must(c.w.t, err)
}

// send sends a request, or with no id a notification.
func (c *wire) send(id, method string, params args) {
	c.w.t.Helper()
	message := args{"jsonrpc": "2.0", "method": method, "params": params}
	if id != "" {
		message["id"] = id
	}
	line, err := json.Marshal(message)
	must(c.w.t, err)
	c.write(string(line))
}

func (c *wire) call(id, tool string, arguments args) {
	c.w.t.Helper()
	c.send(id, "tools/call", args{"name": tool, "arguments": arguments})
}

// await skips to the answer with this id; "" stands for null.
func (c *wire) await(id string) string {
	c.w.t.Helper()
	for {
		line := receive(c.w.t, c.lines, "request "+id+" is answered")
		var message struct{ ID, Method string }
		if err := json.Unmarshal([]byte(line), &message); err != nil {
			c.w.t.Fatalf("standard output ended, or holds something other than MCP: %.200q", line)
		}
		if message.ID == id && message.Method == "" {
			return line
		}
	}
}

// cancel cancels a request, and returns once the server has read that.
func (c *wire) cancel(id string) {
	c.w.t.Helper()
	c.send("", "notifications/cancelled", args{"requestId": id})
	c.send("after "+id, "ping", args{})
	c.await("after " + id)
}

func TestABrokenMessageIsRefusedAndTheServerGoesOn(t *testing.T) {
	w := newWorld(t, "LOG_LEVEL=debug")
	c := w.wire()
	never := w.script()
	create := fmt.Sprintf(`{"jsonrpc":"2.0","method":"tools/call","params":{"name":"AgentCreate","arguments":{"name":"big","prompt":%q}}`, never)
	for _, line := range []string{"hello?", `{"jsonrpc":`, "\xff\xfe", strings.Repeat("[", 50_000)} {
		c.write(line)
		contains(t, c.await(""), `"error"`)
	}
	c.write(create + strings.Repeat(" ", 8<<20) + `,"id":"big"}`)
	contains(t, receive(t, c.lines, "the oversized message is refused"), `"error"`, "8 MiB")
	c.write(create + `,"id":"deep","extra":` + strings.Repeat("[", 65) + strings.Repeat("]", 65) + "}")
	contains(t, receive(t, c.lines, "the deep message is refused"), `"error"`, "64")
	c.send("unknown", "no/such/method", args{})
	contains(t, c.await("unknown"), `"error"`)
	c.call("tool", "AgentInvent", args{})
	contains(t, c.await("tool"), "AgentInvent")

	c.call("list", "AgentList", args{})
	omits(t, c.await("list"), "big")
	c.call("job", "AgentCreate", args{"name": "a", "prompt": w.script(say("unharmed")), "wait_seconds": longWait})
	contains(t, c.await("job"), "unharmed")
}

func TestABurstOfWaitsBlocksNoOtherCall(t *testing.T) {
	w := newWorld(t)
	c := w.wire()
	c.call("slow", "AgentCreate", args{"name": "slow", "prompt": w.script(w.hold(say("never")))})
	c.await("slow")
	for n := range 1000 {
		c.call(label("wait", n), "AgentWait", args{"agents": "slow", "wait_seconds": longWait})
	}
	c.call("job", "AgentCreate", args{"name": "quick", "prompt": w.script(say("got through")), "wait_seconds": longWait})
	contains(t, c.await("job"), "got through")
}
