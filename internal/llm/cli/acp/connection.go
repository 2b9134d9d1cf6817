package acp

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"strconv"
	"sync/atomic"
	"time"

	sdk "github.com/coder/acp-go-sdk"
	"github.com/tidwall/gjson"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/cli"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

const (
	// maxLine is the size of the largest message that the library reads.
	maxLine = 10 << 20
	// maxGreeting is longer than an agent takes to start on a busy machine.
	maxGreeting = 30 * time.Second
)

// connection is an agent that has been started and greeted.
type connection struct {
	program      cli.Program
	launch       launch
	process      *cli.Process
	rpc          *sdk.Connection
	client       *client
	capabilities sdk.AgentCapabilities
	signIn       string // how to sign in

	exited atomic.Bool // its output has ended
	stray  chan string // holds the first line of its output that was no message
}

// connect starts the CLI, and greets it.
func (d Driver) connect(ctx context.Context, environment *cli.Environment, setup cli.Setup) (*connection, error) {
	c := &connection{
		program: environment.Program, client: &client{tools: setup.Tools, events: setup.Events}, signIn: d.signInAdvice(nil),
		stray: make(chan string, 1),
	}
	var err error
	if d.prepare != nil {
		if c.launch, err = d.prepare(ctx, environment, setup); err != nil {
			return nil, err
		}
	}
	if c.process, err = environment.Start(ctx, c.launch.args, c.launch.env); err != nil {
		return nil, err
	}
	messages, forward := io.Pipe()
	c.rpc = sdk.NewConnection(c.client.answer, c.process.Stdin, messages)
	c.rpc.SetLogger(slog.New(slog.DiscardHandler))
	go c.read(forward)
	go func() {
		<-c.rpc.Done()
		_ = messages.Close() // Closing a pipe cannot fail.
	}()
	return c, c.greet(ctx, d)
}

// greet learns what the agent can do, and returns an error unless it can be a worker's.
func (c *connection) greet(ctx context.Context, d Driver) error {
	// An agent may print a banner before it answers. A program that only prints something else is not waited for long.
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	patience := time.AfterFunc(min(maxGreeting, c.program.Timeout/2), func() {
		select {
		case line := <-c.stray:
			cancel(c.notACP("it printed " + strconv.Quote(line)))
		case <-ctx.Done():
		}
	})
	defer patience.Stop()

	// No file system and no terminal are offered. With notices, an agent keeps its warnings out of the model's text.
	hello, err := call[sdk.InitializeResponse](ctx, c, sdk.AgentMethodInitialize, sdk.InitializeRequest{
		ProtocolVersion: sdk.ProtocolVersionNumber,
		ClientInfo:      &sdk.Implementation{Name: "mcp-subagents", Version: "1"},
		ClientCapabilities: sdk.ClientCapabilities{
			Meta: d.extensions, Session: &sdk.ClientSessionCapabilities{Notices: &sdk.NoticeCapabilities{}},
		},
	})
	if err == nil {
		err = c.program.CheckVersion(cmp.Or(hello.AgentInfo, &sdk.Implementation{}).Version, d.oldest, "Update it")
	} else if d.oldest != "" {
		err = c.program.ExplainExit(err, d.oldest, "Update it")
	}
	switch {
	case err != nil:
		return err
	case hello.ProtocolVersion != sdk.ProtocolVersionNumber:
		return fault.New(fault.Rejected, "%s speaks version %d of the Agent Client Protocol, and workers need version %d. Update it",
			c.program.Command, hello.ProtocolVersion, sdk.ProtocolVersionNumber)
	case !hello.AgentCapabilities.McpCapabilities.Http:
		return fault.New(fault.Rejected, "%s cannot use MCP servers over HTTP, which is how a worker's tools reach it. "+
			"Update it, or name another model", c.program.Command)
	}
	c.capabilities = hello.AgentCapabilities
	c.signIn = d.signInAdvice(hello.AuthMethods)
	return nil
}

// read gives the agent's notifications to the client, and forwards its other messages to the library. The library would
// queue them, and hang up when 1,024 wait, as they may in a replay or a fast stream.
func (c *connection) read(forward *io.PipeWriter) {
	lines := bufio.NewScanner(c.process.Stdout)
	lines.Buffer(nil, maxLine)
	for lines.Scan() {
		line := bytes.TrimSpace(lines.Bytes())
		switch {
		case len(line) == 0:
		case line[0] != '{' || !json.Valid(line):
			if len(c.stray) == 0 {
				c.stray <- text.Line(string(line), maxQuote)
			}
		case !gjson.GetBytes(line, "id").Exists():
			c.client.notified(gjson.GetBytes(line, "method").Str, gjson.GetBytes(line, "params"))
		default:
			_, _ = forward.Write(append(bytes.Clone(line), '\n')) // It fails only when nothing waits for a message.
		}
	}
	c.exited.Store(lines.Err() == nil)
	_ = forward.Close()
}

// call sends a request, and returns its result or what its failure means.
func call[Result any](ctx context.Context, c *connection, method string, params any) (Result, error) {
	result, err := sdk.SendRequest[Result](c.rpc, ctx, method, params)
	if err != nil {
		return result, c.explain(ctx, err)
	}
	return result, nil
}
