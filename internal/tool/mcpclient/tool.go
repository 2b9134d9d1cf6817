package mcpclient

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
	"github.com/mcpsubagents/mcp-subagents/templates"
)

const maxName = 64

// listedTool is a tool as a server lists it, by its own name and with the portable form of its schema.
type listedTool struct {
	tool.Definition
	input inputSchema
}

// serverTool is a tool of one server.
type serverTool struct {
	server *server
	listedTool
}

func (t serverTool) fullName() string { return t.server.alias + "__" + t.Name }

// validName is ALIAS__TOOL in the characters that providers take.
func (t serverTool) validName() string {
	return strings.ReplaceAll(policy.ToolPattern(t.fullName()), "*", "_")
}

// allowedBy reports whether the tool passes the Tools and ExcludeTools of its server's settings.
func (t serverTool) allowedBy(server templates.MCPServer) bool {
	covers := func(pattern string) bool { return policy.MatchesTool(pattern, t.Name) }
	return (server.Tools == nil || slices.ContainsFunc(server.Tools, covers)) && !slices.ContainsFunc(server.ExcludeTools, covers)
}

// uniqueNames returns the validName of each tool. A name that is too long, or that collides with another, ends in a hash
// of the original, so that no name depends on the order of a list.
func uniqueNames(tools []serverTool) []string {
	list := make([]string, len(tools))
	wanted, exact := map[string]int{}, map[string]int{}
	for i, t := range tools {
		exact[t.fullName()]++
		list[i] = t.validName()
		wanted[list[i]]++
	}
	for i, t := range tools {
		if name := list[i]; len(name) > maxName || (wanted[name] > 1 && (name != t.fullName() || exact[name] > 1)) {
			sum := sha256.Sum256([]byte(t.server.alias + "\x00" + t.Name))
			list[i] = fmt.Sprintf("%s_%x", text.Head(name, maxName-9), sum[:4])
		}
	}
	return list
}

// tool returns t as a worker's tool with the given name. It is never ReadOnly, whatever the server's annotations claim.
func (t serverTool) tool(name string) tool.Tool {
	prepare := func(_ context.Context, call tool.Call) (policy.Action, tool.Run, error) {
		arguments, err := t.input.arguments(call.Arguments)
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
