package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
	"github.com/mcpsubagents/mcp-subagents/internal/proc"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func wantAll(t testing.TB, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%q is missing from %q", part, got)
		}
	}
}

func newLauncher(t testing.TB, variables ...string) *Launcher {
	home := fsx.RealPath(t.TempDir())
	environ := append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + home}, variables...)
	getenv := func(name string) string { return proc.Lookup(environ, name) }
	return &Launcher{Host: proc.NewHost(environ, nil), Getenv: getenv, Home: home, DataDir: fsx.RealPath(t.TempDir())}
}

// fakeDriver starts no process. It hands each prompt to the test, which then plays the CLI.
type fakeDriver struct {
	turns     chan *turn
	noResume  bool
	noConnect bool
}

func (*fakeDriver) CheckSignIn(ctx context.Context, e *Environment) error {
	_, err := e.Output(ctx, nil, nil)
	return err
}

func (*fakeDriver) Variables() []string { return []string{"PLAN_TOKEN"} }

func (d *fakeDriver) Open(ctx context.Context, _ *Environment, setup Setup) (Conversation, error) {
	if setup.Resume != "" && d.noResume {
		return nil, fault.New(fault.Rejected, "no such session")
	}
	setup.Events.Session(cmp.Or(setup.Resume, setup.Tools.Token))
	if !d.noConnect {
		post(ctx, setup.Tools, `"id":0,"method":"tools/list"`)
	}
	return fakeConversation{d, setup}, nil
}

type fakeConversation struct {
	driver *fakeDriver
	setup  Setup
}

func (c fakeConversation) Prompt(ctx context.Context, parts []llms.ContentPart) (wire.Stop, error) {
	t := &turn{Setup: c.setup, ctx: ctx, parts: parts, prompt: fmt.Sprint(parts[0]), ended: make(chan error, 1)}
	c.driver.turns <- t
	select {
	case err := <-t.ended:
		return wire.Finished, err
	case <-ctx.Done():
		return 0, errEnded()
	}
}

// turn is one turn of a fake CLI.
type turn struct {
	Setup
	ctx    context.Context // done once the CLI is ended
	parts  []llms.ContentPart
	prompt string
	ended  chan error
	ids    atomic.Int32
}

func (t *turn) say(text string) {
	t.Events.Text(text)
	t.ended <- nil
}

// call makes a call, with the next id from 1 on. The channel gets the response's body.
func (t *turn) call(ctx context.Context, name, arguments string) <-chan string {
	response := make(chan string, 1)
	members := fmt.Sprintf(`"id":%d,"method":"tools/call","params":{"name":%q,"arguments":%s}`, t.ids.Add(1), name, arguments)
	go func() { response <- post(ctx, t.Tools, members) }()
	return response
}

func rpcRequest(ctx context.Context, to ToolServer, members string) *http.Request {
	request := must(http.NewRequestWithContext(ctx, http.MethodPost, to.URL, strings.NewReader(`{"jsonrpc":"2.0",`+members+`}`)))
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Authorization", "Bearer "+to.Token)
	return request
}

// post returns the body of the response to a JSON-RPC message, or "" if there is none.
func post(ctx context.Context, to ToolServer, members string) string {
	response, err := http.DefaultClient.Do(rpcRequest(ctx, to, members))
	if err != nil {
		return ""
	}
	defer func() { _ = response.Body.Close() }()
	body, _ := io.ReadAll(response.Body)
	return string(body)
}

func toolsNamed(names ...string) (tools []llms.Tool) {
	for _, name := range names {
		definition := &llms.FunctionDefinition{Name: name, Parameters: json.RawMessage(`{"type":"object"}`)}
		tools = append(tools, llms.Tool{Type: "function", Function: definition})
	}
	return tools
}

func noYield(wait func() error) error { return wait() }

// worker plays the loop: it keeps a conversation, and asks a Model for its replies.
type worker struct {
	testing.TB
	*Model
	*fakeDriver
	pool     *Pool
	messages []llms.MessageContent
	outcome  chan error
	last     wire.Reply
}

func newWorker(t testing.TB) *worker {
	driver := &fakeDriver{turns: make(chan *turn, 1)}
	model := &Model{
		Program: Program{Driver: driver, Command: "fake", Timeout: time.Minute}, Launcher: newLauncher(t), Seat: &Seat{}, Owner: "ada",
	}
	t.Cleanup(model.Seat.Close)
	w := &worker{TB: t, Model: model, fakeDriver: driver, pool: NewPool(1), outcome: make(chan error, 1)}
	w.tell("the task")
	return w
}

func (w *worker) add(role llms.ChatMessageType, parts ...llms.ContentPart) {
	w.messages = append(w.messages, llms.MessageContent{Role: role, Parts: parts})
}

func (w *worker) tell(text string) { w.add(llms.ChatMessageTypeHuman, llms.TextPart(text)) }

func (w *worker) result(content string, more ...llms.ContentPart) {
	w.add(llms.ChatMessageTypeTool, append([]llms.ContentPart{llms.ToolCallResponse{Content: content}}, more...)...)
}

// ask starts a model call, which reply or failure waits for.
func (w *worker) ask() {
	go func() {
		if err := w.pool.Admit(w.Context(), w.Seat, noYield); err != nil {
			w.outcome <- err
			return
		}
		response, err := w.GenerateContent(w.Context(), w.messages, llms.WithTools(toolsNamed("Read", "Bash")))
		w.last, _ = wire.ReplyIn(response)
		w.outcome <- err
	}()
}

// prompted starts a model call, and returns the turn that it begins.
func (w *worker) prompted() *turn {
	w.Helper()
	w.ask()
	select {
	case t := <-w.turns:
		return t
	case err := <-w.outcome:
		w.Fatalf("no prompt was sent: %v", err)
		return nil
	}
}

// reply waits for the model call, and adds its reply to the conversation unless that is empty.
func (w *worker) reply() wire.Reply {
	w.Helper()
	select {
	case t := <-w.turns:
		w.Fatalf("a prompt was sent: %s", t.prompt)
	case err := <-w.outcome:
		if err != nil {
			w.Fatal(err)
		}
	}
	parts := []llms.ContentPart{wire.Native{JSON: w.last.Native}, llms.TextPart(w.last.Text)}
	for _, call := range w.last.Calls {
		parts = append(parts, call)
	}
	if w.last.Text != "" || len(w.last.Calls) > 0 {
		w.add(llms.ChatMessageTypeAI, parts...)
	}
	return w.last
}

func (w *worker) failure() *fault.Error {
	w.Helper()
	err := <-w.outcome
	if err == nil {
		w.Fatalf("there was a reply: %+v", w.last)
	}
	return wire.AsFault(err)
}
