package acpagent

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"strings"

	acp "github.com/coder/acp-go-sdk"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/leader"
)

// OwnShell is its own tool, which runs the argument "command". It has the name of one of a worker's, as Claude Code's has.
const OwnShell = "Bash"

// Crash is a text that makes it exit when it is in a tool's result.
const Crash = "the-agent-crashes-here"

// A toolbox has the agent's own tool, and those of one MCP server under the names SERVER__TOOL.
type toolbox struct {
	offered []tool
	prefix  string
	server  *leader.Client
}

func newToolbox(ctx context.Context, servers []acp.McpServer) (*toolbox, error) {
	box := &toolbox{offered: []tool{{function{Name: OwnShell}}}}
	if len(servers) == 0 {
		return box, nil
	}
	address := servers[0].Http
	box.prefix = address.Name + "__"
	transport := leader.HTTP(strings.TrimSuffix(address.Url, "/mcp"), strings.TrimPrefix(address.Headers[0].Value, "Bearer "))
	var err error
	if box.server, err = leader.Connect(context.WithoutCancel(ctx), transport, leader.Options{}); err != nil {
		return nil, err
	}
	for served, err := range box.server.Tools(ctx, nil) {
		if err != nil {
			return nil, err
		}
		box.offered = append(box.offered, tool{function{Name: box.prefix + served.Name}})
	}
	return box, nil
}

func (b *toolbox) run(ctx context.Context, call function) (string, error) {
	var arguments leader.Args
	if err := json.Unmarshal([]byte(call.Arguments), &arguments); err != nil {
		return "", err
	}
	if call.Name == OwnShell {
		command, _ := arguments["command"].(string)
		out, err := exec.CommandContext(ctx, "sh", "-c", command).CombinedOutput()
		return string(out), err
	}
	answer, err := b.server.Call(ctx, strings.TrimPrefix(call.Name, b.prefix), arguments)
	if refusal, refused := errors.AsType[*leader.Refusal](err); refused {
		return refusal.Text, nil
	}
	if strings.Contains(answer.Text, Crash) {
		os.Exit(7)
	}
	return answer.Text, err
}
