package codex

import (
	"encoding/json"

	"github.com/tidwall/gjson"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/cli"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

const methodNotFound = -32601

// object is a JSON object that is sent to the server.
type object = map[string]any

// connection speaks the server's JSON-RPC, which has one message on a line and no "jsonrpc" field. A wait ends when the process
// does. It is not safe for concurrent use.
type connection struct {
	program cli.Program
	process *cli.Process
	lastID  int64
	// observe is given each notification, and each request after it has been refused. An error ends the wait.
	observe func(method string, params gjson.Result) error
}

func (c *connection) send(message object) error {
	line, err := text.JSON(message)
	if err == nil {
		_, _ = c.process.Stdin.Write(append(line, '\n')) // If the process has ended, receive says why.
	}
	return err
}

// call sends a request, and returns its result.
func (c *connection) call(method string, params any) (gjson.Result, error) {
	c.lastID++
	if err := c.send(object{"id": c.lastID, "method": method, "params": params}); err != nil {
		return gjson.Result{}, err
	}
	for {
		message, err := c.receive()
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
func (c *connection) receive() (gjson.Result, error) {
	line, err := c.process.ReadLine()
	if err != nil {
		return gjson.Result{}, err
	}
	message := gjson.Parse(line)
	id := message.Get("id")
	method := message.Get("method").Str
	switch {
	case !gjson.Valid(line) || (method == "" && !id.Exists()):
		return gjson.Result{}, c.program.Unexpected(protocol, line)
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
