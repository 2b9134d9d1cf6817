package acp

import (
	"context"
	"slices"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/cli"
)

// personalServers lists the MCP servers in the user's settings of a CLI, which can be switched off only by name. Asking takes
// as long as a start, so it asks once. A server that is added later is started, but the model never gets its tools.
type personalServers struct {
	args, env []string // of the command that prints the settings
	field     string   // where the servers are in those

	mu    sync.Mutex
	known bool
	names []string
}

// list returns the names other than ours. If the CLI fails there are none, and its real start tells why.
func (p *personalServers) list(ctx context.Context, environment *cli.Environment, ours string) []string {
	p.mu.Lock()
	names, known := p.names, p.known
	p.mu.Unlock()
	if !known {
		settings, _ := environment.Output(ctx, p.args, p.env)
		for name := range gjson.Get(settings, p.field).Map() {
			names = append(names, name)
		}
		p.mu.Lock()
		p.names, p.known = names, gjson.Valid(settings)
		p.mu.Unlock()
	}
	return slices.DeleteFunc(slices.Sorted(slices.Values(names)), func(name string) bool { return name == ours })
}
