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

// offer is a tool of one server.
type offer struct {
	server *server
	remoteTool
}

func (o offer) fullName() string { return o.server.alias + "__" + o.name }

// tool is never ReadOnly, whatever the server's annotations claim.
func (o offer) tool(name string) tool.Tool {
	prepare := func(_ context.Context, call tool.Call) (policy.Action, tool.Run, error) {
		arguments, err := object(call.Arguments)
		return policy.Action{Kind: policy.MCP, Target: string(arguments)}, func(ctx context.Context) (tool.Result, error) {
			answer, err := o.call(ctx, arguments)
			switch {
			case err == nil:
				return result(answer, o.server.pool.secrets, call.Limit), nil
			case ctx.Err() != nil:
				return tool.Result{}, ctx.Err()
			}
			return tool.Result{}, fmt.Errorf("MCP server %q: %s", o.server.alias, o.server.pool.explain(err))
		}, err
	}
	t := tool.Tool{Definition: tool.Definition{Name: name, Description: o.description, Schema: o.schema}, Effect: tool.Once, Prepare: prepare}
	if name != o.validName() {
		t.FullName = o.validName()
	}
	return t
}

// object returns the arguments on one line. They are otherwise untouched: only the server knows what they mean.
func object(given json.RawMessage) (json.RawMessage, error) {
	if given = bytes.TrimSpace(given); len(given) == 0 || string(given) == "null" {
		return json.RawMessage("{}"), nil
	}
	var compact bytes.Buffer
	if given[0] != '{' || args.TooDeep(given) || json.Compact(&compact, given) != nil {
		return nil, fmt.Errorf("the arguments must be one JSON object of at most %d levels, not %s", args.MaxDepth, text.Line(string(given), 80))
	}
	return compact.Bytes(), nil
}

func (o offer) call(ctx context.Context, arguments json.RawMessage) (*mcp.CallToolResult, error) {
	patience := o.server.pool.patience
	conn, err := o.server.connection(ctx)
	if err == nil && o.server.settings.URL != "" && conn.forgotten(ctx, patience.probe) {
		conn.end(errors.New("it has ended the session"))
		conn, err = o.server.connection(ctx)
	}
	if err != nil {
		return nil, err
	}
	answer, err := conn.call(ctx, o.name, arguments, patience)
	_, broken := errors.AsType[*transport.Error](err)
	if ctx.Err() != nil || !broken && !errors.Is(err, errTimeout) && conn.life.Err() == nil {
		return answer, err
	}
	// Others may be using the connection, so it is given up only if nothing works on it.
	if !conn.works(ctx, patience.probe) && ctx.Err() == nil {
		conn.end(errors.New("it stopped answering"))
	}
	if err != nil {
		err = fmt.Errorf("the call may or may not have taken effect, and the next one will try the server again: %w", err)
	}
	return answer, err
}

func (c *connection) call(ctx context.Context, name string, arguments json.RawMessage, patience patience) (*mcp.CallToolResult, error) {
	ctx, stop := context.WithTimeoutCause(ctx, patience.call, errTimeout)
	defer stop()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(patience.silence, func() { cancel(errTimeout) })
	defer silence.Stop()
	token := rand.Text()
	c.progress.Store(token, func() { silence.Reset(patience.silence) })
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

// forgotten reports whether a remote server has restarted or let the session expire. Finding that out from the call
// itself would be too late: a failed call may have run, so it is never sent again. Without sessions, this is free.
func (c *connection) forgotten(ctx context.Context, limit time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	err := c.do(ctx, c.client.Ping) //nolint:staticcheck // only the protocols that have sessions send it
	return err != nil && ctx.Err() == nil && !errors.Is(err, mcp.ErrMethodNotFound)
}

// works asks for the tools, since the newest protocol has no ping.
func (c *connection) works(ctx context.Context, limit time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return c.do(ctx, func(ctx context.Context) error {
		_, err := c.client.ListToolsByPage(ctx, mcp.ListToolsRequest{})
		return err
	}) == nil
}
