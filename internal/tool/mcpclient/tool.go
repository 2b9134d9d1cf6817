package mcpclient

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/mcpsubagents/mcp-subagents/internal/args"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

var errTimeout = errors.New("no answer came in time")

// serverTool is a tool of one server.
type serverTool struct {
	server *server
	tool.Definition
}

func (t serverTool) fullName() string { return t.server.alias + "__" + t.Name }

// tool returns t as a worker's tool with the given name. It is never ReadOnly, whatever the server's annotations claim.
func (t serverTool) tool(name string) tool.Tool {
	prepare := func(_ context.Context, call tool.Call) (policy.Action, tool.Run, error) {
		arguments, err := compactObject(call.Arguments)
		return policy.Action{Kind: policy.MCP, Target: string(arguments)}, func(ctx context.Context) (tool.Result, error) {
			answer, err := t.call(ctx, arguments)
			switch {
			case err == nil:
				return result(answer, t.server.pool.secrets, call.Limit), nil
			case ctx.Err() != nil:
				return tool.Result{}, ctx.Err()
			}
			return tool.Result{}, fmt.Errorf("MCP server %q: %s", t.server.alias, t.server.pool.explain(err))
		}, err
	}
	converted := tool.Tool{Definition: t.Definition, Effect: tool.Once, Prepare: prepare}
	converted.Name = name
	if name != t.validName() {
		converted.FullName = t.validName()
	}
	return converted
}

// compactObject returns the arguments on one line. They are otherwise untouched: only the server knows what they mean.
func compactObject(given json.RawMessage) (json.RawMessage, error) {
	if given = bytes.TrimSpace(given); len(given) == 0 || string(given) == "null" {
		return json.RawMessage("{}"), nil
	}
	var compact bytes.Buffer
	if given[0] != '{' || args.TooDeep(given) || json.Compact(&compact, given) != nil {
		return nil, fmt.Errorf("the arguments must be one JSON object of at most %d levels, not %s",
			args.MaxDepth, text.Line(string(given), 80))
	}
	return compact.Bytes(), nil
}

// call makes one call, on a new connection if the last has ended. It never repeats a call, since a failed one may have run.
func (t serverTool) call(ctx context.Context, arguments json.RawMessage) (*mcp.CallToolResult, error) {
	timeouts := t.server.pool.timeouts
	conn, err := t.server.connection(ctx)
	if err == nil && t.server.settings.URL != "" && conn.sessionExpired(ctx, timeouts.probe) {
		conn.cancel(errors.New("it has ended the session"))
		conn, err = t.server.connection(ctx)
	}
	if err != nil {
		return nil, err
	}
	answer, err := conn.call(ctx, t.Name, arguments, timeouts)
	_, broken := errors.AsType[*transport.Error](err)
	if ctx.Err() != nil || (!broken && !errors.Is(err, errTimeout) && conn.ctx.Err() == nil) {
		return answer, err
	}
	// Others may be using the connection, so it is given up only if nothing works on it.
	if !conn.responds(ctx, timeouts.probe) && ctx.Err() == nil {
		conn.cancel(errors.New("it stopped answering"))
	}
	if err != nil {
		err = fmt.Errorf("the call may or may not have taken effect, and the next one will try the server again: %w", err)
	}
	return answer, err
}

func (c *connection) call(ctx context.Context, name string, arguments json.RawMessage, timeouts timeouts) (*mcp.CallToolResult, error) {
	ctx, stop := context.WithTimeoutCause(ctx, timeouts.call, errTimeout)
	defer stop()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	idle := time.AfterFunc(timeouts.idle, func() { cancel(errTimeout) })
	defer idle.Stop()
	token := rand.Text()
	c.progress.Store(token, func() { idle.Reset(timeouts.idle) })
	defer c.progress.Delete(token)

	var answer *mcp.CallToolResult
	params := mcp.CallToolParams{Name: name, Arguments: arguments, Meta: &mcp.Meta{ProgressToken: token}}
	if err := c.do(ctx, func(ctx context.Context) (err error) {
		answer, err = c.client.CallTool(ctx, mcp.CallToolRequest{Params: params})
		return err
	}); err != nil {
		return nil, err
	}
	return answer, nil
}

// sessionExpired reports whether a remote server has restarted or dropped the session. It is asked before each call,
// since a call that fails cannot be repeated. In a protocol without sessions it sends nothing.
func (c *connection) sessionExpired(ctx context.Context, limit time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	err := c.do(ctx, c.client.Ping) //nolint:staticcheck // only the protocols that have sessions send it
	return err != nil && ctx.Err() == nil && !errors.Is(err, mcp.ErrMethodNotFound)
}

// responds reports whether the server still answers. It asks for the tools, since the newest protocol has no ping.
func (c *connection) responds(ctx context.Context, limit time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return c.do(ctx, func(ctx context.Context) error {
		_, err := c.client.ListToolsByPage(ctx, mcp.ListToolsRequest{})
		return err
	}) == nil
}
