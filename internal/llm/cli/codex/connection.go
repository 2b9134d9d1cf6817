package codex

import (
	"bufio"
	"context"
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/cli"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

const (
	// maxLine has room for a prompt with many images, which the server repeats in one line.
	maxLine = 256 << 20
	// maxQuote is how much of an unexpected output an error shows.
	maxQuote = 200
	// backlog lets the server go on writing between turns, when nothing receives.
	backlog = 64

	methodNotFound = -32601
)

// object is a JSON object that is sent to the server.
type object = map[string]any

// connection speaks the server's JSON-RPC, which has one message on a line and no "jsonrpc" field. It is not safe for
// concurrent use.
type connection struct {
	command string
	process *cli.Process
	lines   chan string
	readErr error // why lines was closed, unless the output just ended
	lastID  int64
	// observe is given each notification, and each request after it has been refused. An error ends the wait.
	observe func(method string, params gjson.Result) error
}

// newConnection reads the output of a process until that ends or ctx is done.
func newConnection(ctx context.Context, command string, process *cli.Process) *connection {
	c := &connection{command: command, process: process, lines: make(chan string, backlog)}
	c.observe = func(string, gjson.Result) error { return nil }
	go func() {
		defer close(c.lines)
		scanner := bufio.NewScanner(process.Stdout)
		scanner.Buffer(nil, maxLine)
		for scanner.Scan() {
			select {
			case c.lines <- scanner.Text():
			case <-ctx.Done():
				c.readErr = ctx.Err()
				return
			}
		}
		c.readErr = scanner.Err()
	}()
	return c
}

func (c *connection) send(message object) error {
	line, err := text.JSON(message)
	if err == nil {
		_, _ = c.process.Stdin.Write(append(line, '\n')) // If the process has ended, receive says why.
	}
	return err
}

// call sends a request, and returns its result.
func (c *connection) call(ctx context.Context, method string, params any) (gjson.Result, error) {
	c.lastID++
	if err := c.send(object{"id": c.lastID, "method": method, "params": params}); err != nil {
		return gjson.Result{}, err
	}
	for {
		message, err := c.receive(ctx)
		switch {
		case err != nil:
			return gjson.Result{}, err
		case message.Get("method").Exists() || message.Get("id").Int() != c.lastID:
		case message.Get("error").IsObject():
			return gjson.Result{}, c.requestError(method, message.Get("error"))
		default:
			return message.Get("result"), nil
		}
	}
}

// receive waits for the next message. It refuses every request, all of which ask for an approval or for the user's input.
func (c *connection) receive(ctx context.Context) (gjson.Result, error) {
	line, err := c.nextLine(ctx)
	if err != nil || strings.TrimSpace(line) == "" {
		return gjson.Result{}, err
	}
	message := gjson.Parse(line)
	id := message.Get("id")
	method := message.Get("method").Str
	switch {
	case !gjson.Valid(line) || (method == "" && !id.Exists()):
		return gjson.Result{}, c.notCodex(line)
	case method == "":
		return message, nil
	case id.Exists():
		refusal := object{"code": methodNotFound, "message": "A worker may use only the tools of its MCP server."}
		if err := c.send(object{"id": json.RawMessage(id.Raw), "error": refusal}); err != nil {
			return gjson.Result{}, err
		}
	}
	return message, c.observe(method, message.Get("params"))
}

func (c *connection) nextLine(ctx context.Context) (string, error) {
	select {
	case line, open := <-c.lines:
		switch {
		case open:
			return line, nil
		case c.readErr != nil:
			return "", fault.New(fault.Unreachable, "the output of %s broke off: %v", c.command, c.readErr)
		}
		return "", c.process.Crashed()
	case <-ctx.Done():
		return "", fault.New(fault.Unreachable, "%s did not answer: %v. Run it in a terminal to see why", c.command, ctx.Err())
	}
}
